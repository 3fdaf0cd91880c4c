"""A replay's results as a report, which opens with the answer in a sentence."""

from collections.abc import Mapping
from statistics import median

from dustcast.analysis.replay import charts
from dustcast.analysis.replay.budget import Fit
from dustcast.analysis.replay.curves import FLEETS, PLANNER, REACTIVE, SCHEDULE, Curves
from dustcast.analysis.replay.episodes import SHORTEST_MINUTES
from dustcast.analysis.replay.fleets import PASSES_IN_TANK
from dustcast.analysis.replay.run import LOG, ROUNDS, Replay
from dustcast.analysis.replay.scores import Score
from dustcast.analysis.replay.sweep import as_toml
from dustcast.core.render.figures import local_times
from dustcast.core.render.page import Code, Part, Report
from dustcast.core.render.tables import Table, cell_text
from dustcast.core.words import say, say_count, translatable
from dustcast.core.words.formats import duration, listed, number, percent, sentences, series
from dustcast.planning.alert import HOLDS
from dustcast.planning.need import CALM_SECONDS
from dustcast.planning.phrases import HOLD_NAMES, named

_COLUMNS = (
    translatable("Covered %"),
    translatable("Trips"),
    translatable("Water m³"),
    translatable("Met early"),
    translatable("Caught"),
    translatable("False trips"),
    translatable("Warned"),
    translatable("Warning h"),
    translatable("Messages a day"),
)
_ALWAYS_SHOWN = ("frost", "rain", "fog", "wind", "sensor_fault")
_NEVER_SHOWN = ("easing", "road_wet", "routine_round", "next_cycle")
_CHARTED_SITES = 6
_AMOUNTS = {"trips": translatable("{amount} trips"), "litres": translatable("{amount} litres")}


def replay_report(replay: Replay) -> Report:
    totals = {policy: replay.study.score(records) for policy, records in replay.records.items()}
    policies, lost = policy_tables(totals)
    bars = charts.cover_bars(totals), charts.episode_bars(totals)
    parts = [Part(say("Policies compared"), [_scope(replay, totals[PLANNER]), policies, *bars])]
    if replay.fit:
        parts.append(_budget(replay.fit, bool(replay.study.settings.fleet)))
    if replay.curves:
        parts.append(_trade_offs(replay.curves, bool(replay.study.settings.fleet)))
    if replay.swept:
        parts.append(_sweep(replay, totals[PLANNER]))
    parts += [Part(say("Holds"), [lost]), _sites(replay)]
    return Report(say("Dispatch replay"), _answer(replay, totals), parts)


def policy_tables(totals: Mapping[str, Score]) -> tuple[Table, Table]:
    rows = [[say(policy), *_cells(score)] for policy, score in totals.items()]
    met = {hold for score in totals.values() for hold in +score.lost}
    holds = [hold for hold in HOLDS if hold in _ALWAYS_SHOWN or (hold in met and hold not in _NEVER_SHOWN)]
    lost = [[say(policy), *(score.lost[hold] for hold in holds)] for policy, score in totals.items() if policy != LOG]
    return (
        Table([say("Policy"), *map(say, _COLUMNS)], rows, say("What each policy would have done"), _terms(), 0),
        Table(
            [say("Policy"), *(named(HOLD_NAMES, hold) for hold in holds)],
            lost,
            say("Episodes lost to each hold"),
            say("Not caught, with this hold stopping a truck."),
        ),
    )


def _terms() -> str:
    lines = (
        say("Covered: the share of the dust above the thresholds that came while the road was wet from a pass."),
        say(
            "Episode: {shortest} or more above a fixed threshold, with dips of up to {dip}.",
            shortest=duration(60 * SHORTEST_MINUTES),
            dip=duration(CALM_SECONDS),
        ),
        say("Met early: it began on a wet road. Caught: that, or a pass during it. False trip: it wetted no episode."),
        say("Warned: an alert was open as it began; the warning is the median. Messages are for one site."),
        say("Same trips: as many as dustcast made. Best hours: those that suited the dust before the replay."),
        say("This scores timing. No effect of watering on the air is assumed or measured."),
    )
    return "\n".join(lines)


def _answer(replay: Replay, totals: Mapping[str, Score]) -> str:
    hours = series(f"{seconds // 3600:02}:{seconds // 60 % 60:02}" for seconds in replay.request.hours)
    if LOG in totals:
        policy, name = LOG, say("the passes in your log")
    elif replay.request.schedule:
        policy, name = SCHEDULE, say("your timetable ({hours})", hours=hours)
    elif ROUNDS in totals:
        policy, name = ROUNDS, say("your routine rounds alone")
    else:
        policy, name = SCHEDULE, say("a daily timetable ({hours})", hours=hours)
    planned, usual, reactive = totals[PLANNER], totals[policy], totals[REACTIVE]
    if not planned.dust:
        return say(
            "The air was never above the thresholds, so there was no dust to cover: dustcast would have needed "
            "{cost}, against {usual_cost} for {usual}.",
            cost=_cost(planned),
            usual_cost=_cost(usual),
            usual=name,
        )
    return say(
        "dustcast would have covered {cover} of the dust above the thresholds with {cost} of water, against "
        "{usual_cover} with {usual_cost} for {usual}, and {reactive_cover} with {reactive_cost} for merely reacting.",
        cover=percent(planned.cover),
        cost=_cost(planned),
        usual_cover=percent(usual.cover),
        usual_cost=_cost(usual),
        usual=name,
        reactive_cover=percent(reactive.cover),
        reactive_cost=_cost(reactive),
    )


def _cost(score: Score) -> str:
    water = number(score.litres / 1000, 0)
    return say_count("{count} trip and {water} m³", "{count} trips and {water} m³", score.trips, water=water)


def _scope(replay: Replay, planned: Score) -> str:
    study, forecasts, fleet = replay.study, replay.forecasts, replay.study.settings.fleet
    grid = study.sites[0].panel.grid
    first, last = (time[:10] for time in local_times([study.start + grid.step_seconds, study.end - 1], grid.timezone))
    said = [
        say(
            "{sites}, {first} to {last}: {episodes} in {days} site-days. Forecasts by {models}.",
            sites=say_count("{count} site", "{count} sites", len(study.sites)),
            first=first,
            last=last,
            episodes=say_count("{count} episode", "{count} episodes", planned.episodes),
            days=number(planned.site_days, 0),
            models=series(forecasts.models) or say("no model"),
        ),
        *forecasts.notes,
    ]
    if not fleet:
        return sentences([*said, say("No fleet is configured, so a truck is taken to be always free.")])
    trucks = say_count("{count} truck", "{count} trucks", len(fleet.trucks))
    said.append(say("dustcast is limited to your {trucks} and any daily budget.", trucks=trucks))
    said.append(say("The other policies keep to the shifts, but never lack a truck."))
    in_matrix = set(study.roads.matrix.names if study.roads.matrix else ())
    if lost := sum(site.rules.latitude is None and site.site not in in_matrix for site in study.sites):
        sites = say_count("{count} site", "{count} sites", lost)
        said.append(say("No truck can reach {sites} with no position; give {option}.", sites=sites, option="--sites"))
    return sentences(said)


def _budget(fit: Fit, has_fleet: bool) -> Part:
    budget, score = fit.budget, fit.score
    limits = {unit: most for unit, most in (("trips", budget.trips), ("litres", budget.litres)) if most is not None}
    wanted = listed(say(_AMOUNTS[unit], amount=f"{most:,.10g}") for unit, most in limits.items())
    trips, litres = cell_text(score.trips / fit.days), number(score.litres / fit.days, 0)
    spent = say("{trips} trips and {litres} litres a day", trips=trips, litres=litres)
    if not budget.allows(score, fit.days):
        said = [
            say("No {setting} keeps to {budget} a day.", setting="min_pass_value", budget=wanted),
            say("The least that can be done is {spent}. Routine rounds are made whatever it is.", spent=spent),
        ]
        return Part(say("Budget"), [sentences(said)])
    if fit.least is None:
        said = [say("The present settings keep to {budget} a day.", budget=wanted)]
    else:
        said = [say("This setting, at every site, keeps to {budget} a day.", budget=wanted)]
    if score.dust:
        cover = percent(score.cover)
        said.append(say("The planner averages {spent}, and covers {cover} of the dust.", spent=spent, cover=cover))
    else:
        said.append(say("The planner averages {spent}.", spent=spent))
    caps = listed(f"fleet.daily_{unit}" for unit in limits)
    said.append(
        say("Dusty days take more, unless you also set {caps}.", caps=caps)
        if has_fleet
        else say("Dusty days take more.")
    )
    setting = [] if fit.least is None else [Code(as_toml({"min_pass_value": fit.least}))]
    return Part(say("Budget"), [sentences(said), *setting])


def _trade_offs(curves: Curves, has_fleet: bool) -> Part:
    rows = [
        [say(line), label, _percent(score), score.trips / score.site_days, score.met_early]
        for line, points in curves.lines.items()
        for label, score in points
    ]
    notes = []
    if curves.weeks:
        weeks = say_count("{count} week", "{count} weeks", curves.weeks)
        notes.append(say("On {weeks} spread over the period, so it differs from the table above.", weeks=weeks))
    if FLEETS in curves.lines and not has_fleet:
        notes.append(
            say(
                "The fleets are made up: trucks work all day from one depot, with water for {passes} passes.",
                passes=PASSES_IN_TANK,
            )
        )
    columns = [say("Policy"), say("Setting"), say("Covered %"), say("Trips a site a day"), say("Met early")]
    return Part(
        say("Cover against trips"),
        [*notes, *charts.trade_offs(curves), Table(columns, rows, say("Cover against trips"))],
    )


def _sweep(replay: Replay, planned: Score) -> Part:
    trials, cost = replay.request.trials, replay.request.trip_cost
    worths, present = [score.worth(cost) for score in replay.swept], planned.worth(cost)
    best = worths.index(max(worths))
    rows = [
        [*(f"{value:g}" for value in trial.values()), *_cells(score), worth]
        for trial, score, worth in zip(trials, replay.swept, worths, strict=True)
    ]
    note = say("Worth = threshold-hours of dust covered + met early - {cost} × trips.", cost=f"{cost:g}")
    table = Table([*trials[0], *map(say, _COLUMNS), say("Worth")], rows, say("Settings tried"), note, best)
    against = say("worth {best}, against {present} now", best=number(worths[best], 1), present=number(present, 1))
    if worths[best] > present:
        advice = say("Settings to adopt ({worth}).", worth=against)
    else:
        advice = say("Keep the present settings. The best of those tried ({worth}).", worth=against)
    sentence = sentences([advice, say("Check them on another period.")])
    return Part(say("Sweep"), [table, sentence, Code(as_toml(trials[best]))])


def _sites(replay: Replay) -> Part:
    records = replay.records[PLANNER]
    sites = list(zip(replay.study.sites, records, replay.study.scores(records), strict=True))
    rows = [[site.site, score.episodes, *_cells(score)] for site, _, score in sites]
    dustiest = sorted(sites, key=lambda each: -each[2].dust)[:_CHARTED_SITES]
    timelines = [charts.timeline(site, record) for site, record, _ in dustiest]
    table = Table([say("Site"), say("Episodes"), *map(say, _COLUMNS)], rows)
    return Part(say("Sites, under dustcast"), [table, *timelines], page_only=True)


def _cells(score: Score) -> list[object]:
    alerting = bool(score.messages)
    return [
        _percent(score),
        score.trips,
        round(score.litres / 1000),
        score.met_early,
        score.caught,
        score.false_trips,
        len(score.warning_hours) if alerting else None,
        median(score.warning_hours) if score.warning_hours else None,
        score.messages / score.site_days if alerting else None,
    ]


def _percent(score: Score) -> int | None:
    return round(100 * score.cover) if score.dust else None
