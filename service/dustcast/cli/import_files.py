"""`dustcast import`."""

import typer

from dustcast.cli.options import Config, DataDir
from dustcast.cli.read_options import Files, reads_files
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()


@app.command("import")
@reads_files
def import_files(files: Files, reading: ReadOptions, config: Config = None, data_dir: DataDir = None) -> None:
    """Load history from files.

    All of it is added, or none, whether or not the service is running.
    """
    from dustcast.core.progress import show_progress
    from dustcast.operations.runtime import Runtime
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report

    runtime, report = Runtime.for_command(config, data_dir), Report()
    with show_progress() as progress:
        runtime.import_readings(
            read_files(files, reading, runtime.settings, progress, report=report, clock=runtime.clock)
        )
    readings = sum(table.readings.total() for table in report.tables)
    typer.echo(f"{report}\nImported {readings:,} readings into {runtime.settings.data_dir}")
