"""dustcast backup and dustcast restore"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Opened, with_runtime

app = typer.Typer()


@app.command()
@with_runtime
def backup(
    runtime: Opened, file: Annotated[Path, typer.Argument(dir_okay=False, help="The ZIP file to write.")]
) -> None:
    """Save readings, alerts, models and keys in one file.

    The service need not be stopped.
    """
    from dustcast.operations.backup import back_up

    files = back_up(runtime, file)
    typer.echo(f"Saved Redis and {files:,} files in {file} ({file.stat().st_size / 1e6:,.1f} MB). Keep it private.")


@app.command()
@with_runtime
def restore(
    runtime: Opened,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A file from `dustcast backup`.")],
) -> None:
    """Fill a stopped, empty service from a backup."""
    from dustcast.operations.backup import restore

    files = restore(runtime, file)
    typer.echo(f"Restored Redis and {files:,} files. Start the service with `dustcast serve`.")
