"""dustcast backup and dustcast restore"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Config, DataDir

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")],
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Save readings, alerts, models and keys in one file.

    The service need not be stopped.
    """
    from dustcast.operations.backup import back_up
    from dustcast.operations.runtime import Runtime

    files = back_up(Runtime.for_command(config, data_dir), file)
    typer.echo(f"Saved Redis and {files:,} files in {file} ({file.stat().st_size / 1e6:,.1f} MB). Keep it private.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `dustcast backup`.")],
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Fill a stopped, empty service from a backup."""
    from dustcast.operations.backup import restore
    from dustcast.operations.runtime import Runtime

    files = restore(Runtime.for_command(config, data_dir), file)
    typer.echo(f"Restored Redis and {files:,} files. Start the service with `dustcast serve`.")
