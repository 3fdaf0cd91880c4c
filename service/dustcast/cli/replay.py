"""`dustcast replay`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.analysis.replay import TRIP_COST
from dustcast.cli.options import LanguageOption, check_output
from dustcast.cli.sources import Source, with_source
from dustcast.core.words import ENGLISH, say, speaking
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_source
def replay(
    source: Source,
    test_from: Annotated[
        str | None, typer.Option(help="Fit before this time and replay after it. [default: 60% of the way through]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The HTML report.")] = Path("replay.html"),
    model: Annotated[str | None, typer.Option(help="The forecaster. [default: the configured one]")] = None,
    passes_out: Annotated[
        Path | None, typer.Option(help="A CSV file for the site and time of each pass that would have been sent.")
    ] = None,
    schedule: Annotated[
        str | None, typer.Option(help="The local times of your daily timetable. [default: 09:00,15:00]")
    ] = None,
    log: Annotated[Path | None, typer.Option(help="Your own passes: a table of site, time and perhaps litres.")] = None,
    budget_trips: Annotated[
        float | None, typer.Option(min=0, help="Find the setting that averages so many trips a day, over all sites.")
    ] = None,
    budget_litres: Annotated[float | None, typer.Option(min=0, help="Likewise, for litres a day.")] = None,
    trucks: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Sizes of fleet to try. [default: half, once and twice yours]")
    ] = None,
    curves: Annotated[bool, typer.Option(help="Draw cover against trips, which takes a dozen more replays.")] = True,
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B,...", help="Values to try for n, k, lambda, pm25, pm10 or a setting. Repeatable."
        ),
    ] = None,
    trip_cost: Annotated[
        float, typer.Option(min=0, max=100, help="In a sweep, the cost of a trip, in threshold-hours.")
    ] = TRIP_COST,
    language: LanguageOption = ENGLISH,
) -> None:
    """Show what the planner would have been worth on history.

    It is scored beside your timetable or log, and beside merely reacting. Nothing is sent.
    """
    from dustcast.analysis.replay.baselines import parse_schedule
    from dustcast.analysis.replay.budget import DailyBudget
    from dustcast.analysis.replay.fleets import parse_sizes
    from dustcast.analysis.replay.log import read_log, stored_log
    from dustcast.analysis.replay.report import replay_report
    from dustcast.analysis.replay.run import Request, run_replay
    from dustcast.analysis.replay.sweep import parse_sweeps
    from dustcast.core.progress import show_progress
    from dustcast.core.render.page import check_page_path
    from dustcast.core.render.table_files import format_of, write_tables
    from dustcast.settings.edits import with_steps
    from dustcast_models.forecasters import forecaster_class

    # Mistakes in the options are reported before the slow part.
    check_page_path(out)
    if passes_out:
        format_of(passes_out)
        check_output("--passes-out", passes_out, [*source.paths, log])
    if source.step and not source.files:
        raise DustcastError("--step goes with a FILE of air readings; stored history has its own")
    settings = source.settings.with_model(model)
    forecaster_class(settings.model.name)
    start = source.time("--test-from", test_from) if test_from else None
    stored = not (log or source.files)
    request = Request(
        start=start,
        schedule=None if schedule is None else parse_schedule(schedule),
        log=read_log(log, source.reading, settings) if log else None,
        stored_log=stored_log(source.runtime, source.sites, start or source.start, source.end) if stored else None,
        sizes=None if trucks is None else parse_sizes(trucks),
        curves=curves or trucks is not None,
        budget=None if budget_trips is budget_litres is None else DailyBudget(budget_trips, budget_litres),
        trials=parse_sweeps(sweep or ()),
        trip_cost=trip_cost,
    )

    panels = source.panels()
    settings = with_steps(settings, {site: panel.grid.step_minutes for panel in panels for site in panel.sites})
    with speaking(language):
        with show_progress() as progress:
            replayed = run_replay(settings, panels, request, progress)
        replay_report(replayed).publish(out)
        if passes_out:
            passes = replayed.passes()
            write_tables(passes_out, [passes], passes.schema)
            typer.echo(say("Wrote {path}", path=passes_out))
