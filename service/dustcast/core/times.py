"""The spellings of a reading's time, and which times can be believed."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from dustcast.core.identity import BadValue
from dustcast_models.errors import DustcastError

EARLIEST = 946_684_800  # 2000-01-01
MAX_AHEAD_SECONDS = 600
_LATEST_BOUND = 7_258_118_400  # 2200-01-01

# As seconds this is the year 5138, and as milliseconds 1973, so no believable time is ambiguous.
_FIRST_MILLISECONDS = 1e11
_COMPACT = re.compile(r"(20\d{6})(\d{4}|\d{6})?")
# These would pass for epoch seconds, early in 1970.
_YEAR_OR_MONTH = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])?")
_EPOCH = re.compile(r"-?\d{1,20}(\.\d+)?")
_END_OF_DAY = re.compile(r"(?<=[T ])24(?=(:?00){1,2}(\.0+)?([Z+-]|$))")
_SPELLINGS = "use ISO 8601 with an offset, or epoch seconds or milliseconds"


def reading_time(value: object, zone: ZoneInfo | None, now: float) -> int:
    """In microseconds."""
    seconds = parse_time(value, zone)
    if EARLIEST <= seconds <= now + MAX_AHEAD_SECONDS:
        return round(seconds * 1e6)
    raise BadValue("too_old" if seconds < EARLIEST else "in_future", _why_not(seconds, now), seconds - now)


def _why_not(seconds: float, now: float) -> str:
    if seconds < EARLIEST:
        return "the time is before 2000; the device's clock has probably not been set"
    ahead = (seconds - now) / 3600
    if ahead > 15:
        return f"the time is {ahead / 24:.3g} days ahead, in the future; check the device's clock"
    if ahead > 0.4:
        likely = "a time-zone mistake is the likely cause, such as local time labelled as UTC"
        return f"the time is {round(ahead, 1):g} h ahead, in the future; {likely}"
    return f"the time is {ahead * 60:.0f} minutes ahead, in the future; at most 10 are allowed"


def parse_time(value: object, zone: ZoneInfo | None) -> float:
    """In epoch seconds. A time with no offset is read in `zone`."""
    if type(value) is str:
        return _from_text(value, zone)
    if (type(value) is int or type(value) is float) and abs(value) < 1e20:
        return value / 1000 if value >= _FIRST_MILLISECONDS else value
    raise BadValue("bad_time", f"this is not a time; {_SPELLINGS}")


def parse_bound(text: str, zone: ZoneInfo | None) -> float:
    """An end of a period that someone has asked for, in epoch seconds."""
    if _YEAR_OR_MONTH.fullmatch(text):
        raise BadValue("bad_time", f"write a whole date, such as {text[:4]}-{text[4:] or '01'}-01")
    seconds = parse_time(text, zone)
    if not 0 <= seconds <= _LATEST_BOUND:
        raise BadValue("bad_time", "the time must be between 1970 and 2200")
    return seconds


def parse_option(option: str, text: str, timezone: str) -> float:
    """Likewise for a command's option. A date, or a time with no offset, is read in `timezone`."""
    try:
        return parse_bound(text, ZoneInfo(timezone))
    except BadValue as refusal:
        raise DustcastError(f"{option} {text!r}: {refusal}") from None


def _from_text(text: str, zone: ZoneInfo | None) -> float:
    try:
        # Digits alone must not get here: Python would take the ninth for a separator.
        moment = datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        moment = None
    if moment is None:
        text = text.strip().upper()
        if compact := _COMPACT.fullmatch(text):
            text = f"{compact[1]}T{compact[2] or '0000'}"
        elif _EPOCH.fullmatch(text):
            return parse_time(float(text), zone)
        text, midnights = _END_OF_DAY.subn("00", text, count=1)
        try:
            moment = datetime.fromisoformat(text) + timedelta(days=midnights)
        except (ValueError, OverflowError):
            raise BadValue("bad_time", f"this is not a valid time; {_SPELLINGS}") from None
    return moment.timestamp() if moment.tzinfo else _in_zone(moment, zone)


def _in_zone(moment: datetime, zone: ZoneInfo | None) -> float:
    if zone is None:
        raise BadValue("bad_time", "the time has no UTC offset, and no timezone is configured for the site")
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first < second:
        raise BadValue("bad_time", f"the time is ambiguous: clocks in {zone} showed it twice; send its offset")
    if first > second:
        raise BadValue("bad_time", f"the time does not exist: clocks in {zone} skipped it; send its offset")
    return first
