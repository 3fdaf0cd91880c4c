"""Numbers, times, durations and lists as text, in the language being spoken."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from babel.dates import format_skeleton
from babel.lists import format_list
from babel.numbers import get_decimal_symbol, get_group_symbol

from dustcast.core.clock import utc
from dustcast.core.words.languages import Language, locale_of, spoken
from dustcast.core.words.saying import say, say_count

Moment = datetime | float


def number(value: float | None, decimals: int | None = None) -> str:
    """By default with one decimal under ten, and none above."""
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.{int(abs(value) < 10) if decimals is None else decimals}f}".translate(_separators(spoken()))


def percent(share: float | None, decimals: int = 0) -> str:
    return "–" if share is None or not math.isfinite(share) else f"{number(100 * share, decimals)}%"


def duration(seconds: float) -> str:
    minutes = round(abs(seconds) / 60)
    if minutes >= 2 * 1440:
        return say_count("{count} day", "{count} days", minutes // 1440)
    if minutes < 60:
        return say("{minutes} min", minutes=minutes)
    if minutes < 180 and minutes % 60:
        return say("{hours} h {minutes} min", hours=minutes // 60, minutes=minutes % 60)
    return say("{hours} h", hours=round(minutes / 60))


def relative(moment: Moment, now: float) -> str:
    ahead = _as_datetime(moment).timestamp() - now
    if abs(ahead) < 60:
        return say("just now")
    if ahead > 0:
        return say("in {duration}", duration=duration(ahead))
    return say("{duration} ago", duration=duration(ahead))


def clock(moment: Moment, timezone: str, now: Moment) -> str:
    """The time of day, after the weekday if it is within three days of today, or else the date."""
    local, today = (_as_datetime(each).astimezone(ZoneInfo(timezone)) for each in (moment, now))
    days = abs((local.date() - today.date()).days)
    return f"{day(local, 'E' if days < 4 else 'MMMd')} {local:%H:%M}" if days else f"{local:%H:%M}"


def zone_name(moment: Moment, timezone: str) -> str:
    return f"{_as_datetime(moment).astimezone(ZoneInfo(timezone)):%Z}"


def day(when: date, parts: str = "yMMMd") -> str:
    """`parts` is a CLDR skeleton: "yMMMd" gives 2 Jan 2027, "MMMd" 2 Jan, "yMMMM" January 2027 and "E" Sat."""
    return _day(when.year, when.month, when.day, parts, spoken())


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    return format_list(list(items), locale=locale_of(spoken()))


def series(items: Iterable[str]) -> str:
    """As in "a, b, c"."""
    return say("{item}, {next_item}", item="", next_item="").join(items)


def sentences(parts: Iterable[str]) -> str:
    """Whole sentences as a paragraph. Empty ones are left out."""
    return say("{sentence} {next_sentence}", sentence="", next_sentence="").join(filter(None, parts))


def sentence(clause: str) -> str:
    """With a capital and a full stop, for a refusal that is shown on its own."""
    return say("{clause}.", clause=clause[:1].upper() + clause[1:].rstrip(".。"))


def _as_datetime(moment: Moment) -> datetime:
    return moment if isinstance(moment, datetime) else utc(float(moment))


@lru_cache(maxsize=1024)
def _day(year: int, month: int, day: int, parts: str, language: Language) -> str:
    return format_skeleton(parts, datetime(year, month, day), locale=locale_of(language))  # noqa: DTZ001


@cache
def _separators(language: Language) -> dict[int, str]:
    locale = locale_of(language)
    return {ord(","): get_group_symbol(locale), ord("."): get_decimal_symbol(locale)}
