import pytest

from dustcast.core.units import conversion, units_of
from dustcast_models.data.channels import CHANNELS
from dustcast_models.errors import DustcastError


def table(header, *rows, separator=","):
    lines = [f"2024-03-01T10:{minute:02}:00Z{separator}{row}" for minute, row in enumerate(rows)]
    return "\n".join([f"time{separator}{header}", *lines]) + "\n"


@pytest.mark.parametrize(
    ("channel", "unit", "value", "expected"),
    [
        ("no2", "ppb", 100, 188.2),
        ("o3", "PPM", 0.1, 196.3),
        ("so2", "ppb", 100, 262.0),
        ("co", "ppm", 1, 1.1456),
        ("co", "㎍/㎥", 500, 0.5),
        ("o3", "mg/m^3", 0.06, 60),
        ("temperature", "℉", 212, 100),
        ("temperature", "K", 300, 26.85),
        ("pressure", "inHg", 29.92, 101.32),
        ("pressure", "Pa", 101_325, 101.325),
        ("wind_speed", "km/h", 36, 10),
        ("speed", "mph", 60, 96.56),
        ("rainfall", "mm/h", 6, 0.1),
    ],
)
def test_conversions(channel, unit, value, expected):
    scale, offset = conversion(channel, unit)
    assert value * scale + offset == pytest.approx(expected, rel=3e-4)


def test_every_channel_takes_its_own_unit_and_the_units_it_lists():
    for name, channel in CHANNELS.items():
        assert conversion(name, channel.unit) == (1, 0)
        assert all(conversion(name, unit) == known for unit, known in units_of(name).items())


def test_a_bad_value_costs_only_itself(read):
    result = read(table("pm25,pm10", "20,1", "-999,2", "-1.2,3", "true,4", "1e999,5", "N/A,6", "<5,7", "#DIV/0!,8"))
    assert result["pm25"] == [20, None, -1.2, None, None, None, None, None]
    assert result["pm10"] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert "pm25 values that are not numbers: 4 (first: row 5, 'true')" in result.report
    assert "pm25 values outside -10 to 100,000 µg/m³: 1 (first: row 3, '-999')" in result.report


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12,5", "1.234", "1,234", "1.234,5"], [12.5, 1234, 1.234, 1234.5]),
        (["12.5", "1.234", "1,234", "1,234.5"], [12.5, 1.234, 1234, 1234.5]),
        (["1 234,5", "1'234.5", " 7 ", "１２", "−1.5", "1e2", "0,125"], [1234.5, 1234.5, 7, 12, -1.5, 100, 0.125]),
        (["12 µg/m³", "0.5 mg/m3"], [12, 500]),
    ],
)
def test_number_spellings(read, cells, expected):
    assert read(table("pm10", *cells, separator=";"))["pm10"] == expected


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_mark_that_could_be_either_stops(read, cell, point, comma):
    text = table("volume", cell, "7", separator=";")
    with pytest.raises(DustcastError, match="--decimal"):
        read(text)
    assert (read(text, decimal="point")["volume"][0], read(text, decimal="comma")["volume"][0]) == (point, comma)


def test_a_publishers_code_for_no_value_is_not_a_reading(read):
    assert read(table("PM2.5", 9999, 99_999, 999.9))["pm25"] == [999.9]


def test_running_totals_may_pass_the_limit_of_a_count(read):
    text = table("site,volume", "s,2000000", f"s,{2**24 + 5}", "s,-1", "other,2000000")
    assert read(text, settings={"sites": {"s": {"cumulative": ["volume"]}}})["volume"] == [2_000_000, 5]


def test_a_sites_units_do_not_apply_to_files(read):
    result = read(table("no2", 10), settings={"defaults": {"units": {"no2": "ppb"}}})
    assert result["no2"] == [10]
    assert "--unit no2=ppb" in result.report


def test_compass_points(read):
    result = read(table("Wind Dir,pm25", "NNE,1", "south-west,1", "북서풍,1", "calm,1", "200,1"))
    assert result["wind_direction"] == [22.5, 225, 315, None, 200]


@pytest.mark.parametrize(
    ("header", "value", "field", "unit", "expected"),
    [
        ("PM2.5 (grains)", 2, "pm25", "mg/m3", 2000),
        ("PM2.5 lb/ft3", 2, "pm25", "ug/m3", 2),
        ("PM2.5 (ppm)", 2, "pm25", "ug/m3", 2),
        ("Temp", 68, "temperature", "F", 20),
        ("NO2 avg", 0.02, "no2", "ppm", 37.632),
        ("RH", 0.4, "humidity", "fraction", 40),
        ("BP", 750, "pressure", "mmHg", 99.992),
        ("AvgSpeed", 20_000, "speed", "mm/s", 72),
    ],
)
def test_an_unknown_or_unlikely_unit_stops(read, header, value, field, unit, expected):
    text = table(header, value, value, value)
    with pytest.raises(DustcastError, match=f"--unit {field}="):
        read(text)
    assert read(text, units={field: unit})[field] == [expected] * 3


def test_a_unit_column_is_read_row_by_row(read):
    assert read(table("parameter,value,unit", "no2,10,ppb", "no2,10,µg/m³"))["no2"] == [18.816, 10]
    with pytest.raises(DustcastError, match="'sacks', which is not a known unit"):
        read(table("parameter,value,unit", "no2,10,ppb", "no2,10,sacks"))


def test_hourly_flows_become_counts(read):
    assert read(table("Flow (veh/h)", 600, 1200))["volume"] == [10, 20]


@pytest.mark.parametrize("header", ["PM2.5 raw,PM2.5 corrected", "pm25_a,pm25_b", "pm25,pm25", "PM2.5,PM2.5 (2)"])
def test_two_candidate_columns_stop(read, header):
    with pytest.raises(DustcastError, match="--column 'pm25="):
        read(table(header, "1,2"))
    assert read(table(header, "1,2"), columns={"pm25": "#3"})["pm25"] == [2]


def test_an_empty_column_or_another_unit_is_no_rival(read):
    assert read(table("PM2.5 slot1,PM2.5 slot2", ",2"))["pm25"] == [2]
    assert read(table("Temp (F),Temp (C)", "50,11"))["temperature"] == [11]


@pytest.mark.parametrize(
    "header",
    ["PM1.0", "PM2.5 AQI", "PM2.5/PM10", "CO2", "NOx", "Soil temperature", "Wind gust speed", "Speed", "Count"],
)
def test_lookalikes_are_not_used(read, header):
    (row,) = read(table(f"tsp,{header}", "1,2")).rows
    assert [name for name in CHANNELS if row.get(name)] == ["tsp"]


def test_rows_that_only_an_unknown_column_tells_apart_stop(read):
    rows = [f"2024-03-01T10:{minute:02}:00Z,{arm},{minute + arm}" for minute in range(12) for arm in (1, 2)]
    text = "\n".join(["time,Approach,volume", *rows])
    with pytest.raises(DustcastError, match="--column lane=HEADER"):
        read(text)
    assert len(read(text, columns={"lane": "Approach"}).rows) == 24
    assert "replaced by a later row with the same site, lane, time: 12" in read(text, columns={"lane": ""}).report


def test_lanes_numbered_in_each_direction_stay_apart(read):
    assert read(table("Lane,Direction,Volume", "1,N,5", "1,S,6"))["lane"] == ["N-1", "S-1"]
    assert read(table("Lane,Direction,Volume", "1,N,5", "2,S,6"))["lane"] == ["1", "2"]


def test_site_option_names_one_site_but_never_mixes_several(read):
    assert read(table("Station,pm25", "a,1", ",2") + "Total,sum,3\n")["site"] == ["s", "s"]
    assert read(table("Station,pm25", "a,1"), table("Station,pm25", "b,1"))["site"] == ["a", "b"]
    assert read(table("Station,pm25", "a,1"), table("Station,volume", "radar,1"))["site"] == ["s", "s"]
    with pytest.raises(DustcastError, match="--site"):
        read(table("pm25", 1), site=None)


def test_bad_ids_are_left_out(read):
    result = read(table("site,pm25", "NA,1", "..,2", f"{'x' * 129},3", "a\x1b[2Jb,4", ",5"), site=None)
    assert result["site"] == ["NA"]
    assert "control characters" in result.report
    assert "\x1b" not in result.report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Mars"}, "not a time zone"),
        ({"units": {"pm25": "ppb"}}, "not a unit of pm25"),
        ({"columns": {"dust": "x"}}, "the fields are"),
        ({"columns": {"pm10": "x"}}, "no such column"),
        ({"encoding": "nope"}, "unknown encoding"),
        ({"site": " "}, "blank"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(DustcastError, match=message):
        read(table("pm25", 1), **options)
