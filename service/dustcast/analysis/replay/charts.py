"""A replay's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dustcast.analysis.replay.curves import FLEETS, ONE_RULE, PLANNER, REACTIVE, SCHEDULE, Curves, Point
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.analysis.replay.scores import Score
from dustcast.core.render.figures import ALARM, INK, PALETTE, Figure, local_times
from dustcast.core.words import say, say_as, say_count, translatable
from dustcast_models.data.channels import CHANNELS

_COLOURS = {PLANNER: PALETTE[0], REACTIVE: PALETTE[1], SCHEDULE: PALETTE[2], FLEETS: PALETTE[3], ONE_RULE: PALETTE[8]}
_AXES = {"xaxis": {"rangemode": "tozero"}, "yaxis": {"rangemode": "tozero", "ticksuffix": "%"}}


def cover_bars(totals: Mapping[str, Score]) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [100 * score.cover for score in totals.values()],
        "y": list(map(say, totals)),
        "text": [say_count("{count} trip", "{count} trips", score.trips) for score in totals.values()],
        "marker": {"color": [_COLOURS.get(policy, "#aab6bf") for policy in totals]},
        "hovertemplate": "%{x:.0f}%<extra></extra>",
    }
    layout = {"xaxis": {"range": [0, 100], "ticksuffix": "%"}, "yaxis": {"autorange": "reversed"}}
    return Figure(say("Dust covered"), [bars], layout=layout)


def episode_bars(totals: Mapping[str, Score]) -> Figure:
    shares = {
        say("met early"): [score.met_early for score in totals.values()],
        say("caught later"): [score.caught - score.met_early for score in totals.values()],
        say_as("an episode", "missed"): [score.episodes - score.caught for score in totals.values()],
    }
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": counts,
            "y": list(map(say, totals)),
            "marker": {"color": colour},
        }
        for (name, counts), colour in zip(shares.items(), (PALETTE[0], "#7fc4cf", "#d5dce1"), strict=True)
    ]
    return Figure(say("Episodes"), traces, layout={"barmode": "stack", "yaxis": {"autorange": "reversed"}})


def trade_offs(curves: Curves) -> list[Figure]:
    ring = {"symbol": "circle-open", "size": 16, "color": INK}
    present = _line(translatable("as set"), [Point(say("as set"), curves.present)]) | {
        "mode": "markers",
        "marker": ring,
    }
    policies = [_line(name, curves.lines[name]) for name in (PLANNER, REACTIVE, SCHEDULE)]
    traces = {say("Each policy"): [*policies, present]}
    if fleets := curves.lines.get(FLEETS):
        sizes = _line(FLEETS, fleets) | {"mode": "lines+markers+text", "textposition": "top left"}
        sizes |= {
            "texttemplate": ["".join(filter(str.isdecimal, point.label)) for point in fleets],
            "name": say("number of trucks"),
        }
        traces[say("Fleets of different sizes")] = [sizes, present]
    return [
        Figure(title, own, say("trips a site a day"), say("dust covered"), layout=_AXES)
        for title, own in traces.items()
    ]


def _line(name: str, points: Sequence[Point]) -> dict[str, Any]:
    return {
        "name": say(name),
        "mode": "lines+markers",
        "x": [point.score.trips / point.score.site_days for point in points],
        "y": [100 * point.score.cover for point in points],
        "text": [point.label for point in points],
        "marker": {"color": _COLOURS.get(name), "size": 7},
        "hovertemplate": say(
            "{setting}: {cover} for {trips} trips", setting="%{text}", cover="%{y:.0f}%", trips="%{x:.2f}"
        )
        + "<extra></extra>",
    }


def timeline(history: SiteHistory, record: Record) -> Figure:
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
    passes = {"name": say("pass"), "mode": "markers", "marker": {"symbol": "triangle-up", "color": PALETTE[2]}}
    passes_at = {"x": local_times(record.times, zone), "y": np.zeros(len(record.trips))}
    line = {"color": ALARM, "dash": "dot", "width": 1}
    threshold = {"name": say("threshold"), "mode": "lines", "x": times[[0, -1]], "y": [1, 1], "line": line}
    return Figure(
        history.site, [*lines, threshold, passes | passes_at], zone, say("multiple of the threshold"), wide=True
    )
