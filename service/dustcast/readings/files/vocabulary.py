"""The words that exports use. A new publisher is supported by adding words here.

Entries are separated by spaces and written without their own spaces or punctuation: `windspeed` stands for
"Wind Speed", "wind_speed" and "WindSpeed". Every spelling of PM2.5 is first folded to `pm25`.
"""

# Names that mean the channel whatever else the header holds, such as a station's name.
NAMES = {
    "pm25": "pm25 pm02 fineparticulatematter fineparticulates fineparticles 细颗粒物 細懸浮微粒 초미세먼지",
    "pm10": "pm10 可吸入颗粒物 懸浮微粒 미세먼지",
    "tsp": "tsp totalsuspendedparticulates totalsuspendedparticulate totalsuspendedparticles totalsuspended pmtotal "
    "totalpm totaldust 总悬浮颗粒物 总悬浮微粒 總懸浮微粒 总尘 총부유먼지",
    "no2": "no2 nitrogendioxide 二氧化氮 이산화질소",
    "so2": "so2 sulphurdioxide sulfurdioxide 二氧化硫 아황산가스 이산화황",
    "o3": "o3 ozone 臭氧 오존",
    "co": "carbonmonoxide 一氧化碳 일산화탄소",
    "temperature": "temperature temp temperatur lufttemperatur temperatura 温度 溫度 气温 氣溫 기온 온도",
    "humidity": "humidity relhum feuchte luftfeuchte luftfeuchtigkeit humedad 湿度 濕度 습도",
    "pressure": "pressure luftdruck surfacepressure barometer 气压 氣壓 大气压 大气压力 기압",
    "wind_speed": "windspeed windspd windvelocity windgeschwindigkeit 风速 風速 풍속",
    "wind_direction": "winddirection winddir winddirec windbearing windrichtung winddeg 风向 風向 풍향",
    "illumination": "illumination illuminance lightintensity 光照 光照度 照度 光照强度 조도",
    "radiation": "radiation irradiance solarrad 辐射 总辐射 太阳辐射 일사 일사량",
    "rainfall": "rainfall precipitation niederschlag 降水 降水量 降雨 降雨量 雨量 강수량 강우량",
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
    "stationsid stationidc stationidd stn estacion "
    "站点编号 站点编码 站点代码 监测点编码 监测点编号 站号 站点 站点名称 站名 监测点 监测点名称 监测站 点位 点位名称 "
    "测站 測站 设备编号 设备id 측정소코드 측정소 측정소명 지점 지점번호 지점명 sensor city cityname 城市 城市名称",
    "lane": "lane laneid lanenumber laneno lanenum lanename 车道 车道号 车道编号 차로 차로번호 차선",
    "direction": "directionoftravel traveldirection direction lanedirection 方向 방향",
    "parameter": "parameter parametername paramname param paramid pollutant airpollutant pollutantname pollutantid "
    "indicator item itemname specie magnitud 测项 因子 "
    "species speciescode variable valuetype measurand component metric phenomenon parametercode field 污染物 监测项目 "
    "监测因子 项目 指标 參數 参数 測項 항목 측정항목 항목명 type",
    "value": "rawconcentration rawconc value samplemeasurement concentration conc measurement reading result "
    "measuredvalue scaledvalue rawvalue pv pollutantavg arithmeticmean 浓度 数值 监测值 浓度值 值 측정값 농도 값 "
    "paramvalue parametervalue pollutantvalue measurementvalue samplevalue observedvalue obsvalue datavalue valor wert "
    "median",
    "unit": "unit units unitofmeasure unitsofmeasure unitofmeasurement concunit parameterunits reportingunits uom "
    "paramunit paramunits parameterunit valueunit measurementunit paramstdunitofmeasure 单位 單位 단위",
    "validity": "validity valid isvalid qcname 有效性",
    "duration": "sampleduration duration averagingtime averagingperiod averaginginterval avgperiod avgtime aggtype "
    "aggregation averaging periodlabel period resolution timeresolution interval frequency timebase datatype 数据类型 "
    "时间类型 统计周期 平均时间 时间粒度",
    "status": "status statusunits statusunit",
    "year": "year yr yyyy ano anio jahr 年 年份 년 연도 년도",
    "month": "month mon mo mes monat 月 月份 월",
    "day": "day dd dy dia dayofmonth 日 일",
    "hour": "hour hr hh hourofday hourending he hourbeginning 时 小时 時 시",
    "minute": "minute mi 分 分钟 분",
    "zone": "utcoffset gmtoffset offsetutc offsetfromutc tzoffset timezoneoffset utcoffsethours utcoffsetseconds "
    "timezone tz offset 时差 时区 時區 시간대",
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
    "interval day datum uhrzeit zeit fecha hora yyyymmdd 时间 時間 日期 时刻 时次 "
    "일시 날짜 일자 시간 시각 측정일 년월일",
    "utc": "utc gmt zulu 世界时",
    "local": "local lt 当地 本地 현지",
    "standard": "lst",
    "start": "start starting begin beginning from 开始 起始 시작",
    "end": "end ending he stop to until 结束 截止 종료",
    "preferred": "atm env ambient amb outdoor outside external 环境 室外",
    "second best": "cf1 alt rolling moving running nowcast modelled modeled model slot high low sealevel msl a b 滑动 "
    "海平面 해면",
    "plain": "mc airquality "
    "hourly daily mean avg average measured measurement concentration conc mass particulate particulates "
    "matter particles value level air relative rel current total of in the per barometric atmospheric station global "
    "met conditions stp resultant scalar principal reading rate sample observation observed recorded data number 统计 "
    "记录 发布 更新 집계 浓度 平均 均值 小时 日均 相对 空气 大气 监测 数据 采集 观测 值 농도 평균 상대 측정 관측 대기 "
    "시간당",
    # These rule a column out only next to a weather channel's name, since they also occur in stations' names.
    "elsewhere": "heat soil water road surface ground board box case rack shelter cabinet enclosure room pump inlet",
    # The kinds of column that say whether values can be used.
    "validity": "validity valid isvalid usable passed 有效 有效性 是否有效 유효",
    "fault": "invalid isinvalid error errors err fault faults flagged 故障 无效",
    "flag": "flag flags qc qa qaqc qcflag 标记 标识 标志 标志位 质控 플래그",
    "status": "status quality 状态 상태",
    "not a reading": "aqi iaqi index idx caqi cai category unit units code id frequency noise basemc refmc referencemc "
    "volatile nonvolatile oxides nox max maximum min minimum peak std stdev stddev sd sigma variance error uncertainty "
    "ratio percentile limit threshold standards target forecast predicted prediction capture coverage completeness "
    "numconc num nc cnt dl pcs dew dewpoint wet wetbulb chill feels apparent internal inside indoor cpu battery filter "
    "gust gusts vertical vapor vapour absolute specific uv uvb net cumulative accumulated tot probability duration "
    "voltage mv we ae method instrument offset slope zone timezone pmc coarse lag diff difference 指数 分指数 等级 "
    "级别 最高 最低 最大 最小 露点 体感 地面 累计 预报 지수 등급 최고 최저 최대 최소 이슬점 지면 지중 누적 "
    "예보",
}

FLAG_SENSES = ("validity", "fault", "flag", "status")
# Beside a flag's own word, these leave it a flag for any column.
FLAG_FILLERS = "code name is system instrument sensor device analyser analyzer monitor condition row 设备 仪器 运行 码"
# Words that tell one column of a pollutant from another, but not as stations do.
VARIANTS = (
    "raw corrected corr uncorrected calibrated uncalibrated cal adjusted adj compensated ratified provisional "
    "validated final filled imputed interpolated smoothed filtered scaled estimated reference ref base standard std "
    "sensor channel ch primary secondary dry real realtime rt instant inst bam teom fidas fdms opc neph pms sds sps "
    "optical gravimetric fem frm epa lrapa 原始 修正 校准 校正 审核 实况 标况 实时 折算"
)

# Parameters given by number, under the header that uses these numbers: the EEA's, the US AQS's and Spain's.
PARAMETER_CODES = {
    "pollutant": {"6001": "pm25", "5": "pm10", "8": "no2", "1": "so2", "7": "o3", "10": "co"},
    "parametercode": {"88101": "pm25", "81102": "pm10", "42602": "no2", "42401": "so2", "44201": "o3", "42101": "co"},
    "magnitud": {"9": "pm25", "10": "pm10", "8": "no2", "1": "so2", "14": "o3", "6": "co"}
    | {"81": "wind speed", "82": "wind direction", "83": "temperature", "86": "humidity", "87": "pressure"},
}

# A channel that states no unit is not taken to be in its own if a title or another channel has one of these.
TELLTALE_UNITS = {
    "temperature": {"°F", "inHg"},
    "wind_speed": {"°F", "inHg", "mph", "knots"},
    "speed": {"°F", "mph", "ft"},
    **dict.fromkeys(("no2", "so2", "o3"), frozenset({"ppb", "pphm"})),
}

# Patterns for what the titles or the headers may say.
PERIOD_ENDING = (
    r"(?i)(hour|period|interval|time)[\s_-]*end(ing|ed)|\b(hour|period|interval)-end\b|\bend[- ]stamped"
    r"|\bend[\s_-]+of[\s_-]+([\w-]+ ){0,3}(hour|period|interval|average)s?\b(?!\W*\d)"
    r"|(preceding|previous) (hour|\d+ min)"
    r"|(stamps?|times?|time ?base|labels?)( is| are|:)? (at )?(the )?ends?\b(?!\W*\d)"
    r"|(时段|小时|周期|区间)的?(结束|末|终止|截止)|[为是指](结束|截止)时[间刻]|前[一1]个?小时|종료 ?(시각|시간) ?기준"
)
PERIOD_STARTING = r"(?i)(hour|period|interval)[\s_-]*(begin|start)|\b(start|beginning)[\s_-]+of[\s_-]+\w"
ZONE_FOLLOWS = (
    r"(?i)(?:all data|\b(?:times|time ?stamps?|time in)(?: (?:are|is|all|given|shown|reported|recorded|logged|in|use))*"
    r"|time ?zone|utc offset|时区|时间均?[为是])[ :：=(]*"
)
STANDARD_TIME = r"(?i)standard time|\bLST\b|(no|not|without)\b.{0,30}(daylight|summer time|\bDST)"
INDEX = (
    r"(?i)(?<![a-z])[ic]?aqi(?![a-z])|(air quality|pollution|sub)[ _-]?ind(ex|ices)"
    r"|index (values?|scale)|指数|指數|지수"
)
INDEX_SCALE = r"(?i)sub-?ind(ex|ices)|iaqi|(aqi|index) (scale|values)|not concentrations|分指数"
DUST = (
    r"(?i)pm[\W_]*(2|10)|^pm\W*(\(.*)?$|dust|teom|aerosol|partic(ul|les?.*g/m)"
    r"|\bconc\b|^conc|mass.?conc|(?-i:MC)(?![a-z])|颗粒物|扬尘|粉尘|^浓度|먼지"
)
TRAFFIC = (
    r"(?im)traffic|veh|car|bus|truck|lorr|hgv|cycl|bike|occ|head|queue|fleet|^(total )?volume$"
    r"|车|交通|占有|교통|통행|차"
)

# What a flag may say. Its letters and numbers mean different things to different publishers: see `flags.py`.
GOOD_FLAGS = (
    r"v|ok(ay)?|good|valid(ated)?|normal|pass(ed)?|(un|not )?(verified|ratified|validated|checked)|provisional|final"
    r"|preliminary|approved|accepted|measured|measuring|sampling|sample|online|active|running|calibrated|.*ready|none"
    r"|raw|uncalibrated|in (service|operation|use)"
    r"|no (error|fault|flag|alarm)s?|-+|正常|有效|在线|合格|.*审核|超标|无|无(故障|异常)|정상|유효"
)
BAD_FLAGS = (
    r"in ?va?l|not valid|bad|fault|fail|err|calib|^cal$|maint|service|suspect|reject|missing|no ?data|offline|down|zero"
    r"|span|warm|power|audit|purge|insufficient|<samp|void|无效|故障|校准|校零|标定|维护|异常|离线|停运|缺测|점검|무효|이상|교정"
)
# A column with one of these gives the air's category, and is no flag.
CATEGORIES = r"moderate|unhealthy|hazardous|satisfactory|^fair$|^优$|^良$|污染|보통"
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
