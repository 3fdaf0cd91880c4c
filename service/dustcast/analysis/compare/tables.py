"""A comparison's rankings, for people and as rows for a spreadsheet."""

import math
from collections.abc import Sequence

import pyarrow as pa

from dustcast.core.render.tables import Ranged, Table
from dustcast.core.words import say, say_as
from dustcast.core.words.formats import listed, number, percent, sentences, series
from dustcast_models.data.channels import CHANNELS
from dustcast_models.evaluation.comparison import BASELINE, Comparison, Standing
from dustcast_models.evaluation.metrics import METRICS

Rankings = dict[str, list[Standing]]
"""By target, over all of the chosen leads."""


def lead_text(minutes: int) -> str:
    if minutes % 1440 == 0:
        return say("{days} d", days=minutes // 1440)
    return say("{hours} h", hours=minutes // 60) if minutes % 60 == 0 else say("{minutes} min", minutes=minutes)


def leads_text(leads: Sequence[int]) -> str:
    if len(leads) > 4:
        return say(
            "{count} leads from {first} to {last}",
            count=len(leads),
            first=lead_text(leads[0]),
            last=lead_text(leads[-1]),
        )
    return say("{leads} ahead", leads=listed(map(lead_text, leads)))


def ranking_table(target: str, leads: Sequence[int], ranking: Sequence[Standing]) -> Table:
    rows = [
        [standing.entry.name, *(Ranged(standing.scores[name], *standing.intervals[name]) for name in METRICS)]
        for standing in ranking
    ]
    channel, scores = CHANNELS[target], ranking[0].scores
    title = say("{pollutant} ({unit}), {leads}", pollutant=channel.label, unit=channel.unit, leads=leads_text(leads))
    cases, above = number(scores["cases"], 0), number(scores["exceedances"], 0)
    note = say("{cases} cases, {above} of them above the threshold.", cases=cases, above=above)
    return Table([say("Model"), *map(say, METRICS.values())], rows, title, f"{note}\n{verdict(ranking)}", highlight=0)


def verdict(ranking: Sequence[Standing]) -> str:
    best = ranking[0]
    if not best.scores["cases"]:
        return say("Nothing was measured at this lead.")
    if best.entry.name == BASELINE:
        return say("No model has a lower RMSE than persistence.")
    gain, (low, high) = percent(1 - best.scores["rmse_ratio"]), best.intervals["rmse_ratio"]
    if math.isnan(low):
        return say(
            "{model} has the lowest RMSE, {gain} below persistence; the test period is too short for an interval.",
            model=best.entry.name,
            gain=gain,
        )
    found = say(
        "{model} has the lowest RMSE, {gain} below persistence (95% interval {low} to {high}).",
        model=best.entry.name,
        gain=gain,
        low=percent(1 - high),
        high=percent(1 - low),
    )
    close = series(standing.entry.name for standing in ranking[1:] if not standing.beaten)
    return sentences([found, close and say("Its lead over {models} may be chance.", models=close)])


def cost_table(comparison: Comparison) -> Table:
    rows = [
        [entry.name, entry.fit_seconds, 1000 * entry.forecast_seconds / len(entry.expected), 100 * entry.own_share]
        for entry in comparison.entries
    ]
    notes = [
        say("Times are wall-clock, on this machine. A fallback serves a site with too little history, as it does live.")
    ]
    notes += [
        say("{model} was left out: {cause}", model=name, cause=cause) for name, cause in comparison.failures.items()
    ]
    return Table(
        [say("Model"), say("Training s"), say("Forecast ms"), say("Without fallback %")],
        rows,
        say_as("computing", "Cost"),
        "\n".join(notes),
    )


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
