"""dustcast demo"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Config, Host, Port
from dustcast.cli.read_options import reads_files
from dustcast.demo.stopping import Stop, Stopped
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()


@app.command()
@reads_files
def demo(
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="History to play. [default: a simulated district]")
    ] = None,
    host: Host = None,
    port: Port = None,
    step: Annotated[int | None, typer.Option(help="For files: 15, 60 or 1440 minutes. [default: their own]")] = None,
    config: Config = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where to make the demo's own temporary folder. [default: the system's]")
    ] = None,
) -> None:
    """Run the service on a simulated district, or on your files. It touches no real data and no real webhook."""
    # Read by numpy and torch as they load. The model is small, and on a busy machine threads slow it many times over.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with suppress(Stopped):
        _play(Stop(), files, reading, step, config, data_dir, host=host, port=port)
    typer.echo("The demo has stopped, and its data is removed.")


def _play(
    stop: Stop,
    files: list[Path] | None,
    reading: ReadOptions,
    step: int | None,
    config: Path | None,
    parent: Path | None,
    **address: object,
) -> None:
    import time

    from dustcast.buckets.history_panels import on_grid
    from dustcast.core.logs import start_logging
    from dustcast.core.progress import show_progress
    from dustcast.demo.recorded import recorded
    from dustcast.demo.scenario import simulated
    from dustcast.demo.show import run_demo
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report
    from dustcast.settings.load import load_settings

    start_logging()
    settings = on_grid(load_settings(config, **address), step, reading.timezone)
    if files:
        with show_progress() as progress:
            chunks = list(read_files(files, reading, settings, stop.checking(progress), report=(report := Report())))
        typer.echo(report, err=True)
        scenario = recorded(chunks, settings, step, time.time())
    else:
        scenario = simulated(time.time(), settings.defaults.timezone or "Asia/Shanghai")
    run_demo(scenario, settings, parent, stop, typer.echo)
