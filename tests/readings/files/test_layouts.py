"""Made-up rows in layouts that are easy to misread."""

import pytest

from dustcast_models.errors import DustcastError

WHEN = "2024-03-13 02:30"
HOURS = ",".join(f"{hour:02}:00" for hour in range(24))


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Temp (degree C),AT (degree C)", "29,33", {"temperature": 33}),
        ("pressure_msl (hPa),surface_pressure (hPa)", "1020,990", {"pressure": 99}),
        ("PM 2.5 - ug/m³,High PM 2.5 - ug/m³", "5,9", {"pm25": 5}),
        ("pm25 standard,pm25 env", "9,5", {"pm25": 5}),
        ("Particulate matter < 10 µm (ug/m3),Particulate matter < 2.5 µm (ug/m3)", "9,5", {"pm25": 5, "pm10": 9}),
        ("Acceptable PM2.5 AQI & Speciation Mass", "5", {"pm25": 5}),
        ("PM2.5,Daily Rain (mm)", "5,3", {"rainfall": None}),
        ("CO (Âµg/mÂ³),Temp (Â°F)", "500,50", {"co": 0.5, "temperature": 10}),
        ("CO (?g/m?),PM10 (\ufffdg/m3)", "500,9", {"co": 0.5, "pm10": 9}),
        ("測站,NO2,CO", "a,10,1", {"no2": 18.816, "co": 1.1456}),
        ("CO,FSP,RSP", "60,5,9", {"co": 0.6, "pm25": 5, "pm10": 9}),
        ("Avg mph,Total Volume", "50,9", {"speed": 80.467, "volume": 9}),
        ("Total Flow,Avg Occupancy,Avg Speed", "9,0.05,50", {"speed": 80.467, "occupancy": 5}),
    ],
)
def test_headers(read, header, row, expected):
    result = read(f"Date,{header}\n{WHEN},{row}\n")
    assert {field: result[field][0] for field in expected} == expected


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("Year,m,d,Time,Time zone,PM2.5\n2024,3,13,02:30,UTC,5", "02:30"),
        ("Yr,M,D,HH,MM,PM2.5\n2024,3,13,10,30,5", "02:30"),
        ("Year,Month,Day,Hour,Min,PM2.5\n2024,3,13,10,30,5", "02:30"),
        ("latitude,timezone\n52.5,GMT\n\ntime,pm2_5\n2024-03-13T02:30,5", "02:30"),
        ("sensor_id;sensor_type;location;lat;lon;timestamp;P2\n1;SDS011;2;3;4;2024-03-13T02:30:00;5", "02:30"),
        ("DATE_KST,PM2.5\n2024-03-13 11:30,5", "02:30"),
        ("Datum;Uhrzeit;PM2.5\n13.03.2024;10:30;5", "02:30"),
        ("Date;Time;PM2.5\n13/03/2024;10.30.00;5", "02:30"),
        ("집계일자,집계시간,교통량\n20240313,1030,5", "02:30"),
        ("Date,Sample Time,Avg Time,PM2.5\n2024-03-13,1030,15,5", "02:30"),
        ("Date,Hour,PM2.5\n2024-03-13,10-11,5", "02:00"),
        ("Date,PM2.5\n13MAR2024:10:30:00,5", "02:30"),
        ("Date;PM2.5\n45364,4375;5", "02:30"),
        ("date time pm25\n2024-03-13  10:30  5", "02:30"),
        ("Date,HE,PM2.5\n2024-03-13,11,5\n2024-03-13,12,5", "02:00"),
        ("Date,Time Period Ending,Volume\n2024-03-13,10:14:00,5\n2024-03-13,10:29:00,5", "02:00"),
        (
            "_start,_time,_value,_field\n"
            "2024-03-01T01:00:00Z,2024-03-13T02:30:00Z,5,pm25\n2024-03-01T01:00:00Z,2024-03-13T02:45:00Z,5,pm25",
            "02:30",
        ),
    ],
)
def test_times(read, text, time):
    assert read(text + "\n", timezone="Asia/Shanghai").times[0] == f"2024-03-13T{time}"


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (f"Date,Temperature,Pressure (inHg)\n{WHEN},35,29.9", "--unit temperature="),
        (f"Date,Temp (°F),Wind Speed\n{WHEN},35,5", "--unit wind_speed="),
        (f"Speeds in mph\ntime,lane,speed\n{WHEN},1,35", "--unit speed="),
        (f"Units: ppb\nDate,NO2\n{WHEN},10", "--unit no2="),
        ("Date,PM2.5" + "".join(f"\n2024-03-1{day},0.01{day}" for day in range(3)), "--unit pm25="),
        (f"Date,pm10,pm25,pm100\n{WHEN},1,2,3", "--column 'pm10="),
        ("Datum,Stunde,PM2.5" + "".join(f"\n13.03.2024,{hour},{hour}" for hour in range(5)), "--column time="),
        ("Date,PM2.5" + "".join(f"\n03-13-0{hour},5" for hour in range(1, 6)), "add the year"),
    ],
)
def test_what_would_be_misread_stops(read, text, option):
    with pytest.raises(DustcastError, match=option):
        read(text + "\n")


@pytest.mark.parametrize(
    ("encoding", "header", "site"),
    [
        ("gbk", "站点,时间,温度", "东四"),
        ("gbk", "site,time,temperature", "月亮湾"),
        ("cp949", "site,time,temperature", "중구"),
        ("big5", "測站,日期,溫度", "松山"),
        ("cp1252", "site,time,temperature", "München"),
        ("cp1252", "site,time,Temp °C", "a"),
    ],
)
def test_one_row_shows_its_encoding(read, encoding, header, site):
    result = read(f"{header}\n{site},{WHEN},20\n".encode(encoding), site=None)
    assert (result["site"], result["temperature"], "not used" in result.report) == ([site], [20], False)


def test_a_degree_sign_is_not_taken_for_korean(read):
    assert read(f"time,Temp °F\n{WHEN},50\n".encode("cp1252"))["temperature"] == [10]


def test_lanes_side_by_side_leave_out_the_whole_road(read):
    text = f"Time,Lane 1 Flow,Lane 1 Speed (km/h),Lane 2 Flow,Lane 2 Speed (km/h),Flow\n{WHEN},10,60,20,70,30\n"
    result = read(text)
    assert (result["lane"], result["volume"], result["speed"]) == (["1", "2"], [10, 20], [60, 70])
    assert read(text, columns={"volume": "Flow", "speed": ""})["volume"] == [30]


def test_hours_side_by_side_need_no_parameter(read):
    result = read(f"Date,{HOURS}\n2024-03-13,{','.join(map(str, range(24)))}\n", columns={"volume": "value"})
    assert (result.times[5], result["volume"]) == ("2024-03-13T05:00", list(range(24)))


def test_row_numbers_are_not_sites(read):
    assert read("Serial No,Date,PM2.5\n" + "".join(f"{n},2024-03-1{n},5\n" for n in (1, 2, 3)))["site"] == ["s"] * 3


def test_a_lone_column_of_values_heeds_its_validity(read):
    assert read("time,PM2.5,Validity\n2024-03-13 10:00,985,Invalid\n2024-03-13 11:00,5,Valid\n")["pm25"] == [5]


def test_a_part_of_a_day_that_may_be_hour_ending_is_pointed_out(read):
    assert "--stamps end" in read("Date,Hour,PM2.5\n2024-03-13,1,5\n2024-03-13,2,5\n").report
