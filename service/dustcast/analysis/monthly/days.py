"""The month day by day, as a table and as charts."""

from collections.abc import Mapping, Sequence

import numpy as np

from dustcast.analysis.monthly.cells import average, label
from dustcast.analysis.monthly.gather import Findings
from dustcast.analysis.monthly.work import epoch_seconds
from dustcast.core.render.figures import PALETTE, Figure
from dustcast.core.render.tables import Table
from dustcast.core.words import say

Series = Mapping[str, Sequence[float | None]]
_CONFIRMED, _UNCONFIRMED = "#1c7ed6", "#adb5bd"


def day_table(findings: Findings) -> Table:
    columns = {**_means(findings), **_passes(findings)}
    for place, target in findings.measured.items():
        judged = (~np.isnan(findings.air.daily_means[:, place]) & ~np.isnan(findings.air.days_over[:, [place]])).any(0)
        over = findings.air.daily_over[:, place].sum(axis=0).tolist()
        name = say("Sites over the standard for {pollutant}", pollutant=label(target))
        columns[name] = [count if known else None for count, known in zip(over, np.asarray(judged), strict=True)]
    rows = list(zip(findings.month.days, *columns.values(), strict=True))
    return Table([say("Date"), *columns], rows, say("Day by day"), say("Means are over the sites with a valid day."))


def day_figures(findings: Findings) -> list[Figure]:
    days, limits, figures = [day.day for day in findings.month.days], findings.standard.limits or {}, []
    layout = {
        "showlegend": True,
        "barmode": "stack",
        "xaxis": {"tick0": 1, "dtick": 5, "range": [0.4, len(days) + 0.6]},
        "yaxis": {"rangemode": "tozero"},
    }
    if means := _means(findings):
        colours = dict(zip(findings.measured.values(), PALETTE, strict=False))
        lines = [
            {"name": label(target), "x": days, "y": values, "mode": "lines+markers", "line": {"color": colour}}
            | {"marker": {"size": 4}}
            for (target, colour), values in zip(colours.items(), means.values(), strict=True)
        ]
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
        shapes = [
            across | {"y0": limits[target], "y1": limits[target], "line": {"color": colour, "dash": "dot", "width": 1}}
            for target, colour in colours.items()
            if target in limits
        ]
        title = say("Daily means over the sites, and the limits") if shapes else say("Daily means over the sites")
        figures.append(Figure(title, lines, y="µg/m³", layout=layout | {"shapes": shapes}))
    if passes := _passes(findings):
        bars = [
            {"type": "bar", "name": name, "x": days, "y": values, "marker": {"color": colour}}
            for (name, values), colour in zip(passes.items(), (_CONFIRMED, _UNCONFIRMED), strict=True)
        ]
        figures.append(Figure(say("Passes on each day"), bars, layout=layout))
    return figures


def _means(findings: Findings) -> Series:
    return {
        say("Mean of {pollutant}", pollutant=label(target)): list(map(average, findings.air.daily_means[:, place].T))
        for place, target in findings.measured.items()
    }


def _passes(findings: Findings) -> Series:
    """None before the record begins."""
    month, work = findings.month, findings.work
    first, series = int(month.day_of(work.begins)) if work.begins else 0, {}
    for name, passes in {say("Confirmed passes"): work.confirmed, say("Unconfirmed passes"): work.unconfirmed}.items():
        days = month.day_of(epoch_seconds(passes["time"]).clip(month.start, month.end - 1))
        series[name] = [None] * first + np.bincount(days, minlength=len(month.days))[first:].tolist()
    return series if work.on_record else {}
