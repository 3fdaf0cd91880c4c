"""`dustcast convert`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Config
from dustcast.cli.read_options import Files, reads_files
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()


@app.command()
@reads_files
def convert(
    files: Files,
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    reading: ReadOptions,
    config: Config = None,
) -> None:
    """Rewrite files in dustcast's own columns and units.

    The result is what `import` would read from them.
    """
    from dustcast.core.progress import show_progress
    from dustcast.readings.files.convert import convert_files
    from dustcast.store.service_settings import command_settings

    with show_progress() as progress:
        report = convert_files(files, out, reading, command_settings(config)[0], progress)
    typer.echo(f"{report}\nWrote {out}")
