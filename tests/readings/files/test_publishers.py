"""Made-up rows under the headers that publishers use."""

import json

import pyarrow.compute as pc
import pytest

from dustcast_models.errors import DustcastError

HOURS = ",".join(f"{hour:02}" for hour in range(24))

EXPORTS = {
    "OpenAQ explorer": (
        "location_id,location_name,parameter,value,unit,datetimeUtc,datetimeLocal,timezone,latitude,longitude\n"
        "7,Park,pm25,12.5,µg/m³,2024-03-01T02:00:00Z,2024-03-01T10:00:00+08:00,Asia/Shanghai,1,2\n"
        "7,Park,relativehumidity,40,%,2024-03-01T02:00:00Z,2024-03-01T10:00:00+08:00,Asia/Shanghai,1,2\n"
        "7,Park,temperature,68,f,2024-03-01T02:00:00Z,2024-03-01T10:00:00+08:00,Asia/Shanghai,1,2\n"
        "7,Park,um025,3,particles/cm³,2024-03-01T02:00:00Z,2024-03-01T10:00:00+08:00,Asia/Shanghai,1,2\n",
        {"site": "7", "pm25": 12.5, "humidity": 40, "temperature": 20},
    ),
    "EEA": (
        "Samplingpoint,Pollutant,Start,End,Value,Unit,AggType,Validity,Verification,ResultTime\n"
        "DE/X1,6001,2024-03-01 03:00:00,2024-03-01 04:00:00,12.5,ug.m-3,hour,1,1,2024-03-05 00:10:00\n"
        "DE/X1,10,2024-03-01 03:00:00,2024-03-01 04:00:00,0.4,mg.m-3,hour,1,1,2024-03-05 00:10:00\n"
        "DE/X1,5,2024-03-01 03:00:00,2024-03-01 04:00:00,0,ug.m-3,hour,-1,1,2024-03-05 00:10:00\n",
        {"site": "DE/X1", "pm25": 12.5, "co": 0.4, "pm10": None},
    ),
    "EEA, older": (
        "Countrycode,AirQualityStation,AirQualityStationEoICode,AirPollutant,AveragingTime,Concentration,"
        "UnitOfMeasurement,DatetimeBegin,DatetimeEnd,Validity\n"
        "DE,STA.1,DE01,PM2.5,hour,12.5,µg/m3,2024-03-01 03:00:00 +01:00,2024-03-01 04:00:00 +01:00,1\n",
        {"site": "DE01", "pm25": 12.5},
    ),
    "AQS hourly": (
        '"State Code","County Code","Site Num","Parameter Code","POC","Parameter Name","Date Local","Time Local",'
        '"Date GMT","Time GMT","Sample Measurement","Units of Measure","Date of Last Change"\n'
        '"01","003","0010","88101",3,"PM2.5 - Local Conditions","2024-02-29","20:00","2024-03-01","02:00",12.5,'
        '"Micrograms/cubic meter (LC)","2024-06-01"\n'
        '"01","003","0010","44201",1,"Ozone","2024-02-29","20:00","2024-03-01","02:00",0.03,"Parts per million",'
        '"2024-06-01"\n'
        '"01","003","0010","61103",1,"Wind Speed - Resultant","2024-02-29","20:00","2024-03-01","02:00",10,"Knots",'
        '"2024-06-01"\n',
        {"site": "01-003-0010", "pm25": 12.5, "o3": 58.893, "wind_speed": 5.1444},
    ),
    "embassy monitors": (
        "Site,Parameter,Date (LT),Year,Month,Day,Hour,NowCast Conc.,AQI,Raw Conc.,Conc. Unit,Duration,QC Name\n"
        "Lima,PM2.5 - Principal,2024-03-01 02:00 AM,2024,03,01,02,14,55,12.5,UG/M3,1 Hr,Valid\n"
        "Lima,PM2.5 - Principal,2024-03-01 03:00 AM,2024,03,01,03,14,55,985,UG/M3,1 Hr,Invalid\n",
        {"site": "Lima", "pm25": 12.5},
    ),
    "CNEMC": (
        "date,hour,type,1001A\n20240301,2,AQI,50\n20240301,2,PM2.5,12.5\n20240301,2,PM2.5_24h,30\n"
        "20240301,2,O3_8h_24h,9\n20240301,2,O3_8h,9\n20240301,2,O3,20\n20240301,2,CO,0.6\n",
        {"site": "1001A", "pm25": 12.5, "o3": 20, "co": 0.6},
    ),
    "hours across": (
        f"測站,日期,測項,{HOURS}\n松山,2024/03/01 00:00:00,PM2.5,,,12.5{',' * 21}\n",
        {"site": "松山", "pm25": 12.5},
    ),
    "Chinese logger": (
        "序号,站点名称,监测时间,PM2.5浓度（μg/m³）,二氧化氮(ppb),温度(℃),相对湿度(%),大气压(hPa),风速(m/s),风向,最高气温\n"
        "1,东四,2024年3月1日 2时,12.5,10,5,40,1013,2,东北风,9\n",
        {"site": "东四", "pm25": 12.5, "no2": 18.816, "temperature": 5, "pressure": 101.3, "wind_direction": 45},
    ),
    "AirKorea": (
        "지역,망,측정소코드,측정소명,측정일시,SO2,CO,O3,NO2,PM10,PM25,주소\n"
        "서울,도시대기,111121,중구,2024030103,0.003,0.5,0.03,0.02,30,12.5,서울\n",
        {"site": "111121", "pm25": 12.5, "o3": 58.893, "co": 0.5728},
    ),
    "Korean weather": (
        "지점,지점명,일시,기온(°C),풍속(m/s),풍향(16방위),습도(%),증기압(hPa),이슬점온도(°C),현지기압(hPa),해면기압(hPa),"
        "지면온도(°C)\n108,서울,2024-03-01 02:00,5,2,270,40,6,-3,1005,1016,1\n",
        {"site": "108", "temperature": 5, "pressure": 100.5, "wind_direction": 270, "humidity": 40},
    ),
    "PurpleAir card": (
        "UTCDateTime,mac_address,current_temp_f,current_humidity,current_dewpoint_f,pressure,uptime,pm1_0_atm,"
        "pm2_5_cf_1,pm2_5_atm,pm10_0_atm,pm2.5_aqi_atm,p_2_5_um,pm2_5_atm_b,pm10_0_atm_b\n"
        "2024/03/01T02:00:00z,8:3a,68,40,30,1001.5,99,1,15,12.5,20,52,7,13,21\n",
        {"site": "8:3a", "pm25": 12.5, "pm10": 20, "temperature": 20, "pressure": 100.15},
    ),
    "PurpleAir API": (
        "time_stamp,sensor_index,humidity,temperature,pm2.5_alt,pm2.5_atm,pm2.5_cf_1\n1709258400,9,40,41,8,12.5,15\n",
        {"site": "9", "pm25": 12.5, "temperature": 5},
    ),
    "AirGradient": (
        "Location ID,Location Name,Local Date/Time,UTC Date/Time,# of aggregated records,PM2.5 (μg/m³),"
        "0.3μm particle count,CO2 (ppm),Temperature (°C),Heat Index (°C),Humidity (%),NOX index,PM1 (μg/m³)\n"
        "4,Yard,2024-03-01 09:00:00,2024-03-01T02:00:00.000Z,5,12.5,900,420,25,27,40,1,6\n",
        {"site": "4", "pm25": 12.5, "co": None, "temperature": 25, "pm10": None},
    ),
    "Clarity": (
        "datasourceId,sourceId,startOfPeriod,endOfPeriod,pm2_5ConcMass1HourMean.value,pm2_5ConcNum1HourMean.value,"
        "pm2_5ConcMass1HourMean.status,temperatureInternal1HourMean.value\n"
        "D1,A1,2024-03-01T02:00:00Z,2024-03-01T03:00:00Z,12.5,80,ok,31\n",
        {"site": "D1", "pm25": 12.5, "temperature": None},
    ),
    "UK-AIR": (
        "Hourly data\nAll Data GMT hour ending\nStatus: V=Verified,P=Provisionally Verified\n,,Bridge Street\n"
        "Date,time,PM<sub>2.5</sub> particulate matter (Hourly measured),status,unit,Carbon monoxide,status,unit\n \n"
        "13-03-2024,03:00,12.5,R,ugm-3 (Ref.eq),0.2,R,mgm-3\n13-03-2024,04:00,,,,0.2,R,mgm-3\n",
        {"pm25": 12.5, "co": 0.2, "time": "2024-03-13T02:00"},
    ),
    "CPCB": (
        "Timestamp,PM2.5 (µg/m³),NO (µg/m³),NOx (ppb),Ozone (µg/m³),AT (°C),RH (%),WS (m/s),WD (deg),TOT-RF (mm),"
        "SR (W/mt2),BP (mmHg),VWS (m/s),MP-Xylene (µg/m³)\n2024-03-01 02:00:00,12.5,1,2,20,25,40,2,90,3,100,750,9,1\n",
        {"pm25": 12.5, "o3": 20, "temperature": 25, "wind_speed": 2, "pressure": 99.992, "rainfall": None},
    ),
    "Campbell logger": (
        '"TOA5","Yard","CR1000"\n"TIMESTAMP","RECORD","PM25_Avg","AirTC_Avg","WS_ms_Avg"\n'
        '"TS","RN","ug/m3","Deg C","meters/second"\n"","","Avg","Avg","Avg"\n"2024-03-01 02:00:00",1,12.5,5,2\n',
        {"pm25": 12.5, "wind_speed": 2, "temperature": 5},
    ),
    "sensor.community weather": (
        "sensor_id;sensor_type;location;timestamp;pressure;altitude;pressure_sealevel;temperature;humidity\n"
        "5;BME280;3;2024-03-01T02:00:00;99500.5;;101300;5;40\n",
        {"site": "5", "pressure": 99.501, "temperature": 5},
    ),
    "pandas index": (",pm25\n2024-03-01 02:00:00+00:00,12.5\n", {"pm25": 12.5}),
    "road counter": (
        "Site ID,Date,Start Time,End Time,Lane,Total Volume,Avg Speed (mph),HGV,85th Percentile Speed,Occupancy (%)\n"
        '="0042",2024-03-01,02:00,02:15,2,30,50,4,60,7\n',
        {"site": "0042", "lane": "2", "volume": 30, "speed": 80.467, "trucks": 4, "occupancy": 7},
    ),
    "Chinese radar": (
        "设备编号,采集时间,车道号,车流量(辆),平均车速(km/h),时间占有率(%),车头时距(s),车头间距(m)\n"
        "r1,2024/3/1 2:00,1,30,50,7,3,40\n",
        {"site": "r1", "lane": "1", "volume": 30, "speed": 50, "headway_time": 3, "headway_distance": 40},
    ),
}


@pytest.mark.parametrize("publisher", EXPORTS)
def test_an_export_needs_only_a_site_and_a_zone(read, publisher):
    text, expected = EXPORTS[publisher]
    result = read(text, site=None if "site" in expected else "s")
    assert {field: result[field][0] for field in expected} | {"time": result.times[0]} == {
        "time": "2024-03-01T02:00"
    } | expected


def test_calendar_columns_compass_winds_and_hourly_rain(read):
    header = "No,year,month,day,hour,PM2.5,NO2,CO,TEMP,PRES,DEWP,RAIN,wd,WSPM,station\n"
    result = read(header + "".join(f"{h},2015,3,1,{h},NA,20,800,5,1020,-9,6,NNW,2,Gate\n" for h in range(3)), site=None)
    assert result.times == ["2015-03-01T00:00", "2015-03-01T01:00", "2015-03-01T02:00"]
    expected = {"site": "Gate", "pm25": None, "co": 0.8, "pressure": 102, "rainfall": 0.1, "wind_direction": 337.5}
    assert {field: result[field][0] for field in expected} == expected


def test_each_station_column_is_a_site(read):
    result = read("date,hour,type,东四,天坛\n20240301,0,PM2.5,1,2\n20240301,0,PM10,3,\n20240301,1,PM2.5,5,6\n")
    assert sorted(zip(result["site"], result["pm25"], result["pm10"], strict=True), key=lambda row: row[1]) == [
        ("东四", 1, 3),
        ("天坛", 2, None),
        ("东四", 5, None),
        ("天坛", 6, None),
    ]


def test_real_exports_give_their_expected_values(read, shared):
    for name, expected in json.loads((shared / "formats/expected.json").read_text()).items():
        table = (
            read(shared / "formats" / name, timezone=expected["timezone"]).table().filter(pc.field("pm25").is_valid())
        )
        assert len(table) == expected["pm25_count"], name
        assert pc.mean(table["pm25"]).as_py() == pytest.approx(expected["pm25_mean"], abs=1e-3), name
        assert pc.min(table["time"]).as_py().isoformat() == expected["pm25_first_time"], name


def test_a_real_counter_needs_its_speed_unit(read, shared):
    path = shared / "formats/tfgm_lane_counts.csv"
    with pytest.raises(DustcastError, match="--unit speed="):
        read(path)
    result = read(path, units={"speed": "mm/s"}, site=None)
    assert len(set(result["lane"])) == 6
    assert all(site.isdigit() for site in result["site"])
    assert 5 < pc.mean(result.table("traffic")["speed"]).as_py() < 120


@pytest.mark.parametrize("comma", [", ", ","])
@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (5, 4, 3, 2, 1, 0), (2, 0, 4, 1, 5, 3)])
def test_a_history_of_index_values_is_known_with_its_columns_in_any_order(read, order, comma):
    def text(value):
        rows = [("date", "pm25", "pm10", "o3", "no2", "so2")]
        rows += [(f"2024/3/{day}", value, "61", "18", "12", "2") for day in (13, 14)]
        return "".join(comma.join(row[place] for place in order) + "\n" for row in rows)

    with pytest.raises(DustcastError, match="index"):
        read(text("140"))
    assert read(text("14.5")).table()["pm25"].to_pylist() == [14.5, 14.5]
