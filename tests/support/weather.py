"""Weather forecast rows."""

from dustcast.forecasting.weather.rows import posted_rows
from dustcast.settings.load import Settings

HOUR = 3600


def hourly(start, issued_at, site=None, **series):
    """Rows as the API takes them, an hour apart, from a list of values for each field."""
    common = {"issued_at": issued_at} | ({"site": site} if site else {})
    return [
        common | {"time": start + number * HOUR} | dict(zip(series, map(float, values), strict=True))
        for number, values in enumerate(zip(*series.values(), strict=True))
    ]


def table_of(rows):
    table, faults = posted_rows(rows, Settings(), None, 4e9)
    assert not faults.distinct
    return table
