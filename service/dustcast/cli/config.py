"""dustcast config"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Config, DataDir
from dustcast_models.errors import DustcastError

app = typer.Typer()
commands = typer.Typer(no_args_is_help=True)
app.add_typer(commands, name="config", help="Check a configuration file.")


@commands.command()
def check(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default, that of --config.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Validate a file and the DUSTCAST_* variables.

    Its site ids are compared with those that have sent readings.
    """
    from dustcast.operations.runtime import Runtime
    from dustcast.server.settings_review import doubts, factory_passwords, faults
    from dustcast.store.db import REDIS_ERRORS

    if (path := file or config) is None:
        raise DustcastError("name the file to check: dustcast config check FILE")
    runtime = Runtime.for_command(path, data_dir)
    settings = runtime.current.configured
    if found := list(faults(settings)):
        raise DustcastError("\n  ".join([f"bad configuration in {path}:", *found]))
    try:
        stored, edits = runtime.history.latest(), runtime.site_edits.load()
        renamed, edited = edits.renamed, edits.over(settings)
    except (*REDIS_ERRORS, OSError):
        typer.echo("The stored sites could not be read, so ids are not compared with them.", err=True)
        stored, renamed, edited = {}, {}, settings
    warnings = [*doubts(settings, stored, renamed), *factory_passwords(edited)]
    for warning in warnings:
        typer.echo(f"warning: {warning}", err=True)
    if warnings and strict:
        raise typer.Exit(1)
    typer.echo(f"{path} is valid. Sites: {len(settings.sites):,}. Webhooks: {len(settings.webhooks)}.")
