"""Alerts in plain words, in English or Chinese and in the site's time zone. The text is not escaped for any markup."""

from collections.abc import Iterable
from datetime import datetime
from itertools import zip_longest
from zoneinfo import ZoneInfo

from dustcast.planning.alert import SAFETY_HOLDS, Alert, Event, Peak, Plan, Trigger
from dustcast.planning.passes import PassEvent
from dustcast.planning.phrases import PHRASES
from dustcast.settings.dispatch import Language
from dustcast_models.data.channels import CHANNELS


def describe(alert: Alert, language: Language | None = None) -> str:
    """What is happening and what to do. The language is the site's unless one is given."""
    return _AlertWriter(alert, language or alert.language).message()


def describe_event(event: Event, language: Language | None = None) -> str:
    """The alert's message, led by why it is being sent if that is a reminder or an escalation."""
    language = language or event.data.language
    return PHRASES[language].get(event.type, "") + describe(event.data, language)


def describe_round(event: PassEvent, language: Language | None = None) -> str:
    """What has become of a routine round."""
    own, writer = event.data, _Writer(language or event.language, event.timezone, event.timestamp)
    if not own.is_open:
        phrase = f"round.{own.state}"
    else:
        phrase = "round.held" if own.holds else "round.no_truck" if own.no_truck else "round.moved"
    sentence = writer.say(
        phrase, time=writer.time(own.planned_at), truck=own.truck or own.assigned_to, holds=writer.holds(own.holds)
    )
    return writer.say("site", site=event.site_name or own.site) + sentence


def describe_hold(hold: str, language: Language = "en") -> str:
    return PHRASES[language][f"hold.{hold}"]


def _level(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if value < 100 else f"{value:.0f}"


class _Writer:
    def __init__(self, language: Language, timezone: str, now: datetime) -> None:
        self.words, self.zone, self.now = PHRASES[language], ZoneInfo(timezone), now

    def time(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        clock = f"{local.hour:02}:{local.minute:02}"
        if self.zone.key == "UTC":
            clock += " UTC"
        if local.date() == self.now.astimezone(self.zone).date():
            return clock
        return self.say("date", clock=clock, day=local.day, month=self.words["months"].split()[local.month - 1])

    def holds(self, holds: Iterable[str]) -> str:
        return self.listed([self.words[f"hold.{hold}"] for hold in holds])

    def listed(self, items: list[str]) -> str:
        return self.words["and"].join(items)

    def say(self, phrase: str, **values: object) -> str:
        return self.words[phrase].format_map(values)


class _AlertWriter(_Writer):
    def __init__(self, alert: Alert, language: Language) -> None:
        super().__init__(language, alert.timezone, alert.updated_at)
        self.alert = alert

    def message(self) -> str:
        alert = self.alert
        if alert.state == "resolved":
            sentences = [self.words[f"{self.topic()}.{alert.reason}"]]
        elif alert.kind == "maintenance":
            sentences = [self.trouble()]
        elif alert.peak:
            trigger = alert.trigger or Trigger(rule="fixed", pollutant=alert.peak.pollutant)
            sentences = [self.episode(trigger, alert.peak), *self.source(), *self.action()]
        else:
            sentences = [self.say("manual", reason=alert.history[0].note if alert.history else ""), *self.action()]
        if alert.recall:
            sentences.append(self.words["recall.one" if alert.plan else "recall"])
        return self.say("site", site=alert.site_name or alert.site) + self.words["space"].join(sentences)

    def topic(self) -> str:
        return "manual" if self.alert.manual else self.alert.kind

    def trouble(self) -> str:
        alert = self.alert
        faults = self.listed([self.words.get(f"fault.{fault}", fault) for fault in alert.faults])
        return self.say(
            "trouble", pollutants=self.pollutants(alert.pollutants), faults=faults, start=self.time(alert.starts_at)
        )

    def episode(self, trigger: Trigger, peak: Peak) -> str:
        alert, channel = self.alert, CHANNELS[peak.pollutant]
        cause = self.say(
            f"{alert.basis}.{trigger.rule}",
            pollutants=CHANNELS[trigger.pollutant].label,
            start=self.time(alert.starts_at),
            rules=self.words["rules." + "+".join(sorted(alert.rules or [trigger.rule], reverse=True))],
        )
        height = self.say(
            "peak.rising" if peak.basis == "forecast" and peak.measured else f"peak.{peak.basis}",
            pollutant=channel.label,
            value=_level(peak.value),
            measured=_level(peak.measured or 0),
            # The dynamic rule fires under the fixed threshold too, where naming that would only puzzle.
            threshold=self.say("threshold", value=f"{peak.threshold:g}") if peak.value > peak.threshold else "",
            unit=channel.unit,
            time=self.time(peak.time),
        )
        others = [name for name in alert.pollutants if name not in (trigger.pollutant, peak.pollutant)]
        return cause + height + (self.say("also", pollutants=self.pollutants(others)) if others else "")

    def source(self) -> list[str]:
        if self.alert.local_share is None:
            return []
        local = 10 * round(10 * self.alert.local_share)
        return [self.say("share", local=local, regional=100 - local)]

    def action(self) -> list[str]:
        alert = self.alert
        wanting = [self.words.get(f"no_truck.{alert.no_truck}", self.words["no_truck"])] if alert.no_truck else []
        if alert.plan:
            return [*wanting, *self.work(alert.plan)]
        if wanting or not alert.holds:
            return wanting or [self.words["done"]]
        return [self.say("no_pass" if SAFETY_HOLDS.isdisjoint(alert.holds) else "hold", holds=self.holds(alert.holds))]

    def work(self, plan: Plan) -> list[str]:
        alert = self.alert
        stage = "late" if alert.late and alert.truck else "tentative" if alert.tentative else "send"
        first = self.say(
            f"{stage}.truck" if alert.truck else stage,
            truck=alert.truck,
            equipment=self.words[plan.equipment],
            time=self.time(plan.passes[0]),
            litres=plan.water_litres,
            urgency=self.words[alert.urgency],
        )
        later = [
            self.say("later.truck", time=self.time(time), truck=truck) if truck else self.time(time)
            for time, truck in zip_longest(plan.passes[1:], plan.trucks[1:])
        ]
        return [first, self.say("later", passes=self.words["comma"].join(later))] if later else [first]

    def pollutants(self, names: Iterable[str]) -> str:
        return self.listed([CHANNELS[name].label for name in names])
