import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from dustcast_models.errors import DustcastError

SPELLINGS = """2024-03-25T14:05:00Z | 2024-03-25T22:05:00+08:00 | 2024-03-25 19:35+0530 | 2024-03-25 14:05:00 UTC
| 2024-03-25 14:05 | 2024/3/25 14:05 | 25/03/2024 14:05 | 3/25/2024 2:05 PM | 03/25/2024 02:05:00 p.m. | 3/25/24 14:05
| 25.03.2024 14:05:00,000 | 25-Mar-2024 14:05 | 25-Mar-24 14:05 | March 25th, 2024 at 2:05pm | 14:05 25/03/2024
| Mon, 25 Mar 2024 14:05:00 GMT | Mon Mar 25 14:05:00 2024 | Mon Mar 25 2024 22:05:00 GMT+0800 (China Standard Time)
| 2024年3月25日 14时05分 | 2024年3月25日 下午2:05 | 2024. 3. 25. 오후 2:05:00 | 2024년 3월 25일 14시 5분
| 202403251405 | 20240325140500 | 20240325T140500Z | 20240325 1405 | 1711375500 | 1711375500000 | 1711375500.0
| 1711375500000000000 | 45376.586806 | 2024-03-25 15:05 CET | 2024-03-25 14:05 - 14:20 | ２０２４-03-25 14:05
| 25.03.2024 14.05 | 2024-03-25T15:05:00+01:00[Europe/Paris] | 2024-03-25T14:05:00.000000000Z"""


def column(*times):
    return "time,pm25\n" + "".join(f'"{time}",{number}\n' for number, time in enumerate(times))


@pytest.mark.parametrize("spelling", [text.strip() for text in SPELLINGS.split("|")])
def test_spellings(read, spelling):
    assert read(column(spelling)).times == ["2024-03-25T14:05"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date,Time", "2024-03-25,2:05 PM"),
        ("Date,Time", "20240325,1405"),
        ("Date,Time", "2024-03-25,140500"),
        ("Date,Time", "2024-03-25,0.586805556"),
        ("Date,Time", "2024-03-25,14:05-14:20"),
        ("Date,Time,AM/PM", "2024-03-25,02:05,PM"),
        ("timestamp_local,timestamp", "2024-03-25T09:05:00Z,2024-03-25T14:05:00Z"),
        ("Date,Hour,Minute", "2024-03-25,14,5"),
        ("Year,Month,Day,Time", "2024,Mar,25,14:05"),
        ("年,月,日,时,分", "2024,3,25,14,5"),
        ("Time (UTC+8)", "2024-03-25 22:05"),
        ("Received time,Time", "2024-03-25 18:00,2024-03-25 14:05"),
        ("Zeitpunkt", "25.03.2024 14:05"),
    ],
)
def test_time_columns(read, header, cells):
    assert read(f"{header},PM2.5\n{cells},1\n").times == ["2024-03-25T14:05"]


def test_twelve_oclock(read):
    assert read(column("2024-03-25 12:30 AM", "2024-03-25 12:30 PM")).times == ["2024-03-25T00:30", "2024-03-25T12:30"]


def test_times_follow_the_rules_of_http_ingest(read):
    times = "2026-02-28T24:00:00+08:00", "2026-02-28T24:30:00+08:00", 45, "2026-03-01T12:11:00Z", "2024-02-30 10:00", ""
    result = read(column(*times, "2026-03-01T12:10:00Z", "1.71138E+09"))
    assert result.times == ["2026-02-28T16:00", "2026-03-01T12:10"]
    for line in ("no readable time: 4 (first: row 3", "before 2000: 1", "is the time zone right?: 1"):
        assert line in result.report


def test_day_or_month_first_is_never_guessed(read):
    text = column("01/02/2024 10:00", "01/03/2024 10:00")
    with pytest.raises(DustcastError, match="--date-order dmy or mdy"):
        read(text)
    assert read(text, date_order="dmy").times == ["2024-02-01T10:00", "2024-03-01T10:00"]
    assert read(text, date_order="mdy").times == ["2024-01-02T10:00", "2024-01-03T10:00"]


def test_a_late_row_settles_the_order(read, small_chunks):
    assert (
        read(column(*(f"01/02/2024 10:{minute:02}" for minute in range(50)), "13/02/2024 10:00")).times[0]
        == "2024-02-01T10:00"
    )


def test_readings_through_midnight_settle_the_order(read):
    assert read(column("01/02/2024 23:00", "01/03/2024 00:00")).times == ["2024-01-02T23:00", "2024-01-03T00:00"]


def test_dates_in_two_orders_stop(read):
    with pytest.raises(DustcastError, match=r"more than one order \(row 4"):
        read(column("13/02/2024", "14/02/2024", "02/15/2024"))


def test_two_different_time_columns_stop(read):
    text = "Time,Timestamp,pm25\n2024-03-01 10:00,2024-03-01 12:00,1\n"
    with pytest.raises(DustcastError, match="--column 'time=Time'"):
        read(text)
    assert read(text, columns={"time": "timestamp"}).times == ["2024-03-01T12:00"]


def test_hours_1_to_24_end_their_periods(read, small_chunks):
    text = "Date,Hour,PM2.5\n" + "".join(f"2024-03-01,{hour},{hour}\n" for hour in range(1, 25))
    assert read(text).times == [f"2024-03-01T{hour:02}:00" for hour in range(24)]
    assert read(text, stamps="start").times[-1] == "2024-03-02T00:00"
    assert read(column("2024-03-01 10:15", "2024-03-01 10:30"), stamps="end").times[0] == "2024-03-01T10:00"


def test_24_00_saved_as_00_00_by_a_spreadsheet(read):
    rows = [f"{day}/03/2024,{hour % 24:02}:00,1" for day in (13, 14) for hour in range(1, 25)]
    times = read("\n".join(["Date,Time,PM2.5", *rows])).times
    assert times == [f"2024-03-{day}T{hour:02}:00" for day in (13, 14) for hour in range(24)]


def test_unsorted_rows_keep_their_times(read):
    times = [f"2024-03-{day}T{hour:02}:00" for day in (13, 14) for hour in range(24)]
    random.Random(0).shuffle(times)
    chance = ["2024-03-13T23:00", "2024-03-13T00:00", "2024-03-14T01:00"]
    times = chance + [time for time in times if time not in chance]
    assert read(column(*times)).times == times


def test_local_times_need_a_zone_from_the_option_or_the_site(read):
    text = "site,time,pm25\na,2024-03-01 10:00,1\nb,2024-03-01 10:00,2\n"
    with pytest.raises(DustcastError, match="--timezone"):
        read(text, timezone=None)
    settings = {"defaults": {"timezone": "Asia/Seoul"}, "sites": {"b": {"timezone": "Asia/Kolkata"}}}
    assert read(text, timezone=None, settings=settings).times == ["2024-03-01T01:00", "2024-03-01T04:30"]
    assert read(text, timezone="UTC", settings=settings).times == ["2024-03-01T10:00"] * 2


def test_standard_time_ignores_summer_time(read):
    assert read("Time (LST),pm25\n2024-07-01 10:00,1\n", timezone="America/New_York").times == ["2024-07-01T15:00"]


@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_rows_places_the_repeated_hour(read, small_chunks, seed):
    draw = random.Random(seed)
    zone, change = draw.choice([("Europe/London", (2024, 10, 27, 1)), ("America/Chicago", (2024, 11, 3, 7))])
    step = timedelta(minutes=draw.choice([15, 30, 60]))
    moments = [datetime(*change, tzinfo=UTC) + number * step for number in range(-8, 9)][:: (-1) ** seed]
    rows = [(site, moment) for moment in moments for site in "ab"]
    rows = sorted(rows, key=lambda row: row[0]) if seed % 3 else rows
    text = "site,time,pm25\n" + "".join(f"{site},{at.astimezone(ZoneInfo(zone)):%F %R},1\n" for site, at in rows)
    assert [(row["site"], row["time"]) for row in read(text, timezone=zone).rows] == rows


def test_times_that_a_clock_change_leaves_open_are_listed(read):
    text = column("2024-03-31 01:30", "2024-10-27 00:00", "2024-10-27 01:00", "2024-10-27 02:00")
    result = read(text, timezone="Europe/London")
    assert result.times == ["2024-10-26T23:00", "2024-10-27T02:00"]
    assert "--repeated-hour" in result.report
    assert "Europe/London skips" in result.report
    assert read(text, timezone="Europe/London", repeated_hour="second").times[1] == "2024-10-27T01:00"
