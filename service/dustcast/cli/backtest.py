"""dustcast backtest"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Seed, check_output
from dustcast.cli.sources import Source, with_source

app = typer.Typer()


@app.command()
@with_source
def backtest(
    source: Source,
    test_from: Annotated[str, typer.Option(metavar="TIME", help="Fit before this time, and forecast after it.")],
    out: Annotated[Path, typer.Option(help="The forecasts, as .parquet or .csv.")],
    model: Annotated[str | None, typer.Option(help="The kind of model. [default: model.name, e-tsmixer]")] = None,
    leads: Annotated[
        str | None, typer.Option(help="Minutes ahead, or 'all'. [default: 360,600; 1440 for daily steps]")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write what a model would have forecast in the past.

    It is fitted on the time before --test-from, and forecasts from every origin after it.
    """
    from collections import Counter
    from collections.abc import Iterator

    import pyarrow as pa

    from dustcast.analysis.backtest import backtest_tables, check_leads
    from dustcast.core.progress import show_progress
    from dustcast.core.render.table_files import format_of, write_tables
    from dustcast_models.evaluation.backtest import FORECASTS
    from dustcast_models.forecasters import forecaster_class

    settings = source.settings.with_model(model)
    # Mistakes in the options are reported before the slow part.
    start = source.time("--test-from", test_from)
    format_of(out)
    check_output("--out", out, source.paths)
    check_leads(leads, settings)
    forecaster_class(settings.model.name)
    panels = source.panels()
    served = Counter[str]()

    def counted(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            served.update({row["values"]: row["counts"] for row in table["model"].value_counts().to_pylist()})
            yield table

    with show_progress() as progress:
        tables = backtest_tables(settings, panels, start, leads, seed, progress)
        rows = write_tables(out, counted(tables), FORECASTS)
    shares = ", ".join(f"{count:,} by {name}" for name, count in served.most_common())
    typer.echo(f"Wrote {rows:,} forecasts to {out}: {shares}.")
