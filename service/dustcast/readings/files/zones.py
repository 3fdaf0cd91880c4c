"""The time zone that a file states: in a column, a header or a title."""

import re
from collections.abc import Mapping
from functools import cache
from zoneinfo import available_timezones

import numpy as np

from dustcast.readings.files.time_text import HOUR, MINUTE, SECOND
from dustcast.readings.files.vocabulary import ZONE_FOLLOWS

OFFSET = r"(?i:utc|gmt) ?[+-]\d\d?(?::?\d\d|\.\d+)?"
_STATED = re.compile(rf"{ZONE_FOLLOWS}({OFFSET}|[+-]\d\d?:?\d\d|[a-z]+(?:/[\w+-]+)+|(?-i:[A-Z]{{3,4}})\b|utc|gmt)")
_zone_names = cache(available_timezones)


def zone_in(titles: str) -> str:
    """As it is written, or "" if they state none."""
    if match := _STATED.search(titles) or re.search(rf"\(({OFFSET})\)", titles):
        return match[match.lastindex or 0]
    return "+08:00" if "北京时" in titles else ""


def zone_name(text: str) -> str:
    """The text if it is the name of a region's zone, and otherwise ""."""
    return text.strip() if "/" in text and text.strip() in _zone_names() else ""


def offset_of(text: str, zones: Mapping[str, float]) -> float:
    """From an abbreviation, hours, hours and minutes, or seconds. NaN for anything else."""
    text = text[:40].strip().lower().replace("−", "-")
    match = re.fullmatch(
        r"(?:utc|gmt)? ?([+-]?)(?:(\d\d?):(\d\d)(?::00)?|(0\d|1[0-4])(00|30|45)|(\d+(?:\.\d+)?))", text
    )
    if not match:
        return zones.get(text, np.nan) * HOUR
    if match[6]:
        number = float(match[6])
        size = number * HOUR if number <= 14 else number * SECOND if number % 900 == 0 else np.nan
    else:
        size = int(match[2] or match[4]) * HOUR + int(match[3] or match[5]) * MINUTE
    return size * (-1 if match[1] == "-" else 1) if size <= 14 * HOUR else np.nan
