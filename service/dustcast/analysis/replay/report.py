"""A replay's results as tables, and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from dustcast.analysis.replay.episodes import LONGEST_DIP_HOURS, SHORTEST_MINUTES, USEFUL_HOURS
from dustcast.analysis.replay.forecasts import Forecasts
from dustcast.analysis.replay.scores import Score
from dustcast.analysis.replay.study import BOTH, MATCHED, Comparison, Study
from dustcast.analysis.replay.sweep import Trial, as_toml
from dustcast.core.clock import iso
from dustcast.core.render.figures import ALARM, PALETTE, Figure, local_times
from dustcast.core.render.page import Code, Part, Report
from dustcast.core.render.tables import Table
from dustcast.planning.alert import HOLDS
from dustcast_models.data.channels import CHANNELS

_COLUMNS = ("Caught", "Met early", "Warned", "Warning h", "Trips", "False trips", "Water m³", "Messages a day")
_ALWAYS_SHOWN = ("frost", "rain", "fog", "wind", "sensor_fault")
_CHARTED_SITES = 6
_TERMS = (
    f"Episode: {SHORTEST_MINUTES} min or more above a fixed threshold, with dips of up to {LONGEST_DIP_HOURS} h.",
    f"Met early: a pass in the {USEFUL_HOURS} h before it began. Caught: a pass then or during it.",
    f"False trip: no episode at the pass or in the {USEFUL_HOURS} h after it.",
    "Warned: an alert was open as it began; the warning is the median. Messages are for one site.",
    "Same trips: as many as both rules made. Best hours: those that suited the episodes before the replay.",
    "No effect of watering on the air is assumed or measured.",
)


@dataclass(frozen=True)
class Sweep:
    trials: Sequence[Trial]
    scores: Sequence[Score]
    trip_cost: float

    @property
    def best(self) -> int:
        return max(range(len(self.trials)), key=lambda number: self.scores[number].worth(self.trip_cost))

    def table(self) -> Table:
        rows = [
            [*(f"{value:g}" for value in trial.values()), *_cells(score), score.worth(self.trip_cost)]
            for trial, score in zip(self.trials, self.scores, strict=True)
        ]
        note = f"Worth = caught + met early - {self.trip_cost:g} × trips."
        return Table([*self.trials[0], *_COLUMNS, "Worth"], rows, "Settings tried", note, self.best)

    def advice(self, current: Score) -> tuple[str, str]:
        """A sentence, and the settings to adopt."""
        best, present = self.scores[self.best].worth(self.trip_cost), current.worth(self.trip_cost)
        lead = "Settings to adopt" if best > present else "Keep the present settings. The best of those tried"
        sentence = f"{lead} (worth {best:,.1f}, against {present:,.1f} now). Check them on another period."
        return sentence, as_toml(self.trials[self.best])


def summary(study: Study, forecasts: Forecasts, comparison: Comparison) -> str:
    both, end = comparison.total(BOTH), max(site.panel.ends[site.columns[-1]] for site in study.sites)
    sites = f"{len(study.sites):,} site{'s' * (len(study.sites) != 1)}"
    return " ".join(
        [
            f"{sites}, {iso(study.start)[:10]} to {iso(int(end))[:10]}: {both.episodes:,} episodes in",
            f"{both.site_days:,.0f} site-days. Forecasts by {', '.join(forecasts.models) or 'no model'}.",
            *forecasts.notes,
        ]
    )


def tables(comparison: Comparison) -> list[Table]:
    totals = {rule: comparison.total(rule) for rule in comparison.scores}
    rows = [[rule, *_cells(score)] for rule, score in totals.items()]
    holds = [hold for hold in HOLDS if hold in _ALWAYS_SHOWN or any(score.lost[hold] for score in totals.values())]
    lost = [[rule, *(score.lost[hold] for hold in holds)] for rule, score in totals.items()]
    return [
        Table(["Rule", *_COLUMNS], rows, "What each rule would have done", "\n".join(_TERMS), list(totals).index(BOTH)),
        Table(["Rule", *holds], lost, "Episodes lost to each hold", "Not caught, with this hold stopping a truck."),
    ]


def page(study: Study, forecasts: Forecasts, comparison: Comparison, sweep: Sweep | None) -> Report:
    both, matched = comparison.total(BOTH), comparison.total(MATCHED)
    rules, lost = tables(comparison)
    parts = [Part("Rules compared", [rules, _bars(comparison), _trade_off(comparison, sweep), lost])]
    if sweep:
        sentence, settings = sweep.advice(both)
        parts.append(Part("Sweep", [sweep.table(), sentence, Code(settings)]))
    by_site = [
        [site.site, score.episodes, *_cells(score)]
        for site, score in zip(study.sites, comparison.scores[BOTH], strict=True)
    ]
    busiest = sorted(range(len(by_site)), key=lambda number: -comparison.scores[BOTH][number].episodes)
    timelines = [_timeline(study, comparison, number) for number in busiest[:_CHARTED_SITES]]
    sites = Table(["Site", "Episodes", *_COLUMNS], by_site)
    parts.append(Part("Sites, under both rules", [sites, *timelines], page_only=True))
    facts = {
        "Episodes": both.episodes,
        "Met early by both rules": both.met_early,
        "By a schedule with the same trips": matched.met_early,
        "Trips": both.trips,
    }
    return Report("Dispatch replay", summary(study, forecasts, comparison), parts, facts)


def _cells(score: Score) -> list[object]:
    alerting = bool(score.alerts or score.messages)
    return [
        score.caught,
        score.met_early,
        len(score.warning_hours) if alerting else None,
        median(score.warning_hours) if score.warning_hours else None,
        score.trips,
        score.false_trips,
        round(score.litres / 1000),
        score.messages / score.site_days if alerting else None,
    ]


def _bars(comparison: Comparison) -> Figure:
    totals = [comparison.total(rule) for rule in comparison.scores]
    shares = {
        "met early": [score.met_early for score in totals],
        "caught later": [score.caught - score.met_early for score in totals],
        "missed": [score.episodes - score.caught for score in totals],
    }
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": counts,
            "y": list(comparison.scores),
            "marker": {"color": colour},
        }
        for (name, counts), colour in zip(shares.items(), (PALETTE[0], PALETTE[1], "#d5dce1"), strict=True)
    ]
    return Figure("Episodes", traces, x="episodes", layout={"barmode": "stack", "yaxis": {"autorange": "reversed"}})


def _trade_off(comparison: Comparison, sweep: Sweep | None) -> Figure:
    points = {rule: [comparison.total(rule)] for rule in comparison.scores}
    points |= {"settings tried": list(sweep.scores)} if sweep else {}
    traces = [
        {
            "mode": "markers",
            "name": name,
            "x": [score.trips for score in scores],
            "y": [score.met_early for score in scores],
            "marker": {"size": 6 if name == "settings tried" else 13},
        }
        for name, scores in points.items()
    ]
    from_zero = {"xaxis": {"rangemode": "tozero"}, "yaxis": {"rangemode": "tozero"}}
    return Figure("What the trips buy", traces, x="trips", y="episodes met early", layout=from_zero)


def _timeline(study: Study, comparison: Comparison, number: int) -> Figure:
    history = study.sites[number]
    zone, limits = history.panel.grid.timezone, history.rules.fixed_threshold
    times = local_times(history.panel.ends[history.columns], zone)
    lines = [
        {
            "name": CHANNELS[name].label,
            "x": times,
            "y": history.panel.channel(name)[0, history.columns] / limit,
            "line": {"width": 1},
        }
        for name, limit in limits.items()
        if name in history.panel.values
    ]
    trips = sorted(comparison.records[BOTH][number].trips)
    marker = {"symbol": "triangle-up", "color": PALETTE[2]}
    passes = {
        "name": "pass",
        "mode": "markers",
        "x": local_times(trips, zone),
        "y": np.zeros(len(trips)),
        "marker": marker,
    }
    line = {"color": ALARM, "dash": "dot", "width": 1}
    threshold = {"name": "threshold", "mode": "lines", "x": times[[0, -1]], "y": [1, 1], "line": line}
    return Figure(history.site, [*lines, threshold, passes], x=zone, y="multiple of the threshold", wide=True)
