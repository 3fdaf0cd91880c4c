"""Routine rounds: passes that a site is owed at set hours, whatever its air is like. The safety holds apply to them."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from dustcast.core.clock import CYCLE_SECONDS, utc
from dustcast.planning.alert import Hold
from dustcast.planning.benefit import choose_passes, least_value
from dustcast.planning.editor import AlertEditor
from dustcast.planning.holds import ProposedPass, choose_equipment, weather_holds
from dustcast.planning.lifecycle import aim, finish, release, withdraw
from dustcast.planning.news import announce_pass
from dustcast.planning.passes import Pass
from dustcast.planning.schedule import Timetable
from dustcast.planning.signals import Signal
from dustcast.settings.dispatch import WEEKDAYS, parse_hours
from dustcast.settings.site import SiteSettings

_AHEAD_SECONDS = 12 * 3600
# A round is owed, so it gives way only to a pass that is worth well over the least.
_WORTH = 2


def follow_rounds(editor: AlertEditor, signal: Signal) -> None:
    made = {own.round_at.timestamp(): own for own in editor.state.passes if own.round_at}
    if not made and not editor.rules.rounds:
        return
    owed = dict(_hours(editor.rules, editor.soonest, editor.now + _AHEAD_SECONDS))
    for start in owed.keys() - made.keys():
        made[start] = editor.add_pass("round", None, max(start, editor.soonest), round_at=utc(start))
    for start, own in sorted(made.items()):
        if not own.is_open:
            continue
        if own.tentative and start in owed:
            _fit(editor, signal, own, max(start, editor.soonest), owed[start])
        elif own.tentative and own.latest.timestamp() < editor.soonest:
            finish(editor, own, "missed", reason=own.holds[0] if own.holds else "no_truck")
            announce_pass(editor, own)
        elif own.tentative:
            withdraw(editor, own, "not_owed")
        elif own.time > editor.now and (holds := _holds_at(editor, signal, own, own.time)):
            release(editor, own, holds[0])
            own.holds = holds
            announce_pass(editor, own, recall=True)


def lend_rounds(editor: AlertEditor, signal: Signal) -> None:
    """Moves each round, within its hours, to where the episode wants a pass, which saves that trip."""
    rounds = [own for own in editor.state.open_passes if own.purpose == "round" and own.tentative and not own.holds]
    if not rounds:
        return
    booked = [time for time in editor.state.booked() if all(time != own.time for own in rounds)]
    wishes = choose_passes(signal, editor.rules, editor.soonest, booked)
    for own in rounds:
        earliest, latest = own.earliest.timestamp(), own.latest.timestamp()
        near = (wish for wish in wishes if earliest - 3600 <= wish.at <= latest + 60 * editor.rules.wet_minutes / 2)
        if wish := next(near, None):
            wishes.remove(wish)
            own.value = round(own.value + wish.value, 4)
            aim(editor, own, min(max(wish.at, earliest), latest), (earliest, latest))


def _fit(editor: AlertEditor, signal: Signal, own: Pass, start: float, end: float) -> None:
    """Puts the round in the first stretch of its hours that no hold touches, and if it can, apart from other passes."""
    times = [*range(int(start), int(end), CYCLE_SECONDS), end]
    holds = {time: _holds_at(editor, signal, own, time) for time in times}
    free = [time for time in times if not holds[time]]
    booked, rest = editor.state.booked(but=own), 60 * editor.rules.min_interval_minutes
    free = [time for time in free if all(abs(time - other) >= rest for other in booked)] or free
    own.value, own.holds = round(_WORTH * least_value(editor.rules), 4), () if free else holds[times[0]]
    if free:
        start, end = free[0], max(takewhile(free.__contains__, times[times.index(free[0]) :]))
        own.equipment = choose_equipment(ProposedPass(start, signal, editor.rules))
    else:
        own.truck = own.no_truck = None
    aim(editor, own, start, (start, end))


def _holds_at(editor: AlertEditor, signal: Signal, own: Pass, arrival: float) -> tuple[Hold, ...]:
    holds = weather_holds(ProposedPass(arrival, signal, editor.rules, own.holds))
    if editor.rules.maintenance:
        holds.append("maintenance")
    if Timetable(editor.rules).closure(arrival):
        holds.append("no_spray_hours")
    return tuple(holds)


def _hours(rules: SiteSettings, since: float, until: float) -> Iterator[tuple[float, float]]:
    """The start and the end of each round that could be made between those times."""
    zone = ZoneInfo(rules.timezone or "UTC")
    today = datetime.combine(datetime.fromtimestamp(since, zone), time(), zone)
    for midnight in (today + timedelta(days=days) for days in (-1, 0, 1)):
        for each in () if rules.retired else rules.rounds:
            first, length = parse_hours(each.hours)
            start, end = ((midnight + timedelta(seconds=offset)).timestamp() for offset in (first, first + length))
            if WEEKDAYS[midnight.weekday()] in each.days and end >= since and start < until:
                yield start, end
