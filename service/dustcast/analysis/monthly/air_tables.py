"""The month's air, forecasts and effect, as tables."""

from collections.abc import Sequence

import numpy as np

from dustcast.analysis.monthly.air import Air
from dustcast.analysis.monthly.cells import amounts, average, by_site, counts, label, total
from dustcast.analysis.monthly.gather import Findings
from dustcast.analysis.monthly.skill import WATERED_HOURS
from dustcast.core.render.tables import Table
from dustcast.core.words import formats, say
from dustcast.forecasting.skill import skill_rows
from dustcast_models.data.channels import CHANNELS

MOST_PRINTED = 30


def overview_table(findings: Findings) -> Table:
    """Each pollutant in this month and in the one before."""

    def figures(air: Air, place: int) -> list[object]:
        days, over = int(air.valid_days[:, place].sum()), total(air.days_over[:, place])
        share = None if over is None else 100 * over / days
        return [average(air.mean[:, place]), days or None, over, share, total(air.hours_over[:, place])]

    rows = [
        [label(target), month.name, *figures(air, place)]
        for place, target in findings.measured.items()
        for month, air in ((findings.month, findings.air), (findings.month.before, findings.before))
    ]
    columns = [say("Pollutant"), say("Month"), say("Mean"), say("Valid days"), say("Days over")]
    columns += [say("Days over, %"), say("Hours over")]
    note = formats.sentences([say("Days and hours are summed over the sites."), _limits(findings)])
    return Table(columns, rows, say("Air against the standard"), note)


def pollutant_table(findings: Findings, place: int) -> Table:
    air, before, target = findings.air, findings.before, findings.targets[place]
    columns: dict[str, Sequence[object]] = {
        say("Valid days"): counts(air.valid_days[:, place]),
        say("Days over"): counts(air.days_over[:, place]),
        say("Days over, month before"): counts(before.days_over[:, place]),
        say("Hours over"): counts(air.hours_over[:, place]),
        say("Hours over, month before"): counts(before.hours_over[:, place]),
        say("Mean"): amounts(air.mean[:, place]),
        say("Mean, month before"): amounts(before.mean[:, place]),
        say("Hours over the site's threshold"): amounts(air.hours_over_threshold[:, place]),
    }
    keys = [np.nan_to_num(-each[:, place], nan=np.inf) for each in (air.mean, air.hours_over, air.days_over)]
    order, measured = np.lexsort(keys), ~np.isnan(np.fmax(air.mean[:, place], before.mean[:, place]))
    note = say(
        "The dustiest come first. A day is valid with {hours} hours of sound values. A day or an hour is over if its "
        "mean is above the daily limit, which is the same for both months. Means are in {unit}.",
        hours=findings.standard.hours_in_valid_day,
        unit=say(CHANNELS[target].unit),
    )
    title = say("{pollutant} by site", pollutant=label(target))
    return Table(*by_site(findings, columns, order[measured[order]].tolist()), title, note, most_printed=MOST_PRINTED)


def skill_table(findings: Findings) -> Table | None:
    rows = [
        [
            period,
            label(target),
            step,
            row.lead_minutes // 60,
            row.cases,
            row.mae,
            row.persistence_mae,
            None if row.skill is None else 100 * row.skill,
            row.bias,
            100 * row.coverage,
            row.hits,
            row.misses,
            row.false_alarms,
        ]
        for watered, period in enumerate((say("Unwatered"), say("Watered")))
        for (target, step), sums in findings.skill.pooled.items()
        for row in skill_rows(target, step, sums[watered])
    ]
    if not rows:
        return None
    models = findings.skill.models
    shares = (f"{model} {formats.percent(count / models.total())}" for model, count in models.most_common())
    note = [
        say("Skill is how much lower the mean error is than that of persistence, which repeats the last value."),
        say("Hits, misses and false alarms are about the site's threshold."),
        say(
            "A site counts as watered for {hours} hours from a pass. Trucks go when dust is high, so the gap between "
            "the periods does not measure what watering does.",
            hours=WATERED_HOURS,
        ),
        say("Models: {models}.", models=formats.series(shares)),
        sample_note(findings),
    ]
    columns = [say("Period"), say("Pollutant"), say("Step, min"), say("Lead, h"), say("Cases"), say("Mean error")]
    columns += [say("Error of persistence"), say("Skill, %"), say("Bias"), say("In band, %")]
    columns += [say("Hits"), say("Misses"), say("False alarms")]
    return Table(columns, rows, say("Forecast skill"), formats.sentences(note))


def effect_table(findings: Findings) -> Table | None:
    """Of the pollutants that have an estimate."""
    rows = [
        [label(pollutant), effect.passes, effect.change_percent, effect.low, effect.high]
        for pollutant, effect in findings.effect.by_pollutant.items()
        if effect.change_percent is not None
    ]
    columns = [
        say("Pollutant"),
        say("Passes studied"),
        say("Change, %"),
        say("95% interval from"),
        say("95% interval to"),
    ]
    note = say(
        "The change is over the 3 hours after a confirmed pass, against matched times and unwatered sites. The "
        "method passed its placebo check on these data."
    )
    return Table(columns, rows, say("Change after a pass"), note) if rows else None


def sample_note(findings: Findings) -> str:
    return say("A sample of {count} sites was scored.", count=len(findings.skill.dry)) if findings.sampled else ""


def _limits(findings: Findings) -> str:
    limits, title = findings.standard.limits, say(findings.standard.title)
    each = [f"{label(name)} {limits[name]} µg/m³" for name in findings.measured.values() if limits and name in limits]
    if not each:
        return say("The daily limits are {standard}.", standard=title)
    return say("The daily limits are those of {standard}: {limits}.", standard=title, limits=formats.series(each))
