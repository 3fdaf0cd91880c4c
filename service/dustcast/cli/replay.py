"""`dustcast replay`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.analysis.replay import TRIP_COST
from dustcast.cli.options import Config, DataDir
from dustcast.cli.read_options import reads_files
from dustcast.cli.sources import SitesFile, WeatherFiles, load_panels, read_panels, with_sites
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@reads_files
def replay(
    reading: ReadOptions,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="By default, stored history.")] = None,
    traffic: Annotated[list[Path] | None, typer.Option(help="A file of traffic readings.")] = None,
    sites: SitesFile = None,
    weather: WeatherFiles = None,
    test_from: Annotated[
        str | None, typer.Option(help="Fit before this time and replay after it. [default: 60% of the way through]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The HTML report.")] = Path("replay.html"),
    model: Annotated[str | None, typer.Option(help="The forecaster. [default: the configured one]")] = None,
    step: Annotated[int | None, typer.Option(help="Minutes in a bucket. [default: the sites' own]")] = None,
    schedule: Annotated[str, typer.Option(help="The local times of the fixed daily schedule.")] = "09:00,15:00",
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B,...", help="Values to try for n, k, lambda, pm25, pm10 or a setting. Repeatable."
        ),
    ] = None,
    trip_cost: Annotated[
        float, typer.Option(min=0, max=100, help="In a sweep, the cost of a trip, in episodes.")
    ] = TRIP_COST,
    config: Config = None,
    data_dir: DataDir = None,
) -> None:
    """Try the dispatch rules on history.

    They are scored beside a reactive rule and a fixed schedule. Nothing is sent.
    """
    from dustcast.analysis.backtest import parse_test_from
    from dustcast.analysis.replay.run import run_replay
    from dustcast.analysis.replay.sweep import parse_sweeps
    from dustcast.analysis.replay.timetable import parse_schedule
    from dustcast.buckets.history_panels import on_grid
    from dustcast.core.progress import show_progress
    from dustcast.core.render.page import check_page_path
    from dustcast.operations.runtime import Runtime
    from dustcast.store.service_settings import command_settings
    from dustcast_models.forecasters import forecaster_class

    # Mistakes in the options are reported before the slow part.
    trials, hours, sources = parse_sweeps(sweep or ()), parse_schedule(schedule), [*(files or ()), *(traffic or ())]
    check_page_path(out)
    if not files and (step or traffic):
        raise DustcastError("--step and --traffic go with a FILE of air readings; stored history has its own")
    runtime = None if files else Runtime.for_command(config, data_dir)
    if runtime:
        settings = runtime.settings = with_sites(runtime.settings, sites)
    else:
        settings = on_grid(with_sites(command_settings(config)[0], sites), step, reading.timezone)
    if model:
        settings = settings.model_copy(update={"model": settings.model.model_copy(update={"name": model})})
    forecaster_class(settings.model.name)
    start = parse_test_from(test_from, settings) if test_from else None

    panels = load_panels(runtime, (), reading, weather) if runtime else read_panels(settings, sources, reading, weather)
    with show_progress() as progress:
        report = run_replay(settings, panels, start, hours, trials, trip_cost, progress)
    report.publish(out)
