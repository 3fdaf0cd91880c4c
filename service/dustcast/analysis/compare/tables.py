"""A comparison's rankings, for people and as rows for a spreadsheet."""

import math
from collections.abc import Sequence

import pyarrow as pa

from dustcast.core.render.tables import Ranged, Table
from dustcast_models.data.channels import CHANNELS
from dustcast_models.evaluation.comparison import BASELINE, Comparison, Standing
from dustcast_models.evaluation.metrics import METRICS

Rankings = dict[str, list[Standing]]
"""By target, over all of the chosen leads."""


def lead_text(minutes: int) -> str:
    if minutes % 1440 == 0:
        return f"{minutes // 1440} d"
    return f"{minutes // 60} h" if minutes % 60 == 0 else f"{minutes} min"


def leads_text(leads: Sequence[int]) -> str:
    if len(leads) > 4:
        return f"{len(leads)} leads from {lead_text(leads[0])} to {lead_text(leads[-1])}"
    *first, last = map(lead_text, leads)
    return f"{', '.join(first)} and {last} ahead" if first else f"{last} ahead"


def ranking_table(target: str, leads: Sequence[int], ranking: Sequence[Standing]) -> Table:
    rows = [
        [standing.entry.name, *(Ranged(standing.scores[name], *standing.intervals[name]) for name in METRICS)]
        for standing in ranking
    ]
    channel, scores = CHANNELS[target], ranking[0].scores
    title = f"{channel.label} ({channel.unit}), {leads_text(leads)}"
    note = f"{scores['cases']:,} cases, {scores['exceedances']:,} of them above the threshold.\n{verdict(ranking)}"
    return Table(["Model", *METRICS.values()], rows, title, note, highlight=0)


def verdict(ranking: Sequence[Standing]) -> str:
    best = ranking[0]
    if not best.scores["cases"]:
        return "Nothing was measured at this lead."
    if best.entry.name == BASELINE:
        return "No model has a lower RMSE than persistence."
    gain, (low, high) = 1 - best.scores["rmse_ratio"], best.intervals["rmse_ratio"]
    found = f"{best.entry.name} has the lowest RMSE, {gain:.0%} below persistence"
    if math.isnan(low):
        return f"{found}; the test period is too short for an interval."
    close = ", ".join(standing.entry.name for standing in ranking[1:] if not standing.beaten)
    doubt = f" Its lead over {close} may be chance." if close else ""
    return f"{found} (95% interval {1 - high:.0%} to {1 - low:.0%}).{doubt}"


def cost_table(comparison: Comparison) -> Table:
    rows = [
        [entry.name, entry.fit_seconds, 1000 * entry.forecast_seconds / len(entry.expected), 100 * entry.own_share]
        for entry in comparison.entries
    ]
    notes = [
        "Times are wall-clock, on this machine. A fallback serves a site with too little history, as it does live."
    ]
    notes += [f"{name} was left out: {cause}" for name, cause in comparison.failures.items()]
    return Table(["Model", "Training s", "Forecast ms", "Without fallback %"], rows, "Cost", "\n".join(notes))


def score_rows(comparison: Comparison, rankings: Rankings, leads: Sequence[int]) -> pa.Table:
    """A row for each target, lead and model. The lead `all` pools the chosen ones."""
    rows = []
    for target, pooled in rankings.items():
        apart = {str(lead): comparison.ranking(target, [lead]) for lead in leads}
        for lead, ranking in ({"all": pooled} | apart).items():
            for rank, standing in enumerate(ranking, 1):
                entry = standing.entry
                row: dict[str, object] = {"target": target, "lead_minutes": lead, "rank": rank}
                row |= {"model": entry.name} | standing.scores
                for name, (low, high) in standing.intervals.items():
                    row |= {f"{name}_low": low, f"{name}_high": high}
                row |= {"training_seconds": entry.fit_seconds, "forecast_seconds": entry.forecast_seconds}
                row |= {"share_without_fallback": entry.own_share}
                rows.append(tidy(row))
    return pa.Table.from_pylist(rows)


def tidy(row: dict[str, object]) -> dict[str, object]:
    """Six figures, and an empty cell for what is undefined."""
    return {
        name: (float(f"{value:.6g}") if math.isfinite(value) else None) if isinstance(value, float) else value
        for name, value in row.items()
    }
