"""Alerts in plain words, in English or Chinese and in the site's time zone. The text is not escaped for any markup."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from dustcast.planning.alert import Alert, Event, Peak, Plan, Trigger
from dustcast.planning.phrases import PHRASES
from dustcast.settings.dispatch import Language
from dustcast_models.data.channels import CHANNELS


def describe(alert: Alert, language: Language | None = None) -> str:
    """What is happening and what to do. The language is the site's unless one is given."""
    return _Writer(alert, language or alert.language).message()


def describe_event(event: Event, language: Language | None = None) -> str:
    """The alert's message, led by why it is being sent if that is a reminder or an escalation."""
    language = language or event.data.language
    return PHRASES[language].get(event.type, "") + describe(event.data, language)


def describe_hold(hold: str, language: Language = "en") -> str:
    return PHRASES[language][f"hold.{hold}"]


def _level(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if value < 100 else f"{value:.0f}"


class _Writer:
    def __init__(self, alert: Alert, language: Language) -> None:
        self.alert = alert
        self.words = PHRASES[language]
        self.zone = ZoneInfo(alert.timezone)

    def message(self) -> str:
        alert = self.alert
        if alert.state == "resolved":
            sentences = [self.words[f"{self.topic()}.{alert.reason}"]]
        elif alert.kind == "maintenance":
            sentences = [self.trouble()]
        elif alert.peak:
            trigger = alert.trigger or Trigger(rule="fixed", pollutant=alert.peak.pollutant)
            sentences = [self.episode(trigger, alert.peak), self.action()]
        else:
            sentences = [self.say("manual", reason=alert.history[0].note if alert.history else ""), self.action()]
        if alert.dropped:
            sentences.append(self.words["dropped"])
        if alert.recall:
            sentences.append(self.words["recall"])
        return self.say("site", site=alert.site) + self.words["space"].join(sentences)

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

    def action(self) -> str:
        if self.alert.holds:
            return self.say("hold", holds=self.listed([self.words[f"hold.{hold}"] for hold in self.alert.holds]))
        return self.work(self.alert.plan) if self.alert.plan else self.words["done"]

    def work(self, plan: Plan) -> str:
        return self.say(
            "send.one" if len(plan.passes) == 1 else "send.many",
            equipment=self.words[plan.equipment],
            time=self.time(plan.passes[0]),
            passes=len(plan.passes),
            hours=f"{plan.spacing_minutes / 60:.3g}",
            litres=plan.water_litres,
            urgency=self.words[self.alert.urgency],
        )

    def pollutants(self, names: Iterable[str]) -> str:
        return self.listed([CHANNELS[name].label for name in names])

    def time(self, moment: datetime) -> str:
        local = moment.astimezone(self.zone)
        clock = f"{local.hour:02}:{local.minute:02}"
        if self.alert.timezone == "UTC":
            clock += " UTC"
        if local.date() == self.alert.updated_at.astimezone(self.zone).date():
            return clock
        return self.say("date", clock=clock, day=local.day, month=self.words["months"].split()[local.month - 1])

    def listed(self, items: list[str]) -> str:
        return self.words["and"].join(items)

    def say(self, phrase: str, **values: object) -> str:
        return self.words[phrase].format_map(values)
