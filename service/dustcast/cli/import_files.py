"""`dustcast import`."""

import typer

from dustcast.cli.options import Opened, with_runtime
from dustcast.cli.read_options import Files, reads_files
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()


@app.command("import")
@with_runtime
@reads_files
def import_files(runtime: Opened, files: Files, reading: ReadOptions) -> None:
    """Load history from files.

    All of it is added, or none, whether or not the service is running.
    """
    from dustcast.core.progress import show_progress
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report

    report = Report()
    with show_progress() as progress:
        runtime.import_readings(
            read_files(files, reading, runtime.settings, progress, report=report, clock=runtime.clock)
        )
    readings = sum(table.readings.total() for table in report.tables)
    typer.echo(f"{report}\nImported {readings:,} readings into {runtime.settings.data_dir}")
