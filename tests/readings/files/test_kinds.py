"""Made-up layouts of each kind that is easy to misread. Unless a case says otherwise, each holds the same readings:
PM2.5 of 11, 12 and 13 in the hours that start at 02:00, 03:00 and 04:00 UTC on 13 March 2024."""

import json

import pytest

from dustcast_models.errors import DustcastError

TIMES = [f"2024-03-13T0{hour}:00" for hour in (2, 3, 4)]


def table(header, row, first=2, *more):
    """In `row`, {t} is the time, {h} its hour and {v} the value."""
    rows = [row.format(t=f"2024-03-13 {first + n:02}:00", h=f"{first + n:02}", v=11 + n) for n in range(3)]
    return "\n".join([header, *rows, *(each.format(t=f"2024-03-13 {first + 3:02}:00") for each in more), ""])


def across(header, row, labels, start=2, flag="{}"):
    cells = [flag.format(11 + n - start) if 0 <= n - start < 3 else flag.format("") for n in range(len(labels))]
    return f"{header},{','.join(labels)}\n{row},{','.join(cells)}\n"


RECORDS = [{"time": f"{time}Z", "pm25": 11 + n} for n, time in enumerate(TIMES)]
TWELVE = [f"{(hour - 1) % 12 + 1}" for hour in range(25)]
SAME = {
    "ends, by a title": table("Times refer to the end of each hour\nDate,PM2.5", "{t},{v}", 3),
    "ends, in Chinese": table("注：时间为小时结束时刻\n时间,PM2.5", "{t},{v}", 3),
    "ends, as the mean of the hour before": table("Mean of the preceding hour\nDate,PM2.5", "{t},{v}", 3),
    "ends, by AirKorea's custom": table("측정소명,날짜,PM25", "a,2024-03-13:{h},{v}", 3),
    "ends, by UK-AIR's custom": table("Date,Time,PM2.5,Status", "13/03/2024,{h}:00,{v},V ugm-3", 3),
    "starts, beside the end of a query": table("End of period: 2024-03-14\nDate,PM2.5", "{t},{v}"),
    "starts, said in so many words": table("Start of the hour, not end of the hour\nDate,PM2.5", "{t},{v}"),
    "an envelope": json.dumps({"code": 200, "count": 3, "data": {"list": RECORDS}}, indent=1),
    "envelopes, one for each station": json.dumps({"stations": [{"station": "a", "tags": ["x"], "rows": RECORDS}]}),
    "an envelope that says what is in it": json.dumps(
        {"parameter": "pm25", "unit": "mg/m3", "data": [{"time": r["time"], "value": r["pm25"] / 1e3} for r in RECORDS]}
    ),
    "lists of rows": json.dumps({"fields": ["time", "pm25"], "data": [list(each.values()) for each in RECORDS]}),
    "lists of columns": json.dumps(
        {"utc_offset_seconds": 0, "hourly_units": {"pm2_5": "μg/m³"}, "hourly": {"time": TIMES, "pm2_5": [11, 12, 13]}}
    ),
    "a flag by name": table("Time,QC_PM25,PM25,PM10,QC_PM10", "{t},0,{v},5,2", 2, "{t},4,500,5,0"),
    "a flag after each": table("Time,NO,Flag,PM2.5,Flag", "{t},1,X,{v},", 2, "{t},1,,500,X"),
    "a flag before each": table("Time,Flag,PM2.5,Flag,PM10", "{t},ok,{v},bad,1", 2, "{t},bad,500,ok,1"),
    "a flag for the row": table("Time,Valid,PM2.5,PM10", "{t},TRUE,{v},5", 2, "{t},FALSE,500,500"),
    "a flag of faults": table("Time,PM2.5,is_invalid", "{t},{v},0", 2, "{t},500,1"),
    "flags of HJ 212": table("时间,PM2.5,PM2.5标记", "{t},{v},N", 2, "{t},500,C"),
    "flags in Chinese words": table("时间,PM2.5,数据状态", "{t},{v},超标", 2, "{t},500,设备故障"),
    "a status in words": table("Time,PM2.5,Instrument status", "{t},{v},OK", 2, "{t},500,Calibration"),
    "a status that is a category": table("Time,PM2.5,Status", "{t},{v},Bad", 2, "{t},,Moderate"),
    "a status that never changes": table("Time,PM2.5,Status", "{t},{v},1"),
    "an error that is an uncertainty": table("Time,PM2.5,PM2.5 error", "{t},{v},1.{v}"),
    "an error value alone": table("Time,PM2.5 (mg/m3)", "{t},0.0{v}", 2, "{t},0.985"),
    "a day among hours": table("Time,PM2.5,Averaging period", "{t},{v},1h", 2, "2024-03-13 02:00,40,24h"),
    "a day among hours, in Chinese": table("时间,数据类型,PM2.5", "{t},小时值,{v}", 2, "2024-03-13 00:00,日均值,40"),
    "a day among hours, by its end": table(
        "Start,End,PM2.5", "{t},2024-03-13 {h}:59,{v}", 2, "2024-03-13 00:00,2024-03-14 00:00,40"
    ),
    "an offset in hours": table("Time,GMT offset,PM2.5", "{t},8,{v}", 10),
    "an offset beside the time": table("Time,Offset,PM2.5", "{t},+0800,{v}", 10),
    "a zone's name in a column": table("Time,Time zone,PM2.5", "{t},Asia/Shanghai,{v}", 10),
    "an abbreviation in a column": table("Time,TZ,PM2.5", "{t},KST,{v}", 11),
    "a zone's name in a title": table("Time zone:,Asia/Shanghai\nTime,PM2.5", "{t},{v}", 10),
    "an offset in a title": table("All times are given in UTC+08:00\nTime,PM2.5", "{t},{v}", 10),
    "Beijing time": table("时间(北京时),PM2.5", "{t},{v}", 10),
    "an offset that is a calibration": table("Time,PM2.5,Gain,Offset", "{t},{v},1,3"),
    "hours from 1": across("Date,Item", "2024-03-13,PM2.5", [f"Hour {n}" for n in range(1, 25)]),
    "hours in Chinese": across("日期,监测项目", "2024-03-13,PM2.5", [f"{n}时" for n in range(24)]),
    "hours with flags": across("Date,Item", "2024-03-13,PM2.5", [f"H{n:02},F{n:02}" for n in range(24)], flag="{},"),
    "hours as ranges": across(
        "Date,Item", "2024-03-13,PM2.5", [f"{TWELVE[n]}-{TWELVE[n + 1]} {'ap'[11 <= n < 23]}m" for n in range(24)]
    ),
    "some hours, under a title": across("PM2.5 (µg/m³)\nDate", "2024-03-13", [f"0{n}:00" for n in range(1, 7)], 1),
    "a title names the value": table("Hourly PM2.5 at the yard\nTime,Conc (mg/m3),RH", "{t},0.0{v},40"),
    "a title names the mean": table("PM2.5 by hour\nTime,Average,Max,Count", "{t},{v},90,60"),
    "periods that are times": table("Date,Period,Air Quality PM2.5,Status", "2024-03-13,{h}:00:00,{v},In service")
    + "2024-03-13,01:00:00,,\n",
    "labelled rows below": table("Time,PM2.5\nMethod,BAM\nUnits,mg/m3\nHeight,3", "{t},0.0{v}"),
    "seconds since a start": table("Start:,2024-03-13 02:00\n\nElapsed (h),PM2.5", "", 2, "0,11", "1,12", "2,13"),
    "a clock since a start": table(
        "Start date,13 Mar 2024\nStart time,2:00 AM\nElapsed time,PM2.5",
        "",
        2,
        "1:00:00,11",
        "2:00:00,12",
        "3:00:00,13",
    ),
    "an index beside the value": table("空气质量指数日报\n时间,AQI,PM2.5,PM2.5分指数", "{t},50,{v},40"),
    "a pump's flow": table("Time,PM2.5,Flow (L/min),Sample volume,Count", "{t},{v},16.7,1,60"),
}


@pytest.mark.parametrize("case", SAME)
def test_the_same_readings(read, case):
    result = read(SAME[case])
    assert {kind for kind, _ in result.chunks} == {"air"}
    found = [(time, value) for time, value in zip(result.times, result["pm25"], strict=True) if value is not None]
    assert found == list(zip(TIMES, (11, 12, 13), strict=True))


@pytest.mark.parametrize(
    "heading",
    [
        "Time,High Street PM2.5,High Street PM10,Mill Lane PM2.5 (mg/m3)",
        "Time,PM2.5 (High Street),PM10 (High Street),PM2.5 (Mill Lane) mg/m3",
        "Time,PM2.5 at High Street,PM10 at High Street,Hourly PM2.5 [mg/m3] - Mill Lane",
        ",High Street,,Mill Lane\nTime,PM2.5,PM10,PM2.5\n,ug/m3,ug/m3,mg/m3",
        "Site name,High Street,,Mill Lane\nLatitude,1.5,,2.5\nTime,PM2.5,PM10,PM2.5 (mg/m3)",
        "Parameter,PM2.5,PM10,PM2.5\nStation,High Street,High Street,Mill Lane\nUnit,ug/m3,ug/m3,mg/m3",
    ],
)
def test_stations_side_by_side(read, heading):
    result = read(table(heading, "{t},{v},40,0.02"))
    assert list(zip(result["site"], result["pm25"], result["pm10"], strict=True))[:3] == [
        ("High Street", 11, 40),
        ("Mill Lane", 20, None),
        ("High Street", 12, 40),
    ]


def test_stations_keep_their_own_flags(read):
    result = read(table("时间,东四PM2.5,状态,天坛PM2.5,状态", "{t},{v},正常,500,故障"))
    assert (set(result["site"]), result["pm25"]) == ({"东四"}, [11, 12, 13])


def test_a_title_says_what_stations_measure(read):
    result = read(table("Total suspended particulates (mg/m3)\nDate,Alder,Birch", "{t},0.1,0.2"))
    assert (result["site"][:2], result["tsp"][:2]) == (["Alder", "Birch"], [100, 200])


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("STATIONS_ID,MESS_DATUM,QN_3,F,D", "1,2024031302,3,2.5,90", {"wind_speed": 2.5, "wind_direction": 90}),
        ("Station_Id_C,Year,Mon,Day,Hour,TEM,PRS", "1,2024,3,13,2,5,1001", {"temperature": 5, "pressure": 100.1}),
        ("station,valid,tmpf,relh,sknt", "A,2024-03-13 02:00,50,40,10", {"temperature": 10, "wind_speed": 5.1444}),
        ("时间,气温(0.1℃),风速(0.1m/s)", "2024-03-13 10:00,45,20", {"temperature": 4.5, "wind_speed": 2}),
        ("时间,TSP(mg/m³),噪声", "2024-03-13 10:00,0.3,55", {"tsp": 300}),
        ("时间,总悬浮颗粒物,PM10", "2024-03-13 10:00,300,200", {"tsp": 300, "pm10": 200}),
    ],
)
def test_other_vocabularies(read, header, row, expected):
    result = read(f"{header}\n{row}\n", timezone="Asia/Shanghai")
    assert ({field: result[field][0] for field in expected}, result.times) == (expected, TIMES[:1])


@pytest.mark.parametrize(
    ("text", "message", "settled"),
    [
        (table("Time,Dust,Temp", "{t},{v},5"), "'Dust' may be", {"columns": {"pm25": "Dust"}}),
        (table("时间,扬尘浓度,NO2", "{t},{v},5"), "--column 'pm25=扬尘浓度'", {"columns": {"pm25": "扬尘浓度"}}),
        (table("Time,Ch1 (ug/m3),RH", "{t},{v},5"), "Ch1", {"columns": {"pm25": "#2"}}),
        (table("Time,PM2.5,RH", "{t},ERR,5"), "no pollutant has a usable value", None),
        (table("Time,AQI,Temp", "{t},{v},5"), "index", None),
        (table("Time,pm25_aqi,NO2", "{t},{v},5"), "index", None),
        (table("Time,Pollutant,AQI", "{t},PM2.5,{v}"), "index", None),
        (table("Time,Parameter,Value,Unit", "{t},PM2.5,{v},AQI"), "AQI", None),
        (table("Air Quality Index by hour\nTime,PM2.5", "{t},{v}"), "index", {"units": {"pm25": "ug/m3"}}),
        (table("各污染物分指数\n时间,AQI,PM2.5", "{t},50,{v}"), "index", {"units": {"pm25": "ug/m3"}}),
        (table("Time,PM2.5,Flag", "{t},{v},1", 2, "{t},500,2"), "--valid '1'", {"valid": "1"}),
        (table("Time,PM2.5,Status", "{t},{v},1", 2, "{t},500,0"), "--valid '1'", {"valid": "1"}),
        (table("time,pm25,temperature", "{t},{v},41", 2, "{t},,66"), "--unit temp", {"units": {"temperature": "F"}}),
        ("Elapsed [s],PM2.5\n60,1\n120,2\n", "no title gives", None),
        (table("Time,opc_pm25,neph_pm25", "{t},{v},5"), "could each be", {"columns": {"pm25": "opc_pm25"}}),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_is_ambiguous_stops_and_its_option_settles_it(read, text, message, settled):
    with pytest.raises(DustcastError, match=message):
        read(text)
    if settled:
        assert [value for value in read(text, **settled)["pm25"] if value] == [11, 12, 13]


def test_a_high_value_among_others_is_no_error_value(read):
    assert read(table("Time,PM10", "{t},8{v}", 2, "{t},985"))["pm10"] == [811, 812, 813, 985]


def test_a_station_with_only_daily_values_keeps_them(read):
    result = read(
        table("Site,Time,PM2.5,Duration", "a,{t},{v},1 Hr", 2, "a,2024-03-13,7,24 Hr", "b,2024-03-13,8,24 Hr")
    )
    assert result["pm25"] == [11, 12, 13, 8]


def test_days_of_a_month_are_not_hours(read):
    with pytest.raises(DustcastError):
        read(across("Date,Item", "2024-03-01,PM2.5", [str(day) for day in range(1, 32)]))


def test_a_number_that_was_cut_is_left_out(read):
    text = table("Time,PM2.5", "{t},{v}.50", 2, "{t},140.25")
    assert [read(text[:-cut])["pm25"][-1] for cut in (1, 2, 5)] == [140.25, 13.5, 13.5]


def test_a_speed_with_no_unit_stops_where_roads_are_in_mph(read):
    with pytest.raises(DustcastError, match="--unit speed="):
        read(table("Date,Lane,Avg Speed", "{t},1,30"), timezone="Europe/London")
