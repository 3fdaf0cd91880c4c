"""The one parser of single times, and which times can be believed. `readings/files/time_text.py` reads columns."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from dustcast.core.clock import utc
from dustcast.core.identity import BadValue
from dustcast_models.errors import DustcastError

EARLIEST = 946_684_800  # 2000-01-01
# Many clocks start again from that day when they lose power, and run on from it until they are set.
_AFTER_A_RESET = EARLIEST + 31 * 86_400
MAX_AHEAD_SECONDS = 600
_LATEST_BOUND = 7_258_118_400  # 2200-01-01

# As seconds this is the year 5138, and as milliseconds 1973, so no believable time is ambiguous. The same
# holds from milliseconds to microseconds, and on to nanoseconds.
_FIRST_MILLISECONDS = 1e11
_COMPACT = re.compile(r"(20\d{6})((?:\d\d){1,3})?(?:\.0)?")
# These would pass for epoch seconds, early in 1970.
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])?")
_EPOCH = re.compile(r"-?\d{1,20}(\.\d+)?(E\+?\d\d?)?")
_END_OF_DAY = re.compile(r"(?<=[T ])24(?=(:?00){0,2}(\.0+)?([Z+-]|$))")
_SPELLINGS = "use ISO 8601 with an offset, or epoch seconds or milliseconds"


def reading_time(value: object, zone: ZoneInfo | None, now: float) -> int:
    """In microseconds."""
    latest = now + MAX_AHEAD_SECONDS
    # A believable epoch time is the commonest, and is never taken for the digits of a date.
    epoch = int(value) if type(value) is str and value.isdecimal() and len(value) < 14 else value
    if type(epoch) is int or type(epoch) is float:
        if _AFTER_A_RESET <= epoch <= latest:
            return epoch * 1_000_000 if type(epoch) is int else round(epoch * 1_000_000)
        if _AFTER_A_RESET * 1000 <= epoch <= latest * 1000:
            return round(epoch * 1000)
    seconds = parse_time(value, zone)
    if _AFTER_A_RESET <= seconds <= latest:
        return round(seconds * 1e6)
    raise BadValue("too_old" if seconds < _AFTER_A_RESET else "in_future", _why_not(seconds, now), seconds - now)


def _why_not(seconds: float, now: float) -> str:
    if seconds < _AFTER_A_RESET:
        when = "before 2000" if seconds < EARLIEST else "in January 2000"
        return f"the time is {when}; the device's clock has probably been reset, or not been set"
    ahead = (seconds - now) / 3600
    if ahead > 15:
        return f"the time is {ahead / 24:.3g} days ahead, in the future; check the device's clock"
    if ahead > 0.4:
        likely = "a time-zone mistake is the likely cause, such as local time labelled as UTC"
        return f"the time is {round(ahead, 1):g} h ahead, in the future; {likely}"
    return f"the time is {ahead * 60:.0f} minutes ahead, in the future; at most 10 are allowed"


def parse_time(value: object, zone: ZoneInfo | None) -> float:
    """In epoch seconds. A time with no offset is read in `zone`."""
    moment = _parse(value)
    if not isinstance(moment, datetime):
        return moment
    return moment.timestamp() if moment.tzinfo else _in_zone(moment, zone)


def parse_moment(value: object) -> datetime:
    """A time that someone has written in a setting, a form or a query. It is naive if they gave no offset."""
    if _YEAR_OR_MONTH.fullmatch(text := str(value)):
        raise BadValue("bad_time", f"write a whole date, such as {text[:4]}-{text[4:] or '01'}-01")
    moment = _parse(text)
    if not (1970 <= moment.year <= 2200 if isinstance(moment, datetime) else 0 <= moment <= _LATEST_BOUND):
        raise BadValue("bad_time", "the time must be between 1970 and 2200")
    return moment if isinstance(moment, datetime) else utc(moment)


def parse_bound(text: str, zone: ZoneInfo | None) -> float:
    """An end of a period that someone has asked for, in epoch seconds."""
    return bound_in(parse_moment(text), zone)


def bound_in(moment: datetime, zone: ZoneInfo | None) -> float:
    """A date is the first instant of its day, even where clocks skip midnight or show it twice."""
    if moment.tzinfo or (zone and moment.time() == time.min):
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    return _in_zone(moment, zone)


def parse_option(option: str, text: str, timezone: str) -> float:
    """Likewise for a command's option. A date, or a time with no offset, is read in `timezone`."""
    try:
        return parse_bound(text, ZoneInfo(timezone))
    except BadValue as refusal:
        raise DustcastError(f"{option} {text!r}: {refusal}") from None


def _parse(value: object) -> datetime | float:
    """An epoch time stays a number of seconds, since it may lie beyond any calendar."""
    if type(value) is str:
        # Digits alone must not get here: Python would take the ninth for a separator.
        if value[4:5] == "-":
            with suppress(ValueError):
                return datetime.fromisoformat(value)
    elif type(value) not in (int, float) or not abs(value) < 1e20:  # type: ignore[arg-type]
        raise BadValue("bad_time", f"this is not a time; {_SPELLINGS}")
    text = str(value).strip().upper()[:64]
    compact = _COMPACT.fullmatch(text)
    spelled, midnights = _END_OF_DAY.subn("00", f"{compact[1]}T{compact[2] or '00'}" if compact else text, count=1)
    if compact or not _EPOCH.fullmatch(text):
        try:
            return datetime.fromisoformat(spelled) + timedelta(days=midnights)
        except (ValueError, OverflowError):
            # Ten digits that spell no hour, such as 2000000000, are epoch seconds.
            if not (compact and len(text) == 10):
                raise BadValue("bad_time", f"this is not a valid time; {_SPELLINGS}") from None
    seconds = float(text)
    while seconds >= _FIRST_MILLISECONDS:
        seconds /= 1000
    return seconds


def _in_zone(moment: datetime, zone: ZoneInfo | None) -> float:
    if zone is None:
        raise BadValue("bad_time", "the time has no UTC offset, and no timezone is configured for the site")
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first < second:
        raise BadValue("bad_time", f"the time is ambiguous: clocks in {zone} showed it twice; send its offset")
    if first > second:
        raise BadValue("bad_time", f"the time does not exist: clocks in {zone} skipped it; send its offset")
    return first
