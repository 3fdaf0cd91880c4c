"""The words that exports use. A new publisher is supported by adding words here.

Entries are separated by spaces and written without their own spaces or punctuation: `windspeed` stands for
"Wind Speed", "wind_speed" and "WindSpeed". Every spelling of PM2.5 is first folded to `pm25`.
"""

# Names that mean the channel whatever else the header holds, such as a station's name.
NAMES = {
    "pm25": "pm25 pm02 fineparticulatematter fineparticulates fineparticles 细颗粒物 細懸浮微粒 초미세먼지",
    "pm10": "pm10 可吸入颗粒物 懸浮微粒 미세먼지",
    "no2": "no2 nitrogendioxide 二氧化氮 이산화질소",
    "so2": "so2 sulphurdioxide sulfurdioxide 二氧化硫 아황산가스 이산화황",
    "o3": "o3 ozone 臭氧 오존",
    "co": "carbonmonoxide 一氧化碳 일산화탄소",
    "temperature": "temperature temp 温度 溫度 气温 氣溫 기온 온도",
    "humidity": "humidity relhum 湿度 濕度 습도",
    "pressure": "pressure surfacepressure barometer 气压 氣壓 大气压 大气压力 기압",
    "wind_speed": "windspeed windspd windvelocity 风速 風速 풍속",
    "wind_direction": "winddirection winddir winddirec windbearing winddeg 风向 風向 풍향",
    "illumination": "illumination illuminance lightintensity 光照 光照度 照度 光照强度 조도",
    "radiation": "radiation irradiance solarrad 辐射 总辐射 太阳辐射 일사 일사량",
    "rainfall": "rainfall precipitation 降水 降水量 降雨 降雨量 雨量 강수량 강우량",
}

# Names that mean the channel only with no unknown word beside them, or with one of its units.
SHORT_NAMES = {
    "pm25": "p2 sdsp2 pmsp2 sps30p2 npmp2 hpmp2 fsp",
    "pm10": "p1 sdsp1 pmsp1 sps30p1 npmp1 hpmp1 rsp",
    "co": "co",
    "temperature": "t at ta tair atmp tmp airt airtc drybulb t2m",
    "humidity": "rh relh rhum hum humi humid",
    "pressure": "bp pres press baro barpr",
    "wind_speed": "ws wspd wspm wsp",
    "wind_direction": "wd wdir wdr cbwd drct",
    "illumination": "lux light",
    "radiation": "sr srad ghi solar",
    "rainfall": "rain rf precip prcp",
    "speed": "speed vehiclespeed trafficspeed 速度 车速 속도 통행속도",
    "volume": "volume vol flow count counts vehicles traffic trafficvolume trafficflow trafficcount vehiclecount "
    "allmotorvehicles totalcarriagewayflow 流量 车流量 交通量 交通流量 车辆数 교통량 통행량",
    "buses": "buses bus busesandcoaches 公交车 客车 大客车 버스",
    "cars": "cars car carsandtaxis passengercars 小汽车 小客车 轿车 小型车 승용차",
    "trucks": "trucks truck lorries hgv hgvs allhgvs heavy heavyvehicles 货车 卡车 大货车 트럭 화물차",
    "motorcycles": "motorcycles motorcycle motorbikes twowheeledmotorvehicles 摩托车 오토바이 이륜차",
    "bicycles": "bicycles bicycle bikes bike cycles cyclists pedalcycles 自行车 非机动车 자전거",
    "occupancy": "occupancy occ 占有率 时间占有率 점유율",
    "headway_distance": "headwaydistance distanceheadway spaceheadway spacing 车头间距 차두거리 차간거리",
    "headway_time": "headwaytime timeheadway headway 车头时距 차두시간",
    "fleet_length": "fleetlength queuelength platoonlength 车队长度 排队长度 대기행렬",
}
# Where a table has another name for the channel too, these mean the air's temperature and all that fell.
BETTER_NAMES = frozenset({"at", "precipitation"})

# Whole headers of the columns that say whose reading a row is, and what it holds. The earliest found is used.
ROLES = {
    "site": "site siteid sitecode stationid stationcode airqualitystationeoicode airqualitystation station sitename "
    "stationname stationno stationnumber siteno sitenumber aqsid aqssiteid siteaqs fullaqsid locationid locationname "
    "locationnumber samplepointid monitorid monitor monitoringstation monitoringsite cosit countpointid counterid "
    "counter countlineid datasourceid sensorid sensorindex sensorname deviceid devicename device serialnumber serialno "
    "serial macaddress sourceid sn nodeid location detectorid detector samplingpoint segmentid junction intersection "
    "站点编号 站点编码 站点代码 监测点编码 监测点编号 站号 站点 站点名称 站名 监测点 监测点名称 监测站 点位 点位名称 "
    "测站 測站 设备编号 设备id 측정소코드 측정소 측정소명 지점 지점번호 지점명 sensor city cityname 城市 城市名称",
    "lane": "lane laneid lanenumber laneno lanenum lanename 车道 车道号 车道编号 차로 차로번호 차선",
    "direction": "directionoftravel traveldirection direction lanedirection 方向 방향",
    "parameter": "parameter parametername paramname param paramid pollutant airpollutant pollutantname pollutantid "
    "species speciescode variable valuetype measurand component metric phenomenon parametercode field 污染物 监测项目 "
    "监测因子 项目 指标 參數 参数 測項 항목 측정항목 항목명 type",
    "value": "value samplemeasurement concentration rawconc rawconcentration conc measurement reading result "
    "measuredvalue scaledvalue rawvalue pv pollutantavg arithmeticmean 浓度 数值 监测值 浓度值 值 측정값 농도 값",
    "unit": "unit units unitofmeasure unitsofmeasure unitofmeasurement concunit parameterunits reportingunits uom "
    "paramstdunitofmeasure 单位 單位 단위",
    "validity": "validity valid isvalid qcname 有效性",
    "status": "status statusunits statusunit",
    "year": "year yr yyyy 年 年份 년 연도 년도",
    "month": "month mon mo 月 月份 월",
    "day": "day dd dy dayofmonth 日 일",
    "hour": "hour hr hh hourofday hourending he hourbeginning 时 小时 時 시",
    "minute": "minute mi 分 分钟 분",
    "zone": "timezone tz 时区 時區 시간대",
    "half": "ampm meridiem 上下午 오전오후",
    "second": "second sec ss 秒 초",
}
# Headers that have a role only just after a column with another: MM follows a year or an hour.
SEQUELS = {"month": ("year", "m mm"), "day": ("month", "d"), "minute": ("hour", "m mm min mn")}
ROW_NUMBER = r"sn|serial.*|counter"
# Marks the columns of one lane, in a table with several side by side.
LANE_IN_HEADER = r"(?i)(?<![a-z])(?:lane|ln|车道|차로)[ _#-]*(\d+)|第?(\d+) ?(?:车道|차로)"
# Headers that name a site only together.
SITE_PARTS = (("statecode", "countycode", "sitenum"), ("statecode", "countycode", "sitenumber"))

# What other words in a header say. A column's cells, not its header, decide whether it holds times.
WORDS = {
    "time": "time date datetime timestamp stamp ts dt epoch unix uts sdate created createdat lastupdate period "
    "interval day 时间 時間 日期 时刻 时次 일시 날짜 일자 시간 시각 측정일 년월일",
    "utc": "utc gmt zulu 世界时",
    "local": "local lt 当地 本地 현지",
    "standard": "lst",
    "start": "start starting begin beginning from 开始 起始 시작",
    "end": "end ending he stop to until 结束 截止 종료",
    "preferred": "atm env ambient amb outdoor outside external 环境 室外",
    "second best": "cf1 alt rolling moving running nowcast modelled modeled model slot high low sealevel msl a b 滑动 "
    "海平面 해면",
    "plain": "hourly daily mean avg average measured measurement concentration conc mass particulate particulates "
    "matter particles value level air relative rel current total of in the per barometric atmospheric station global "
    "met conditions stp resultant scalar principal reading rate sample observation observed recorded data number 统计 "
    "记录 发布 更新 집계 浓度 平均 均值 小时 日均 相对 空气 大气 监测 数据 采集 观测 值 농도 평균 상대 측정 관측 대기 "
    "시간당",
    # These rule a column out only next to a weather channel's name, since they also occur in stations' names.
    "elsewhere": "heat soil water road surface ground board box case rack shelter cabinet enclosure room pump inlet",
    "not a reading": "aqi iaqi index idx caqi cai category status flag flags qc qa validity valid unit units code id "
    "volatile nonvolatile oxides nox max maximum min minimum peak std stdev stddev sd sigma variance error uncertainty "
    "ratio percentile limit threshold standards target forecast predicted prediction capture coverage completeness "
    "numconc num nc cnt dl pcs dew dewpoint wet wetbulb chill feels apparent internal inside indoor cpu battery filter "
    "gust gusts vertical vapor vapour absolute specific uv uvb net cumulative accumulated tot probability duration "
    "voltage mv we ae method instrument offset slope zone timezone pmc coarse lag diff difference 指数 分指数 等级 "
    "级别 最高 最低 最大 最小 露点 体感 地面 累计 预报 标记 状态 지수 등급 최고 최저 최대 최소 이슬점 지면 지중 누적 "
    "예보 플래그",
}

# Parameters given by number, under the header that uses these numbers: the EEA's and the US AQS's.
PARAMETER_CODES = {
    "pollutant": {"6001": "pm25", "5": "pm10", "8": "no2", "1": "so2", "7": "o3", "10": "co"},
    "parametercode": {"88101": "pm25", "81102": "pm10", "42602": "no2", "42401": "so2", "44201": "o3", "42101": "co"},
}

# Units that a family of exports leaves unstated: a pattern in its headers joined by commas, its name, and the units.
_GASES = ("no2", "so2", "o3", "co")
CONVENTIONS = (
    (r"(?i)pm2[._]5[^,]*(atm|cf_?1|_alt)", "PurpleAir files", {"temperature": "°F"}),
    (r"측정소|측정일|이산화질소|Measurement date,Station code", "Korean stations", dict.fromkeys(_GASES, "ppm")),
    (r"測站|測項|(?i:datacreationdate)", "Taiwan's stations", dict.fromkeys(_GASES, "ppb") | {"co": "ppm"}),
    (r"\bFSP\b.*\bRSP\b", "Hong Kong's stations", {"co": "10µg/m³"}),
    (r"Total Flow,Avg Occupancy,Avg Speed", "PeMS files", {"speed": "mph", "occupancy": "fraction"}),
    (r"timestamp_local.*\bsn\b", "QuantAQ files", dict.fromkeys(_GASES, "ppb")),
)
# A channel that states no unit is not taken to be in its own if a title or another channel has one of these.
TELLTALE_UNITS = {
    "temperature": {"°F", "inHg"},
    "wind_speed": {"°F", "inHg", "mph", "knots"},
    "speed": {"°F", "mph", "ft"},
    **dict.fromkeys(_GASES[:3], frozenset({"ppb", "pphm"})),
}

HOUR_ENDING = r"(?i)(hour|period|interval|time)[\s_-]*ending"
# In the titles or the headers. The last form is that of the sensor.community archive, which does not say so.
ALL_IN_UTC = (
    r"(?i)(all data|time(stamp)?s?( are)?( in)?|time ?zone):? +(GMT|UTC)\b(?! ?[+-])|sensor_type location lat lon"
)
INVALID = frozenset({"-1", "-99", "false", "no", "n", "invalid", "missing", "无效"})
MISSING = (
    *("", "-", "--", "---", "—", "–", "/", ".", "?", "*", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none"),
    *("nil", "nd", "no data", "nodata", "missing", "\\n", "缺测", "缺失", "无", "无数据", "결측", "점검중", "자료없음"),
)

_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"
_POINTS_CHINESE = "北 北东北 东北 东东北 东 东东南 东南 南东南 南 南西南 西南 西西南 西 西西北 西北 北西北"
_POINTS_KOREAN = "북 북북동 북동 동북동 동 동남동 남동 남남동 남 남남서 남서 서남서 서 서북서 북서 북북서"
COMPASS = {
    name: 22.5 * index
    for points in (_POINTS, _POINTS_CHINESE, _POINTS_KOREAN)
    for index, name in enumerate(points.split())
}
CALM = frozenset({"calm", "c", "cv", "var", "vrb", "variable", "静", "无持续向", "정온"})

MONTHS = "january february march april may june july august september october november december"
# Hours ahead of UTC. Abbreviations with several meanings (CST, IST, BST) count only if the given zone uses them.
ZONE_HOURS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "kst": 9,
    "jst": 9,
    "hkt": 8,
    "sgt": 8,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
    "aest": 10,
    "aedt": 11,
}
