"""dustcast report"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Opened, chosen_timezone, with_runtime
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
def report(
    runtime: Opened,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="[default: the last with readings that has ended]")
    ] = None,
    site: Annotated[list[str] | None, typer.Option(help="A site to include. Repeatable. [default: all]")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone whose month it is. [default: defaults.timezone, or else UTC]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write an HTML page, which needs no network.")] = None,
) -> None:
    """Tell how a month went.

    It covers completeness, hours over the threshold, alerts, responses, trips, water and skill.
    """
    from dustcast.analysis.monthly.gather import gather
    from dustcast.analysis.monthly.month import Month
    from dustcast.analysis.monthly.page import month_page
    from dustcast.core.progress import show_progress
    from dustcast.core.render.page import check_page_path

    if out:
        check_page_path(out)
    settings, now = runtime.settings, runtime.clock()
    zone = chosen_timezone(timezone, settings)
    period = None if month is None else Month.named(month, zone, now)
    if (extent := runtime.training_history.extent()) is None:
        raise DustcastError(f"there are no readings in {settings.data_dir}; check --data-dir")
    # Open alerts are kept in Redis alone.
    with runtime.redis_running(), show_progress() as progress:
        findings = gather(runtime, period or Month.latest(extent, zone, now), site or (), progress)
    month_page(findings).publish(out)
