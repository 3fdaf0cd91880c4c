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
from dustcast.planning.alert import HOLDS
from dustcast.planning.need import CALM_SECONDS

_COLUMNS = (
    "Covered %",
    "Trips",
    "Water m³",
    "Met early",
    "Caught",
    "False trips",
    "Warned",
    "Warning h",
    "Messages a day",
)
_ALWAYS_SHOWN = ("frost", "rain", "fog", "wind", "sensor_fault")
_NEVER_SHOWN = ("easing", "road_wet", "routine_round", "next_cycle")
_CHARTED_SITES = 6
_TERMS = (
    "Covered: the share of the dust above the thresholds that came while the road was wet from a pass.",
    f"Episode: {SHORTEST_MINUTES} min or more above a fixed threshold, with dips of up to {CALM_SECONDS // 3600} h.",
    "Met early: it began on a wet road. Caught: that, or a pass during it. False trip: it wetted no episode.",
    "Warned: an alert was open as it began; the warning is the median. Messages are for one site.",
    "Same trips: as many as dustcast made. Best hours: those that suited the dust before the replay.",
    "This scores timing. No effect of watering on the air is assumed or measured.",
)


def replay_report(replay: Replay) -> Report:
    totals = {policy: replay.study.score(records) for policy, records in replay.records.items()}
    policies, lost = policy_tables(totals)
    bars = charts.cover_bars(totals), charts.episode_bars(totals)
    parts = [Part("Policies compared", [_scope(replay, totals[PLANNER]), policies, *bars])]
    if replay.fit:
        parts.append(_budget(replay.fit, bool(replay.study.settings.fleet)))
    if replay.curves:
        parts.append(_trade_offs(replay.curves, bool(replay.study.settings.fleet)))
    if replay.swept:
        parts.append(_sweep(replay, totals[PLANNER]))
    parts += [Part("Holds", [lost]), _sites(replay)]
    return Report("Dispatch replay", _answer(replay, totals), parts)


def policy_tables(totals: Mapping[str, Score]) -> tuple[Table, Table]:
    rows = [[policy, *_cells(score)] for policy, score in totals.items()]
    met = {hold for score in totals.values() for hold in +score.lost}
    holds = [hold for hold in HOLDS if hold in _ALWAYS_SHOWN or (hold in met and hold not in _NEVER_SHOWN)]
    lost = [[policy, *(score.lost[hold] for hold in holds)] for policy, score in totals.items() if policy != LOG]
    return (
        Table(["Policy", *_COLUMNS], rows, "What each policy would have done", "\n".join(_TERMS), 0),
        Table(["Policy", *holds], lost, "Episodes lost to each hold", "Not caught, with this hold stopping a truck."),
    )


def _answer(replay: Replay, totals: Mapping[str, Score]) -> str:
    hours = ", ".join(f"{seconds // 3600:02}:{seconds // 60 % 60:02}" for seconds in replay.request.hours)
    if LOG in totals:
        policy, name = LOG, "the passes in your log"
    elif replay.request.schedule:
        policy, name = SCHEDULE, f"your timetable ({hours})"
    elif ROUNDS in totals:
        policy, name = ROUNDS, "your routine rounds alone"
    else:
        policy, name = SCHEDULE, f"a daily timetable ({hours})"
    planned, usual, reactive = totals[PLANNER], totals[policy], totals[REACTIVE]
    if not planned.dust:
        return (
            f"The air was never above the thresholds, so there was no dust to cover: dustcast would have needed "
            f"{_cost(planned)}, against {_cost(usual)} for {name}."
        )
    return (
        f"dustcast would have covered {planned.cover:.0%} of the dust above the thresholds with {_cost(planned)} of "
        f"water, against {usual.cover:.0%} with {_cost(usual)} for {name}, and {reactive.cover:.0%} with "
        f"{_cost(reactive)} for merely reacting."
    )


def _cost(score: Score) -> str:
    return f"{_count(score.trips, 'trip')} and {score.litres / 1000:,.0f} m³"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _scope(replay: Replay, planned: Score) -> str:
    study, forecasts, fleet = replay.study, replay.forecasts, replay.study.settings.fleet
    grid = study.sites[0].panel.grid
    first, last = (time[:10] for time in local_times([study.start + grid.step_seconds, study.end - 1], grid.timezone))
    sentences = [
        f"{_count(len(study.sites), 'site')}, {first} to {last}: {_count(planned.episodes, 'episode')} in "
        f"{planned.site_days:,.0f} site-days. Forecasts by {', '.join(forecasts.models) or 'no model'}.",
        *forecasts.notes,
    ]
    if not fleet:
        return " ".join([*sentences, "No fleet is configured, so a truck is taken to be always free."])
    sentences.append(
        f"dustcast is limited to your {_count(len(fleet.trucks), 'truck')} and any daily budget. "
        "The other policies keep to the shifts, but never lack a truck."
    )
    named = set(study.roads.matrix.names if study.roads.matrix else ())
    if lost := sum(site.rules.latitude is None and site.site not in named for site in study.sites):
        sentences.append(f"No truck can reach {_count(lost, 'site')} with no position; give --sites.")
    return " ".join(sentences)


def _budget(fit: Fit, has_fleet: bool) -> Part:
    budget, score = fit.budget, fit.score
    limits = {unit: most for unit, most in (("trips", budget.trips), ("litres", budget.litres)) if most is not None}
    wanted = " and ".join(f"{most:,.10g} {unit}" for unit, most in limits.items())
    spent = f"{cell_text(score.trips / fit.days)} trips and {score.litres / fit.days:,.0f} litres a day"
    if not budget.allows(score, fit.days):
        sentence = f"No min_pass_value keeps to {wanted} a day. The least that can be done is {spent}."
        return Part("Budget", [f"{sentence} Routine rounds are made whatever it is."])
    subject = "The present settings keep" if fit.least is None else "This setting, at every site, keeps"
    cover = f", and covers {score.cover:.0%} of the dust" if score.dust else ""
    sentence = f"{subject} to {wanted} a day: the planner averages {spent}{cover}. Dusty days take more"
    caps = " and ".join(f"fleet.daily_{unit}" for unit in limits)
    sentence += f", unless you also set {caps}." if has_fleet else "."
    return Part("Budget", [sentence, *([] if fit.least is None else [Code(as_toml({"min_pass_value": fit.least}))])])


def _trade_offs(curves: Curves, has_fleet: bool) -> Part:
    rows = [
        [line, label, _percent(score), score.trips / score.site_days, score.met_early]
        for line, points in curves.lines.items()
        for label, score in points
    ]
    notes = []
    if curves.weeks:
        notes.append(f"On {_count(curves.weeks, 'week')} spread over the period, so it differs from the table above.")
    if FLEETS in curves.lines and not has_fleet:
        notes.append(
            f"The fleets are made up: trucks work all day from one depot, with water for {PASSES_IN_TANK} passes."
        )
    columns = ["Policy", "Setting", "Covered %", "Trips a site a day", "Met early"]
    return Part(
        "Cover against trips", [*notes, *charts.trade_offs(curves), Table(columns, rows, "Cover against trips")]
    )


def _sweep(replay: Replay, planned: Score) -> Part:
    trials, cost = replay.request.trials, replay.request.trip_cost
    worths, present = [score.worth(cost) for score in replay.swept], planned.worth(cost)
    best = worths.index(max(worths))
    rows = [
        [*(f"{value:g}" for value in trial.values()), *_cells(score), worth]
        for trial, score, worth in zip(trials, replay.swept, worths, strict=True)
    ]
    note = f"Worth = threshold-hours of dust covered + met early - {cost:g} × trips."
    table = Table([*trials[0], *_COLUMNS, "Worth"], rows, "Settings tried", note, best)
    lead = "Settings to adopt" if worths[best] > present else "Keep the present settings. The best of those tried"
    sentence = f"{lead} (worth {worths[best]:,.1f}, against {present:,.1f} now). Check them on another period."
    return Part("Sweep", [table, sentence, Code(as_toml(trials[best]))])


def _sites(replay: Replay) -> Part:
    records = replay.records[PLANNER]
    sites = list(zip(replay.study.sites, records, replay.study.scores(records), strict=True))
    rows = [[site.site, score.episodes, *_cells(score)] for site, _, score in sites]
    dustiest = sorted(sites, key=lambda each: -each[2].dust)[:_CHARTED_SITES]
    timelines = [charts.timeline(site, record) for site, record, _ in dustiest]
    table = Table(["Site", "Episodes", *_COLUMNS], rows)
    return Part("Sites, under dustcast", [table, *timelines], page_only=True)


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
