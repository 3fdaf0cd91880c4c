"""`dustcast passes`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import BY, Opened, explained, with_redis, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()
passes = typer.Typer(no_args_is_help=True)
app.add_typer(passes, name="passes", help="Import a watering log, or log one pass.")


@passes.command("import")
@with_runtime
@reads_files
def import_passes(
    runtime: Opened,
    reading: ReadOptions,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of site, time, and perhaps truck and litres.")],
) -> None:
    """Add a watering log to the record, as confirmed passes. Importing it again adds nothing."""
    from dustcast.operations.watering_log import import_log
    from dustcast.readings.files.pass_log import read_pass_log

    log = read_pass_log(file, reading, runtime.settings)
    runtime.make_data_dir()
    with runtime.redis_running():
        imported = import_log(runtime, log, BY)
    counts = imported.outcomes
    typer.echo(
        f"Read {len(log):,} passes: {counts['added']:,} are new, {counts['confirmed']:,} confirm a planned pass, "
        f"{counts['corrected']:,} correct a stored one and {counts['known']:,} were on record already."
    )
    if imported.without_litres:
        typer.echo(f"{imported.without_litres:,} give no litres, and count as planned or as the site's water_litres.")
    if strangers := imported.strangers:
        listed = ", ".join(map(repr, strangers[:10])) + (" and others" if strangers[10:] else "")
        typer.echo(f"These sites have no readings and no settings, so check their spelling: {listed}")


@passes.command()
@with_redis
def log(
    runtime: Opened,
    site: Annotated[str, typer.Argument(metavar="SITE")],
    at: Annotated[str, typer.Option(help="When, such as '2026-03-02 09:30'. With no offset, in the site's zone.")],
    truck: Annotated[str | None, typer.Option(help="The truck that made it.")] = None,
    litres: Annotated[int | None, typer.Option(help="The water used. [default: the site's water_litres]")] = None,
    by: Annotated[str | None, typer.Option(help="Who says so, for the pass's history.")] = None,
    note: Annotated[str | None, typer.Option(help="A remark for the pass's history.")] = None,
) -> None:
    """Log a pass that was made outside the plan. The same site, time and truck are one pass."""
    from dustcast.core.clock import iso, utc
    from dustcast.core.times import parse_option
    from dustcast.operations.passes import log_past
    from dustcast.operations.sites.lookup import require_place
    from dustcast.planning.requests import LoggedPass

    site = require_place(runtime, site)
    time = parse_option("--at", at, runtime.settings.site(site).grid.timezone)
    with explained("the pass cannot be logged"):
        order = LoggedPass(at=utc(time), truck=truck, litres=litres, by=by, note=note)
    own = log_past(runtime, site, order, BY)
    typer.echo(f"Pass {own.id} is on record: {own.litres:,} L at {site}, {iso(int(own.time))}")
