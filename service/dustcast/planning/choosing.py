"""Chooses an episode's passes afresh in each cycle, by their benefit, around those that are already certain."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from dustcast.planning.alert import Hold
from dustcast.planning.benefit import Wish, choose_passes
from dustcast.planning.editor import AlertEditor
from dustcast.planning.holds import ProposedPass, choose_equipment, weather_holds
from dustcast.planning.lifecycle import aim, cancel, withdraw
from dustcast.planning.rounds import lend_rounds
from dustcast.planning.schedule import Timetable, round_up
from dustcast.planning.signals import Signal
from dustcast.planning.state import TrackedAlert

# A road that a driver found blocked or unsafe is not tried again at once.
_RETRY_SECONDS = 3600


def choose_for_episode(editor: AlertEditor, tracked: TrackedAlert, signal: Signal) -> None:
    _Chooser(editor, tracked, signal).run()


class _Chooser:
    def __init__(self, editor: AlertEditor, tracked: TrackedAlert, signal: Signal) -> None:
        self.editor, self.tracked, self.signal, self.rules = editor, tracked, signal, editor.rules
        self.timetable = Timetable(editor.rules, fleet=editor.fleet)
        trusted = any(map(signal.trusts, [name for _, name in signal.crossed] or tracked.alert.pollutants))
        self.site_holds: list[Hold] = [] if trusted else ["sensor_fault"]
        if editor.rules.maintenance:
            self.site_holds.append("maintenance")
        refused = (own for own in editor.state.passes if own.state == "missed" and own.reason in ("blocked", "unsafe"))
        retries = (round_up(own.history[-1].at.timestamp() + _RETRY_SECONDS) for own in refused)
        self.soonest = max([editor.soonest, *retries])

    def run(self) -> None:
        editor, alert = self.editor, self.tracked.alert
        for own in editor.state.passes_of(alert):
            ahead = not own.is_choice and (own.tentative or own.time > editor.now)
            if ahead and (holds := self.holds_at(max(own.time, editor.now), alert.overridden)):
                cancel(editor, own, holds[0])
        passes = editor.state.passes_of(alert)
        # An override serves one pass, and no later one.
        wishes, holds = self.choose(alert.overridden if all(own.is_choice for own in passes) else ())
        self.tracked.holds = tuple(holds)
        booked, before = editor.state.booked(), list[float]()
        for own, wish in zip_longest([own for own in passes if own.is_choice], wishes):
            if wish is None:
                withdraw(editor, own, holds[0] if holds else "little_benefit")
                continue
            chosen = own or editor.add_pass("episode", alert, wish.at)
            chosen.value, chosen.urgency = round(wish.value, 4), alert.urgency
            chosen.equipment, chosen.litres = choose_equipment(self.proposed(wish.at)), self.rules.water_litres
            aim(editor, chosen, wish.at, self.window(wish.at, booked, before))
            before.append(chosen.latest.timestamp())

    def choose(self, overridden: Collection[Hold]) -> tuple[list[Wish], list[Hold]]:
        """The passes that are worth making, or else why there are none."""
        editor, signal, timetable = self.editor, self.signal, self.timetable
        self.tracked.wanted = max(self.soonest, signal.onset.time if signal.onset else 0)
        if any(hold not in overridden for hold in self.site_holds):
            return [], self.holds_at(self.tracked.wanted, overridden)
        lend_rounds(editor, signal)
        booked = editor.state.booked()
        wishes = choose_passes(signal, self.rules, self.soonest, booked)
        if not wishes:
            return [], self.why_none(booked, overridden)
        self.tracked.wanted = wishes[0].at
        holds = self.holds_at(wishes[0].at, overridden)
        if not holds and (closed := next(filter(None, (timetable.closed(wish.at) for wish in wishes)), None)):
            wishes = choose_passes(signal, self.rules, self.soonest, booked, lambda time: not timetable.closed(time))
            holds = self.holds_at(wishes[0].at, overridden) if wishes else [closed]
        return ([], holds) if holds else ([wishes[0], *(wish for wish in wishes[1:] if not self.holds_at(wish.at))], [])

    def why_none(self, booked: Sequence[float], overridden: Collection[Hold]) -> list[Hold]:
        arrival, wet = self.tracked.wanted, 60 * self.rules.wet_minutes
        if not self.signal.onset:
            return ["easing"]
        limits = self.timetable.free_from([time for time in booked if time <= arrival])
        if limits.get("daily_limit", 0) > arrival:
            return ["daily_limit"]
        rounds = (own.time for own in self.editor.state.open_passes if own.purpose == "round" and not own.is_waiting)
        if any(abs(arrival - time) < wet for time in rounds):
            return ["routine_round"]
        if any(0 <= arrival - time < wet for time in booked):
            return ["road_wet"]
        if limits.get("min_interval", 0) > arrival:
            return ["min_interval"]
        return self.holds_at(arrival, overridden) or [self.timetable.closed(arrival) or "little_benefit"]

    def holds_at(self, arrival: float, overridden: Collection[Hold] = ()) -> list[Hold]:
        return [hold for hold in (*weather_holds(self.proposed(arrival)), *self.site_holds) if hold not in overridden]

    def proposed(self, arrival: float) -> ProposedPass:
        return ProposedPass(arrival, self.signal, self.rules, self.tracked.holds)

    def window(self, time: float, booked: Sequence[float], before: Sequence[float]) -> tuple[float, float]:
        """However a route shifts the pass, it keeps the site's limits and holds. `before` are earlier windows' ends."""
        earliest, latest = self.timetable.window(time, [other for other in booked if other <= time])
        rest = 60 * self.rules.min_interval_minutes
        latest = max(time, min([latest, *(other - rest for other in booked if other > time)]))
        if self.editor.fleet and self.rules.weather_holds:
            overridden = self.tracked.alert.overridden
            while latest > time and self.holds_at(latest, overridden):
                latest = max(time, latest - 900)
            earliest = time if self.holds_at(max(earliest, self.editor.now), overridden) else earliest
        return min(max([earliest, *(end + rest for end in before)]), latest), latest
