"""A month's findings as headline figures and tables."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import get_args

import numpy as np

from dustcast.analysis.monthly.air import WATERED_HOURS
from dustcast.analysis.monthly.gather import Findings, SiteMonth
from dustcast.analysis.monthly.work import cubic_metres
from dustcast.core.render.tables import Table, cell_text
from dustcast.forecasting.skill import skill_rows
from dustcast.planning.alert import AlertKind, Reason
from dustcast.store.skill import SUMS
from dustcast_models.data.channels import CHANNELS


def facts(findings: Findings) -> dict[str, object]:
    sites, work = findings.sites.values(), findings.work
    response = _quantile(work.response_minutes("exceedance"), 0.5)
    skill = _skill(np.sum([site.dry for site in sites], 0))
    return {
        "Sites": len(sites),
        "Complete": f"{fmean(site.air.complete for site in sites):.1%}",
        **{
            f"Site-hours over, {CHANNELS[target].label}": _amount(sum(_hours_over(site, target) or 0 for site in sites))
            for target in measured_targets(findings)
        },
        "Dust alerts": len(work.alerts("exceedance")),
        "Median response": None if response is None else f"{response:.0f} min",
        "Trips": len(work.trips),
        "Water": f"{cell_text(_amount(cubic_metres(work.trips)))} m³",
        "Skill, unwatered": None if skill is None else f"{skill:.0f}%",
    }


def measured_targets(findings: Findings) -> list[str]:
    return [name for name in findings.targets if any(name in site.air.exposure for site in findings.sites.values())]


def site_table(findings: Findings) -> Table:
    targets = measured_targets(findings)
    ranked = sorted(
        findings.sites.items(), key=lambda pair: (-sum(_hours_over(pair[1], name) or 0 for name in targets), pair[0])
    )
    rows = [
        [
            f"{findings.names[name]} ({name})" if name in findings.names else name,
            _percent(site.air.complete),
            _percent(site.air.faulty),
            *(cell for target in targets for cell in _exposure(site, target)),
            len(site.work.alerts("exceedance")),
            _amount(_quantile(site.work.response_minutes("exceedance"), 0.5)),
            len(site.work.trips),
            _amount(cubic_metres(site.work.trips)),
            _amount(_skill(site.dry)),
        ]
        for name, site in ranked
    ]
    exposure = [f"{CHANNELS[target].label} {what}" for target in targets for what in ("mean", "h over")]
    note = "Hours are over each site's fixed threshold. Response is the median; skill is for unwatered periods."
    columns = ["site", "complete %", "faulty %", *exposure, "alerts", "response min", "trips", "water m³", "skill %"]
    return Table(columns, rows, "Sites, dustiest first", note, most_printed=30)


def alert_table(findings: Findings) -> Table:
    work, endings = findings.work, [*get_args(Reason), "still open"]
    rows = [
        [
            kind,
            len(work.alerts(kind)),
            sum(alert.acknowledged_at is not None for alert in work.alerts(kind)),
            *(_amount(_quantile(work.response_minutes(kind), share)) for share in (0.5, 0.9)),
            sum(alert.escalated_at is not None for alert in work.alerts(kind)),
            *(work.endings(kind)[ending] for ending in endings),
        ]
        for kind in get_args(AlertKind)
    ]
    columns = ["kind", "opened", "taken up", "median min", "90% min", "escalated"]
    note = "The minutes run from an alert's opening until someone took it up. Jobs made by hand are not timed."
    return Table([*columns, *(ending.replace("_", " ") for ending in endings)], rows, "Alerts and responses", note)


def trip_table(findings: Findings) -> Table:
    work = findings.work
    kinds = {
        "confirmed": work.confirmed,
        "called for, not confirmed": [trip for trip in work.trips if trip.state != "done"],
        "all": work.trips,
    }
    rows = [[name, len(trips), _amount(cubic_metres(trips))] for name, trips in kinds.items()]
    return Table(
        ["passes", "trips", "water m³"], rows, "Trips and water", "Water is as planned, unless a crew gave it.", 2
    )


def skill_table(findings: Findings) -> Table | None:
    rows = [
        [
            period,
            CHANNELS[target].label,
            f"{row.lead_minutes // 60} h" + " (hourly)" * (step == 60),
            row.cases,
            row.mae,
            row.persistence_mae,
            None if row.skill is None else _amount(100 * row.skill),
            row.bias,
            _percent(row.coverage),
            row.hits,
            row.misses,
            row.false_alarms,
        ]
        for watered, period in enumerate(("unwatered", "watered"))
        for (target, step), sums in findings.skill.items()
        for row in skill_rows(target, step, sums[watered])
    ]
    if not rows:
        return None
    total = findings.models.total()
    shares = ", ".join(f"{model} {count / total:.0%}" for model, count in findings.models.most_common())
    columns = ["period", "target", "lead", "cases", "MAE", "persistence", "skill %", "bias", "in band %"]
    note = (
        f"Made by {shares}. Skill is how much lower the MAE is than persistence's.\n"
        f"A bucket is watered for {WATERED_HOURS} hours from a pass. Trucks go when dust is high, so the gap between "
        "the periods does not measure what watering does."
    )
    return Table([*columns, "hits", "misses", "false alarms"], rows, "Forecast skill", note)


NO_SKILL = "No forecast for this month can be scored: none was issued, or they are older than retention.forecast_days."


def _exposure(site: SiteMonth, target: str) -> list[float | None]:
    exposure = site.air.exposure.get(target)
    return [exposure.mean if exposure else None, _amount(_hours_over(site, target))]


def _hours_over(site: SiteMonth, target: str) -> float | None:
    exposure = site.air.exposure.get(target)
    return float(exposure.hours_over.sum()) if exposure and math.isfinite(exposure.threshold) else None


def _skill(sums: np.ndarray) -> float | None:
    error, naive = (float(sums[SUMS.index(name)]) for name in ("absolute", "persistence_absolute"))
    return 100 * (1 - error / naive) if naive else None


def _quantile(values: Sequence[float], share: float) -> float | None:
    return float(np.quantile(values, share)) if values else None


def _percent(share: float) -> float | None:
    return _amount(100 * share)


def _amount(value: float | None) -> float | None:
    """Shown without decimals if it is whole."""
    return round(value) if value is not None and abs(value - round(value)) < 1e-3 else value
