"""Spellings of dates and times. Each different date and each different clock time is parsed once."""

import calendar
import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.readings.files.numbers import doubles
from dustcast.readings.files.options import DateOrder
from dustcast.readings.files.sheet import as_text
from dustcast.readings.files.vocabulary import MONTHS
from dustcast_models.data.arrays import Doubles

SECOND, MINUTE, HOUR, DAY = 10**6, 60 * 10**6, 3600 * 10**6, 86_400 * 10**6
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_HALVES = "上午|下午|오전|오후"
_CLOCK = (
    rf"(?:(?:{_HALVES}) ?)?\d{{1,2}}"
    r"(?::\d\d?(?::\d\d?(?:[.,]\d+)?)?| ?[时時点시](?: ?\d\d? ?[分분](?: ?\d\d? ?[秒초])?)?| ?[ap]\.?m\.?)"
    r"(?: ?[ap]\.?m\b\.?)?(?: ?[a-z]{1,4}\b)?(?: ?[+-]\d\d?(?::?\d\d)?)?"
)
_CLOCK_PARTS = re.compile(
    rf"({_HALVES})? ?(\d+)(?:[:时時点시 ]+(\d+))?(?:[:分분 ]+(\d+(?:[.,]\d+)?))?[ 时時点시分분秒초]*"
    r"(?:([ap])\.?m\b\.?)? ?([a-z]*) ?(?:([+-])(\d\d?):?(\d\d)?)?"
)
# Rarer spellings, as commoner ones.
_REWRITES = (
    (r"^(20\d{6})[t _]?(\d\d)(\d\d)(\d\d)(\D.*)?$", r"\1 \2:\3:\4\5"),
    (r"^(20\d{6})[t _]?(\d\d)(\d\d)(\D.*)?$", r"\1 \2:\3\4"),
    (r"^(20\d{6})[t _]?(\d\d)$", r"\1 \2:00"),
    (r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ t:-](\d\d?)$", r"\1 \2:00"),
    (r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ t_](\d\d?)[.h-](\d\d)(?:[.-](\d\d))?$", r"\1 \2:\3:\4"),
    (r"^(\d\d?)h(\d\d)(?:\.(\d\d))?$", r"\1:\2:\3"),
    (r"^(\d\d?) ?[-~] ?\d\d?[时時시]?$", r"\1:00"),
    (r"^(\d\d)([a-z]{3})(\d{4}):", r"\1 \2 \3 "),
    (r":$|^=?\"|\"$|^'|\[.*\]$| \(.*\)$", ""),
    (r"(\d:\d\d)(?: - | ?[~–] ?| to )\d\d?:\d\d(?::\d\d)?$|^(\d\d?:\d\d)-\d\d?:\d\d$", r"\1\2"),
)
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS = (36_526, 62_000)


class Parts(NamedTuple):
    """Times in microseconds, NaN where absent. `days` has a row for each of ORDERS, or one for all of them.

    `clock` is infinite where it is unreadable, and `offset` is NaN for a local time.
    """

    days: Doubles
    clock: Doubles
    offset: Doubles

    def take(self, rows: np.ndarray) -> "Parts":
        return Parts(self.days[:, rows], self.clock[rows], self.offset[rows])


def parse_times(cells: pa.Array, zones: Mapping[str, float]) -> Parts:
    """`zones` gives the hours ahead of UTC of each abbreviation that may follow a time."""
    if pa.types.is_timestamp(cells.type):
        moments = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
        return _whole(doubles(moments.cast(pa.float64(), safe=False)), 0 if cells.type.tz else np.nan)
    coded = as_text(cells).dictionary_encode()
    return _parse(coded.dictionary, zones).take(coded.indices.to_numpy())


def _parse(texts: pa.Array, zones: Mapping[str, float]) -> Parts:
    for zone in ("UTC", None):
        try:
            # A failing cast is slow, so a few values go first.
            texts[:8].cast(pa.timestamp("ns", zone))
            parts = parse_times(texts.cast(pa.timestamp("ns", zone)), zones)
        except pa.ArrowInvalid:
            continue
        return parts._replace(clock=np.where(doubles(pc.utf8_length(texts)) > 10, parts.clock, np.nan))
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")))
    texts, instants = _numbers(pc.replace_substring_regex(texts, r"\s\s+", " "))
    counted = ~np.isnan(instants.clock)
    if counted.all():
        return instants
    texts = pc.if_else(counted, "", texts)
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    found = pc.extract_regex(texts, f"(?s)^(?P<before>.*?)(?P<clock>{_CLOCK}|$)(?P<after>.*)$")
    dates = pc.binary_join_element_wise(found.field("before"), found.field("after"), " ").dictionary_encode()
    clocks = found.field("clock").dictionary_encode()
    days = np.array([_days(text) for text in dates.dictionary.to_pylist()]).reshape(-1, 3)[dates.indices.to_numpy()].T
    known = tuple(zones.items())
    times = np.array([_clock(text, known) for text in clocks.dictionary.to_pylist()]).reshape(-1, 2)
    spelled = Parts(days, *times[clocks.indices.to_numpy()].T)
    return Parts(*(np.where(counted, number, text) for number, text in zip(instants, spelled, strict=True)))


def _numbers(texts: pa.Array) -> tuple[pa.Array, Parts]:
    """Reads epoch times and a spreadsheet's day numbers, and leaves digits such as 202001312300 as text."""
    texts = pc.replace_substring_regex(texts, r"^(\d{5}),(\d+)$", r"\1.\2")
    # A spreadsheet's 1.61158e+09 has lost its last digits, so it is not taken.
    numeric = pc.match_substring_regex(texts, r"^(\d{1,19}(\.\d*)?|\d\.\d{6,}e\+?\d\d?)$")
    values = doubles(pc.if_else(numeric, texts, None).cast(pa.float64()))
    digits = np.floor(np.log10(np.maximum(values, 1))) + 1
    spelled = np.isin(digits, (8, 10, 12, 14)) & (values // 10 ** (digits - 2) == 20)
    texts = pc.if_else(spelled, pa.array(np.where(spelled, values, 0).astype(np.int64)).cast(pa.string()), texts)
    values = np.where(spelled, np.nan, values)
    present = values[~np.isnan(values)]
    if len(present) and _EXCEL_DAYS[0] <= present.min() and present.max() < _EXCEL_DAYS[1]:
        return texts, _whole(np.round((values - _EXCEL_EPOCH) * DAY, -6), np.nan)
    scale = np.select([values < 1e11, values < 1e14, values < 1e17], [1e6, 1e3, 1], 1e-3)
    return texts, _whole(np.round(values * scale), 0)


def _whole(moments: Doubles, offset: float) -> Parts:
    days = np.floor(moments / DAY) * DAY
    return Parts(days[np.newaxis], moments - days, np.full(len(moments), offset, dtype=np.float64))


@lru_cache(maxsize=65_536)
def _days(text: str) -> tuple[float, ...]:
    """The day that the text names when read in each of ORDERS."""
    text = re.sub(r"(?<=\d)(st|nd|rd|th|t)\b|\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(at|of)\b|星期.|\(.\)", " ", text)
    fields = re.findall(r"\d+|[a-z]+", re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1 \2 \3", text))
    if len(fields) != 3 or len(text) > 60:
        return (np.nan,) * 3
    if (len(fields[0]) == 4 and fields[0].isdigit()) or "年" in text or "년" in text:
        return (day_of(*fields),) * 3
    first, second, third = fields
    if first.isalpha():
        return (day_of(third, first, second),) * 3
    if second.isalpha():
        return (day_of(third, second, first),) * 3
    return day_of(third, second, first), day_of(third, first, second), day_of(first, second, third)


def day_of(year: str, month: str, day: str) -> float:
    try:
        number = month_number(month)
        if len(year) not in (2, 4):
            return np.nan
        return calendar.timegm(date(int(year) + (2000 if len(year) == 2 else 0), number, int(day)).timetuple()) * 1e6
    except (ValueError, OverflowError):
        return np.nan


def month_number(text: str) -> int:
    named = [number for number, name in enumerate(MONTHS.split(), 1) if len(text) > 2 and name.startswith(text)]
    return named[0] if named else int(text)


@lru_cache(maxsize=131_072)
def _clock(text: str, zones: tuple[tuple[str, float], ...]) -> tuple[float, float]:
    """The time of day and the offset from UTC."""
    if not text:
        return np.nan, np.nan
    match = _CLOCK_PARTS.fullmatch(text)
    if not match:
        return np.inf, np.nan
    before, hours, minutes, seconds, after, zone, sign, ahead, ahead_minutes = match.groups()
    hour, minute, second = int(hours), int(minutes or 0), float((seconds or "0").replace(",", "."))
    if half := before or after:
        afternoon = half in ("p", "下午", "오후")
        hour = hour % 12 + 12 * afternoon if hour <= 12 or (afternoon and hour < 24) else 99
    clock = hour * HOUR + minute * MINUTE + round(second * SECOND)
    offset = dict(zones).get(zone, np.nan) * HOUR
    if sign:
        offset = int(f"{sign}1") * (int(ahead) * HOUR + int(ahead_minutes or 0) * MINUTE)
    if minute > 59 or second >= 61 or clock > DAY or abs(offset) > 14 * HOUR or (zone and np.isnan(offset)):
        return np.inf, np.nan
    return clock, offset
