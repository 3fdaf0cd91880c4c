"""Alerts in plain words, in the site's time zone. The text is not escaped for any markup."""

from collections.abc import Iterable
from datetime import datetime
from itertools import zip_longest
from zoneinfo import ZoneInfo

from dustcast.core.words import Language, say, speaking, spoken, translatable
from dustcast.core.words.formats import day, listed, sentences, series
from dustcast.planning.alert import SAFETY_HOLDS, Alert, Event, Peak, Plan, Trigger
from dustcast.planning.passes import PassEvent
from dustcast.planning.phrases import EQUIPMENT, FAULTS, HOLDS, NO_TRUCK, URGENCIES, all_named, named
from dustcast_models.data.channels import CHANNELS

_ONSETS = {
    ("measured", "fixed"): translatable("{pollutant} went over the threshold at {start} ({rules}); {peak}"),
    ("measured", "dynamic"): translatable("{pollutant} rose sharply at {start} ({rules}); {peak}"),
    ("forecast", "fixed"): translatable("{pollutant} may go over the threshold from {start} ({rules}); {peak}"),
    ("forecast", "dynamic"): translatable(
        "{pollutant} may be well above the day before from {start} ({rules}); {peak}"
    ),
}
_RULES = {
    ("fixed",): translatable("fixed rule"),
    ("dynamic",): translatable("dynamic rule"),
    ("dynamic", "fixed"): translatable("fixed and dynamic rules"),
}
_PEAKS = {
    "measured": translatable("{pollutant} reached {value} {unit} at {time}{threshold}."),
    "forecast": translatable("{pollutant} may reach {value} {unit} at {time}{threshold}, by the cautious forecast."),
    "rising": translatable(
        "{pollutant} has reached {measured} {unit}{threshold} and may reach {value} at {time}, "
        "by the cautious forecast."
    ),
}
_ENDINGS = {
    "exceedance.cleared": translatable("the episode is over."),
    "exceedance.forecast_withdrawn": translatable("the forecast episode is no longer expected."),
    "exceedance.data_lost": translatable(
        "usable readings stopped during the episode, so the air may still be polluted."
    ),
    "exceedance.dismissed": translatable("the alert was dismissed."),
    "manual.cleared": translatable("the job made by hand is finished."),
    "manual.missed": translatable("the job made by hand has ended, and its last pass was not made."),
    "manual.dismissed": translatable("the job made by hand was cancelled."),
    "maintenance.cleared": translatable("the sensor is reporting normally again."),
    "maintenance.dismissed": translatable("the maintenance alert was dismissed."),
}
_ORDERS = {
    "send": translatable("Send a {equipment} to arrive at {time}, with {litres} L. Urgency {urgency}."),
    "send.truck": translatable(
        "Send {truck} to arrive at {time} as a {equipment}, with {litres} L. Urgency {urgency}."
    ),
    "tentative": translatable(
        "A {equipment} is planned for {time}. That may change, so wait for the call. Urgency {urgency}."
    ),
    "tentative.truck": translatable(
        "{truck} is planned for {time}. That may change, so wait for the call. Urgency {urgency}."
    ),
    "late.truck": translatable("{truck} is running late, and is expected at {time}. Urgency {urgency}."),
}
_OCCASIONS = {
    "alert.reminder": translatable("A pass is due."),
    "alert.escalated": translatable("Nobody has acknowledged this."),
}


def describe(alert: Alert, language: Language | None = None) -> str:
    """The site, what is happening there and what to do. Like all here, it is by default in the spoken language."""
    with speaking(language or spoken()):
        return say("{subject}: {text}", subject=alert.site_name or alert.site, text=situation(alert))


def describe_event(event: Event) -> str:
    """The alert's message, led by why it is being sent if that is a reminder or an escalation."""
    occasion = say(_OCCASIONS[event.type]) if event.type in _OCCASIONS else ""
    return sentences([occasion, describe(event.data)])


def describe_round(event: PassEvent) -> str:
    """What has become of a routine round."""
    own = event.data
    time = local_time(own.planned_at, event.timezone, event.timestamp)
    if own.state == "missed":
        text = say("the routine round of {time} was missed.", time=time)
    elif not own.is_open:
        text = say("the routine round of {time} is cancelled. Recall its truck.", time=time)
    elif own.holds:
        text = say("the routine round is held: {holds}. Recall its truck.", holds=all_named(HOLDS, own.holds))
    elif own.no_truck:
        text = say("the routine round has lost its truck, and no other is free.")
    else:
        text = say("the routine round is now for {truck}, at {time}.", truck=own.truck or own.assigned_to, time=time)
    return say("{subject}: {text}", subject=event.site_name or own.site, text=text)


def situation(alert: Alert) -> str:
    """The message without the site's name."""
    if alert.state == "resolved":
        said = [say(_ENDINGS[f"{'manual' if alert.manual else alert.kind}.{alert.reason}"])]
    elif alert.kind == "maintenance":
        said = [_trouble(alert)]
    elif alert.peak:
        said = [*_episode(alert, alert.peak), *_action(alert)]
    else:
        reason = alert.history[0].note if alert.history else ""
        said = [say("job made by hand ({reason}).", reason=reason), *_action(alert)]
    if alert.recall and alert.plan:
        said.append(say("Recall the truck of the pass that was cancelled."))
    elif alert.recall:
        said.append(say("Recall the truck: the planned passes are cancelled."))
    return sentences(said)


def local_time(moment: datetime, timezone: str, now: datetime) -> str:
    """A message may be read days later, so any day but that of `now` is given by its date."""
    zone = ZoneInfo(timezone)
    local = moment.astimezone(zone)
    clock = f"{local.hour:02}:{local.minute:02}{' UTC' if timezone == 'UTC' else ''}"
    if local.date() == now.astimezone(zone).date():
        return clock
    return say("{time} on {day}", time=clock, day=day(local, "MMMd"))


def _time(alert: Alert, moment: datetime) -> str:
    return local_time(moment, alert.timezone, alert.updated_at)


def _trouble(alert: Alert) -> str:
    return say(
        "{pollutants} readings have been {faults} since {start}. Check the sensor; send no truck.",
        pollutants=_pollutants(alert.pollutants),
        faults=all_named(FAULTS, alert.faults),
        start=_time(alert, alert.starts_at),
    )


def _episode(alert: Alert, peak: Peak) -> list[str]:
    trigger, channel = alert.trigger or Trigger(rule="fixed", pollutant=peak.pollutant), CHANNELS[peak.pollutant]
    height = say(
        _PEAKS["rising" if peak.basis == "forecast" and peak.measured else peak.basis],
        pollutant=channel.label,
        value=_level(peak.value),
        measured=_level(peak.measured or 0),
        # The dynamic rule fires under the fixed threshold too, where naming that would only puzzle.
        threshold=say(" (threshold {value})", value=f"{peak.threshold:g}") if peak.value > peak.threshold else "",
        unit=channel.unit,
        time=_time(alert, peak.time),
    )
    onset = say(
        _ONSETS[alert.basis, trigger.rule],
        pollutant=CHANNELS[trigger.pollutant].label,
        start=_time(alert, alert.starts_at),
        rules=say(_RULES[tuple(sorted(alert.rules or [trigger.rule]))]),
        peak=height,
    )
    said = [onset]
    if others := [name for name in alert.pollutants if name not in (trigger.pollutant, peak.pollutant)]:
        said.append(say("The alert also covers {pollutants}.", pollutants=_pollutants(others)))
    if alert.local_share is not None:
        local = 10 * round(10 * alert.local_share)
        said.append(
            say("About {local}% of the dust is local, and {regional}% regional.", local=local, regional=100 - local)
        )
    return said


def _action(alert: Alert) -> list[str]:
    wanting = []
    if alert.no_truck in NO_TRUCK:
        wanting.append(say(NO_TRUCK[alert.no_truck]))
    elif alert.no_truck:
        wanting.append(say("No truck of the fleet is free for the next pass."))
    if alert.plan:
        return [*wanting, *_work(alert, alert.plan)]
    if wanting or not alert.holds:
        return wanting or [say("No further pass is planned.")]
    if SAFETY_HOLDS.isdisjoint(alert.holds):
        return [say("No pass is planned: {holds}.", holds=all_named(HOLDS, alert.holds))]
    return [say("Hold the truck: {holds}.", holds=all_named(HOLDS, alert.holds))]


def _work(alert: Alert, plan: Plan) -> list[str]:
    stage = "late" if alert.late and alert.truck else "tentative" if alert.tentative else "send"
    first = say(
        _ORDERS[f"{stage}.truck" if alert.truck else stage],
        truck=alert.truck,
        equipment=named(EQUIPMENT, plan.equipment),
        time=_time(alert, plan.passes[0]),
        litres=plan.water_litres,
        urgency=named(URGENCIES, alert.urgency),
    )
    later = [
        say("{time} ({truck})", time=_time(alert, time), truck=truck) if truck else _time(alert, time)
        for time, truck in zip_longest(plan.passes[1:], plan.trucks[1:])
    ]
    return [first, say("Later passes: {passes}.", passes=series(later))] if later else [first]


def _pollutants(names: Iterable[str]) -> str:
    return listed(CHANNELS[name].label for name in names)


def _level(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if value < 100 else f"{value:.0f}"
