"""One table of spellings, for every place that reads a time."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from dustcast.core.times import parse_option, reading_time
from dustcast.readings.files.time_text import parse_times
from dustcast.settings.devices import Exclusion

ZONE = "Asia/Shanghai"
EIGHT = datetime(2026, 3, 1, 8, tzinfo=ZoneInfo(ZONE)).timestamp()
MIDNIGHT = EIGHT - 8 * 3600
SPELLINGS = {
    **dict.fromkeys(("2026-03-01T08:00:00+08:00", "2026-03-01T00:00:00Z", "2026-03-01t00:00z"), EIGHT),
    **dict.fromkeys(("2026-03-01 08:00", "2026-03-01T08", "2026-03-01T08:00:00+0800", " 2026-03-01 08:00 "), EIGHT),
    **dict.fromkeys(("2026030108", "202603010800", "20260301080000", "20260301T0800", "20260301T000000Z"), EIGHT),
    **dict.fromkeys(("1772323200", "1772323200.0", "1772323200000", "1772323200000000"), EIGHT),
    **dict.fromkeys(("1772323200000000000", "1.7723232e+09"), EIGHT),
    **dict.fromkeys(("2026-03-01", "20260301", "2026-02-28T24:00:00", "2026022824", "202602282400"), MIDNIGHT),
    "2026-03-01T08:00:00.25": EIGHT + 0.25,
}


def in_a_column(text):
    parts = parse_times(pa.array([text]), {"z": 0})
    offset = np.nan_to_num(parts.offset[0], nan=8 * 3600e6)
    return (parts.days[0, 0] + np.nan_to_num(parts.clock[0]) - offset) / 1e6


@pytest.mark.parametrize(("text", "seconds"), SPELLINGS.items())
def test_a_spelling_means_the_same_everywhere(text, seconds):
    assert in_a_column(text) == seconds
    assert parse_option("--from", text, ZONE) == seconds
    for value in (text, int(text)) if text.isdigit() else (text,):
        assert reading_time(value, ZoneInfo(ZONE), EIGHT) == seconds * 1e6
        assert Exclusion.model_validate({"from": value}).span(ZONE)[0] == seconds


def test_ten_digits_that_spell_no_hour_are_an_epoch():
    assert parse_option("--to", "2000000000", ZONE) == 2e9


def test_a_believable_epoch_is_never_taken_for_a_date():
    assert reading_time(2026030108, ZoneInfo(ZONE), now=2026030110) == 2026030108e6
