"""A month's findings, as a report."""

import numpy as np

from dustcast.analysis.monthly import tables
from dustcast.analysis.monthly.gather import Findings
from dustcast.core.render.figures import PALETTE, Figure
from dustcast.core.render.page import Part, Report
from dustcast_models.data.channels import CHANNELS


def month_page(findings: Findings) -> Report:
    month, zone = findings.month, findings.month.timezone
    title = f"Dust report: {month.name}{'' if month.whole else ', so far'}"
    summary = f"What the sensors measured, what was done about it, and how the forecasts fared. Days are in {zone}."
    parts = [
        Part("Day by day", [_hours_figure(findings), _work_figure(findings)]),
        Part("Work", [tables.alert_table(findings), tables.trip_table(findings)]),
        Part("Forecasts", [tables.skill_table(findings) or tables.NO_SKILL]),
        Part("Sites", [tables.site_table(findings)]),
    ]
    return Report(title, summary, parts, tables.facts(findings))


def _hours_figure(findings: Findings) -> Figure:
    exposures = [site.air.exposure for site in findings.sites.values()]
    series = {
        CHANNELS[target].label: np.sum([own[target].hours_over for own in exposures if target in own], axis=0)
        for target in tables.measured_targets(findings)
    }
    return _daily_bars(findings, "Hours over the threshold, summed over sites", "site-hours", series, PALETTE)


def _work_figure(findings: Findings) -> Figure:
    month, work = findings.month, findings.work
    times = {
        "Dust alerts": [alert.opened_at.timestamp() for alert in work.alerts("exceedance")],
        "Trips": [trip.time for trip in work.trips],
    }
    series = {name: np.bincount(month.day_of(each), minlength=len(month.days)) for name, each in times.items()}
    return _daily_bars(findings, "Alerts and trips", "count", series, PALETTE[2:])


def _daily_bars(
    findings: Findings, title: str, unit: str, series: dict[str, np.ndarray], colours: tuple[str, ...]
) -> Figure:
    days = [day.day for day in findings.month.days]
    traces = [
        {"type": "bar", "name": name, "x": days, "y": values, "marker": {"color": colour}}
        for (name, values), colour in zip(series.items(), colours, strict=False)
    ]
    layout = {"showlegend": True, "xaxis": {"tick0": 1, "dtick": 2}, "yaxis": {"rangemode": "nonnegative"}}
    return Figure(title, traces, findings.month.name, unit, layout=layout)
