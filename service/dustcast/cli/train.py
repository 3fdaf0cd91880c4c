"""dustcast train"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import Opened, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.cli.sources import (
    Sites,
    SitesFile,
    WeatherFiles,
    of_site,
    read_measured,
    read_weather,
    surrounded,
    with_sites,
)
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    from dustcast.forecasting.training import Trained
    from dustcast_models.data.panel import Panel

app = typer.Typer()


@app.command()
@with_runtime
@reads_files
def train(
    runtime: Opened,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Readings to learn from. [default: stored history]")
    ] = None,
    site: Sites = None,
    sites: SitesFile = None,
    weather: WeatherFiles = None,
    model: Annotated[str | None, typer.Option(help="The kind of model. [default: model.name, e-tsmixer]")] = None,
    step: Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes. [default: each step in use]")] = None,
    under_penalty: Annotated[
        float | None,
        typer.Option("--under-penalty", "--lambda", min=1, help="λ: the cost of forecasting too low. [default: 3]"),
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="pso|qpso", help="Search for the best options first.")] = None,
    search_seconds: Annotated[float, typer.Option(help="No trial of the search starts after this.")] = 600,
    particles: Annotated[int, typer.Option(help="The size of the search's swarm.")] = 6,
    rounds: Annotated[int, typer.Option(help="How often the swarm moves.")] = 5,
) -> None:
    """Train a model and make it serve.

    The service need not be running.
    """
    import math

    from dustcast.core.progress import show_progress
    from dustcast.store.model_records import Choices
    from dustcast_models.forecasters import forecaster_class
    from dustcast_models.modelling.accelerator import resolve_device
    from dustcast_models.search.swarm import Search

    if not math.isfinite(under_penalty or 1):
        raise DustcastError("--under-penalty must be a finite number")
    used_steps = {own.step_minutes for own in (runtime.settings.defaults, *runtime.settings.sites.values())}
    swarm = Search(search, particles, rounds, search_seconds) if search else None
    forecaster_class(model or runtime.settings.model.name)
    choices, device = Choices(model=model, under_penalty=under_penalty), resolve_device(runtime.settings.device)
    runtime.settings, reading = with_sites(runtime.settings, sites), of_site(reading, site or (), files or ())
    forecasts = read_weather(runtime.settings, weather, reading) if weather else runtime.weather
    if files:
        steps = _read(runtime, files, reading, step)
    else:
        with show_progress() as progress:
            steps = _stored(runtime, reading, site or [], step, progress)
    runtime.make_data_dir()
    failures = []
    for minutes, measured in steps.items():
        try:
            if not weather:
                with show_progress() as progress:
                    runtime.training_history.fill_weather(measured, progress)
            panels = surrounded(runtime.settings, measured, forecasts)
            with show_progress() as progress:
                trained = runtime.trainer.train(panels, choices, search=swarm, device=device, progress=progress)
        except DustcastError as error:
            failures.append(f"{minutes}-minute sites: {error}" if len(steps) > 1 else str(error))
        else:
            _show(trained, minutes in used_steps)
    if failures:
        raise DustcastError("\n".join([*failures, "What was serving goes on serving."]))


def _read(runtime: Opened, files: list[Path], reading: ReadOptions, step: int | None) -> dict[int, list["Panel"]]:
    from dustcast.buckets.history_panels import on_grid

    steps: dict[int, list[Panel]] = {}
    for panel in read_measured(on_grid(runtime.settings, step, reading.timezone), files, reading):
        steps.setdefault(panel.grid.step_minutes, []).append(panel)
    return steps


def _stored(
    runtime: Opened, reading: ReadOptions, wanted: list[str], step: int | None, progress: Callable[[str, float], None]
) -> dict[int, list["Panel"]]:
    from dustcast.buckets.history_panels import on_grid
    from dustcast.forecasting.training_history import air_sites_by_step

    if reading != ReadOptions(site=reading.site):
        raise DustcastError("the options for reading files need a FILE; stored history is read as it was imported")
    progress("Reading stored history", 0)
    latest = {site: times for site, times in runtime.history.latest().items() if "air" in times}
    latest = {site: latest[site] for site in wanted or latest if site in latest}
    if step is not None and step not in air_sites_by_step(runtime.settings, latest):
        runtime.settings = on_grid(runtime.settings, step, None)
    if (lacking := sorted(set(wanted) - latest.keys())) or not latest:
        whose = f" of the site {lacking[0]!r}" if lacking else ""
        raise DustcastError(
            f"there is no air-quality history{whose} in {runtime.settings.data_dir}; give a FILE, or import one first"
        )
    steps = air_sites_by_step(runtime.settings, latest)
    found = {
        each: runtime.training_history.measured(each, sites) for each, sites in steps.items() if step in (None, each)
    }
    progress("Reading stored history", 1)
    return found


def _show(trained: "Trained", step_in_use: bool) -> None:
    from dustcast.cli.model_tables import print_version

    version = trained.version
    if found := trained.found:
        typer.echo(
            f"The search ran {found.trials} trials. Its best error is {found.score:.3f} of the variance, against "
            f"{found.default_score:.3f} with the default options."
            + ("" if found.finished else " Time ran out; run the same command again to continue.")
        )
    print_version(version)
    if version.held_out and (version.held_out.skill_over("persistence") or 0) < 0:
        typer.echo("It did worse than persistence there. `dustcast models rollback` returns to an earlier version.")
    if not trained.serving:
        typer.echo(f"It is registered, but another version is pinned. To serve it: dustcast models pin {version.id}")
    elif step_in_use:
        typer.echo("It is registered, and serves from the next cycle.")
    else:
        typer.echo(f"It is registered, and will serve sites that set step_minutes = {version.recipe.step_minutes}.")
