"""The month in a few figures and sentences."""

import numpy as np

from dustcast.analysis.monthly.air_tables import sample_note
from dustcast.analysis.monthly.cells import average, label, whole
from dustcast.analysis.monthly.gather import Findings
from dustcast.analysis.monthly.work import cubic_metres, distances, total_distance
from dustcast.core.words import formats, say, say_count
from dustcast.planning.phrases import HOLDS, named


def facts(findings: Findings) -> dict[str, object]:
    """What nothing is known of is left out."""
    work, complete = findings.work, average(findings.percent_of_hours(findings.air.complete))
    found: dict[str, object] = {say("Sites"): len(findings.sites), say("Complete, %"): complete}
    if work.served:
        found[say("Dust alerts")] = len(work.dust_alerts)
        found[say("Median response, min")] = whole(work.minutes_to_take_up("exceedance").median())
    if work.on_record:
        found[say("Confirmed passes")] = len(work.confirmed)
        found[say("Confirmed water, m³")] = cubic_metres(work.confirmed["litres"])
        found[say("Unconfirmed passes")] = len(work.unconfirmed)
        found[say("Unconfirmed water, m³")] = cubic_metres(work.unconfirmed["litres"])
    else:
        found[say("Passes")] = say("No record")
    return {name: value for name, value in found.items() if value is not None}


def paragraphs(findings: Findings) -> dict[str, str]:
    """By their subjects."""
    told = {
        say("Air"): _air(findings),
        say("Watering"): [*_record(findings), *_holds(findings)],
        say("Forecasts"): _skill(findings),
        say("Effect of watering"): findings.effect.sentences(),
    }
    return {subject: formats.sentences(sentences) for subject, sentences in told.items()}


def _air(findings: Findings) -> list[str]:
    air, before, sentences = findings.air, findings.before, []
    for place, target in findings.measured.items():
        over = air.days_over[:, place]
        if np.isnan(over).all():
            continue
        now = {"pollutant": label(target), "share": _share_over(over, air.valid_days[:, place])}
        if np.isnan(before.days_over[:, place]).all():
            sentences.append(say("{pollutant} was over the standard on {share} of valid days.", **now))
        else:
            sentences.append(
                say(
                    "{pollutant} was over the standard on {share} of valid days, against {before} in {month}.",
                    **now,
                    before=_share_over(before.days_over[:, place], before.valid_days[:, place]),
                    month=findings.month.before.name,
                )
            )
    if not sentences:
        return [say("No day has enough readings to be judged against the standard.")]
    if not before.complete.any():
        sentences.append(say("There are no readings of {month} to compare with.", month=findings.month.before.name))
    days = air.daily_over.any(axis=1).sum(axis=1)
    if days.any() and (days == days.max()).sum() == 1 < len(days):
        site = findings.sites[days.argmax()]
        sentences.append(
            say_count(
                "{site} was over most often, on {count} day.",
                "{site} was over most often, on {count} days.",
                int(days.max()),
                site=findings.names.get(site, site),
            )
        )
    return sentences


def _share_over(days_over: np.ndarray, valid_days: np.ndarray) -> str:
    return formats.percent(np.nansum(days_over) / valid_days[~np.isnan(days_over)].sum(), 1)


def _record(findings: Findings) -> list[str]:
    work, month = findings.work, findings.month
    if not work.on_record:
        return [
            say(
                "There is no record of watering in {month}: nothing shows that dustcast was running, and no imported "
                "log has a pass in it.",
                month=month.name,
            )
        ]
    sentences = [] if work.served else [say("These passes are from a log. Nothing shows that dustcast was running.")]
    if work.begins:
        first = formats.day(month.date_of(work.begins))
        sentences.append(say("The record begins on {day}, and says nothing of the days before.", day=first))
    sentences.append(
        say_count(
            "{count} pass is confirmed, with {water} m³ of water.",
            "{count} passes are confirmed, with {water} m³ of water.",
            len(work.confirmed),
            water=formats.number(cubic_metres(work.confirmed["litres"]), 1),
        )
    )
    if distance := total_distance(distances(work.confirmed).to_numpy()):
        sentences.append(
            say("The routes of confirmed passes come to {distance} km.", distance=formats.number(distance))
        )
    if len(work.unconfirmed):
        sentences.append(
            say_count(
                "{count} more was called for, but nothing confirms it.",
                "{count} more were called for, but nothing confirms them.",
                len(work.unconfirmed),
            )
        )
    return sentences


def _holds(findings: Findings) -> list[str]:
    holds = findings.work.holds
    if holds.empty:
        return []
    return [
        say_count(
            "The truck was held back in {count} dust alert, because {reason}.",
            "Trucks were held back in {count} dust alerts, most often because {reason}.",
            holds.index.nunique(),
            reason=named(HOLDS, holds.mode().iloc[0]),
        )
    ]


def _skill(findings: Findings) -> list[str]:
    skill = findings.skill.percent()
    if skill is None:
        return [say("No forecast for this month can be scored: none was issued, or they have expired.")]
    share = formats.percent(abs(skill) / 100)
    if skill >= 0:
        verdict = say("The forecasts' error was {share} lower than that of repeating the last value.", share=share)
    else:
        verdict = say("The forecasts' error was {share} higher than that of repeating the last value.", share=share)
    return [verdict, sample_note(findings)]
