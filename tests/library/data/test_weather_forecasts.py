import numpy as np
import pyarrow as pa

from dustcast_models.data.weather import NO_WEATHER, WEATHER_ROWS, WeatherForecasts

HOUR = 3600
NOON = 1_772_366_400


def table(rows):
    """Each row is a site, when it was issued and starts in hours after noon, its minutes and its temperature."""
    names = ("site", "issued_at", "time", "period_minutes", "temperature")
    exact = [(row[0], *(round((NOON + at * HOUR) * 1e6) for at in row[1:3]), *row[3:]) for row in rows]
    return pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in exact], WEATHER_ROWS)


def temperatures(forecasts, site, issued_by, hours):
    times = NOON + (np.array([hours]) * HOUR).astype(np.int64)
    found = forecasts.at([site], np.array([0]), np.array([NOON + int(issued_by * HOUR)]), times)["temperature"][0]
    return [None if np.isnan(value) else value for value in found.tolist()]


def test_the_newest_row_issued_by_then_counts_whatever_its_period():
    forecasts = WeatherForecasts.of(table([("a", 0, 0, 720, 1), ("a", 1, 3, None, 2), ("a", 2.0001, 0, 360, 3)]))
    assert temperatures(forecasts, "a", -1, [3]) == [None]
    assert temperatures(forecasts, "a", 2, [-0.1, 0, 3, 3.9, 4, 11.9, 12]) == [None, 1, 2, 2, 1, 1, None]
    assert temperatures(forecasts, "a", 3, [3, 6]) == [3, 1]


def test_a_site_reads_its_own_rows_then_its_feeds_then_those_for_all():
    rows = [("a", 0, 0, 60, 1), ("mast", 1, 0, 120, 2), (None, 2, 0, 180, 3)]
    forecasts = WeatherForecasts.of(table(rows), {"a": ["silent", "mast"]})
    assert temperatures(forecasts, "a", 2, [0, 1, 2]) == [1, 2, 3]
    assert temperatures(forecasts, "b", 2, [0, 1, 2]) == [3, 3, 3]
    assert temperatures(NO_WEATHER, "a", 2, [0]) == [None]


def test_look_ups_agree_with_a_plain_search():
    random = np.random.default_rng(0)
    rows = [
        (str(random.choice(["a", "b"])), random.integers(12), random.integers(48) / 2, random.choice([15, 60, 720]), n)
        for n in range(80)
    ]
    forecasts, hours = WeatherForecasts.of(table(rows)), np.arange(0, 38, 0.25)
    for issued_by in range(12):
        known = sorted(
            (row for row in rows if row[0] == "b" and row[1] <= issued_by), key=lambda row: (row[1], -row[3])
        )
        wanted = [next((row[4] for row in known[::-1] if 0 <= 60 * (at - row[2]) < row[3]), None) for at in hours]
        assert temperatures(forecasts, "b", issued_by, hours) == wanted
