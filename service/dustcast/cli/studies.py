"""`dustcast screen`, `estimate` and `validate`: the published methods that are not forecasters."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import LanguageOption, Seed
from dustcast.cli.sources import Source, with_source
from dustcast.core.words import ENGLISH, speaking
from dustcast_models.data.channels import Pollutant

app = typer.Typer()

Target = Annotated[Pollutant, typer.Option(help="The pollutant to study.")]


@app.command()
@with_source
def screen(
    source: Source,
    target: Target = "pm25",
    out: Annotated[Path, typer.Option(help="The HTML file for the heat map.")] = Path("screening.html"),
    language: LanguageOption = ENGLISH,
) -> None:
    """Show which channels are correlated with a pollutant."""
    from dustcast.analysis.studies import screening
    from dustcast.core.render.page import check_page_path

    check_page_path(out)
    with speaking(language):
        screening(source.panels(), target).publish(out)


@app.command()
@with_source
def estimate(
    source: Source,
    target: Target = "pm25",
    model: Annotated[str, typer.Option(help="lstm, pso-lstm or pso-transformer-lstm.")] = "pso-transformer-lstm",
    seed: Seed = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Score an estimate of a pollutant from other channels.

    It uses their values at the same time, so it is not a forecast.
    """
    from dustcast.analysis.studies import estimation
    from dustcast.core.progress import show_progress
    from dustcast.core.render.tables import print_table

    panels = source.panels()
    with show_progress() as progress, speaking(language):
        table = estimation(panels, target, model, seed, progress)
    print_table(table)


@app.command()
@with_source
def validate(
    source: Source,
    target: Target = "pm25",
    model: Annotated[str, typer.Option(help="The model to validate.")] = "e-tsmixer",
    lead: Annotated[int | None, typer.Option(min=1, max=10_080, help="Minutes ahead. [default: one step]")] = None,
    folds: Annotated[int, typer.Option(min=2, max=20)] = 5,
    seed: Seed = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Score a model by time-series cross-validation.

    Persistence is scored beside it.
    """
    from dustcast.analysis.studies import validation
    from dustcast.core.progress import show_progress
    from dustcast.core.render.tables import print_table

    panels = source.panels()
    with show_progress() as progress, speaking(language):
        table = validation(panels, target, model, lead, folds, seed, progress)
    print_table(table)
