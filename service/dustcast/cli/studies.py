"""`dustcast screen`, `estimate` and `validate`: the published methods that are not forecasters."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import LanguageOption, Opened, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.core.words import ENGLISH, speaking
from dustcast.readings.files.options import ReadOptions
from dustcast_models.data.channels import Pollutant

if TYPE_CHECKING:
    from dustcast_models.data.panel import Panel

app = typer.Typer()

Sources = Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="By default, the stored history.")]
Target = Annotated[Pollutant, typer.Option(help="The pollutant to study.")]
Step = Annotated[int | None, typer.Option(help="Minutes in a bucket: 15, 60 or 1440. [default: the sites' own]")]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
@with_runtime
@reads_files
def screen(
    runtime: Opened,
    reading: ReadOptions,
    files: Sources = None,
    target: Target = "pm25",
    out: Annotated[Path, typer.Option(help="The HTML file for the heat map.")] = Path("screening.html"),
    step: Step = None,
    language: LanguageOption = ENGLISH,
) -> None:
    """Show which channels are correlated with a pollutant."""
    from dustcast.analysis.studies import screening
    from dustcast.core.render.page import check_page_path

    check_page_path(out)
    with speaking(language):
        screening(_panels(runtime, files, reading, step), target).publish(out)


@app.command()
@with_runtime
@reads_files
def estimate(
    runtime: Opened,
    reading: ReadOptions,
    files: Sources = None,
    target: Target = "pm25",
    model: Annotated[str, typer.Option(help="lstm, pso-lstm or pso-transformer-lstm.")] = "pso-transformer-lstm",
    step: Step = None,
    seed: Seed = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Score an estimate of a pollutant from other channels.

    It uses their values at the same time, so it is not a forecast.
    """
    from dustcast.analysis.studies import estimation
    from dustcast.core.progress import show_progress
    from dustcast.core.render.tables import print_table

    panels = _panels(runtime, files, reading, step)
    with show_progress() as progress, speaking(language):
        table = estimation(panels, target, model, seed, progress)
    print_table(table)


@app.command()
@with_runtime
@reads_files
def validate(
    runtime: Opened,
    reading: ReadOptions,
    files: Sources = None,
    target: Target = "pm25",
    model: Annotated[str, typer.Option(help="The model to validate.")] = "e-tsmixer",
    lead: Annotated[int | None, typer.Option(min=1, max=10_080, help="Minutes ahead. [default: one step]")] = None,
    folds: Annotated[int, typer.Option(min=2, max=20)] = 5,
    step: Step = None,
    seed: Seed = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Score a model by time-series cross-validation.

    Persistence is scored beside it.
    """
    from dustcast.analysis.studies import validation
    from dustcast.core.progress import show_progress
    from dustcast.core.render.tables import print_table

    panels = _panels(runtime, files, reading, step)
    with show_progress() as progress, speaking(language):
        table = validation(panels, target, model, lead, folds, seed, progress)
    print_table(table)


def _panels(runtime: Opened, files: list[Path] | None, reading: ReadOptions, step: int | None) -> "list[Panel]":
    from dustcast.buckets.history_panels import on_grid
    from dustcast.cli.sources import load_panels

    runtime.settings = on_grid(runtime.settings, step, reading.timezone)
    return load_panels(runtime, files or [], reading)
