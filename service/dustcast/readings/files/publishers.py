"""What known exports leave unsaid. A new one is a row of `PUBLISHERS`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from dustcast.readings.files.options import DateOrder


class Publisher(NamedTuple):
    """`sign` is a pattern in the titles, the header and the first rows, whose cells are joined by commas.

    Its case does not matter.
    """

    name: str = ""
    sign: str = ""
    # The units of columns that state none.
    units: Mapping[str, str] = {}
    # Its own headers, in words of the vocabulary.
    headers: Mapping[str, str] = {}
    # Whether times end their periods.
    ending: bool = False
    # The hours by which its clock times are ahead of UTC all year.
    ahead: float | None = None
    date_order: DateOrder | None = None
    # The flags of good values, and a pattern for the headers of columns that are not 0 during a fault.
    valid: str = ""
    faults: str = ""
    # What the instrument gives in place of a measurement, in the channel's unit.
    error_values: tuple[float, ...] = ()
    # Whether its pollutants are given as an air quality index.
    gives_index: bool = False


def _headers(text: str) -> dict[str, str]:
    """From "A B: meaning; C: meaning"."""
    entries = (entry.split(": ") for entry in text.split("; "))
    return {header: meaning for headers, meaning in entries for header in headers.split()}


def _columns(names: str) -> str:
    """The sign of a line that has all these cells, in any order."""
    return "(?m:^)" + "".join(rf"(?=(?:.*,)? *(?:{name})(?:,|\n))" for name in names.split(","))


def _line(cell: str) -> str:
    return rf"(?:{cell})(?:,(?:{cell}))*\n"


# The World Air Quality Index's histories have whole numbers by day. They are known by the space after each comma, or
# else by their set of columns.
_SLASHED_DAY, _DAY = r" *\d{4}/\d\d?/\d\d?", r" *\d+[-/]\d+[-/]\d+"
_INDEX_HISTORY = "|".join(
    [
        _columns("date,pm25|pm10|o3|no2|so2|co|psi")
        + r".*\n(?=(?:.*,)? +\d+[,\n])"
        + _columns(_SLASHED_DAY)
        + _line(_SLASHED_DAY + r"| *\d+|[^\d\n,]*"),
        _columns("date,pm25,pm10,o3,no2")
        + _line("(?-i:date|pm25|pm10|o3|no2|so2|co)")
        + "(?:"
        + _columns(_DAY)
        + _line(_DAY + r"| *\d*")
        + rf")+(?!{_columns(_DAY)})",
    ]
)

_GASES = ("no2", "so2", "o3", "co")
_PPB, _PPM = dict.fromkeys(_GASES, "ppb"), dict.fromkeys(_GASES, "ppm")
_DWD = _headers(
    "TT_TU TT_10 TT TMK: temperature (°C); RF_TU RF_10 RF_STD UPM: humidity (%); P0 PP_10 P_STD PM: pressure (hPa); "
    "F FF FF_10 FM: wind speed (m/s); D DD DD_10: wind direction (°); R1 RWS_10 RSK: rainfall (mm)"
)
_KNMI = _headers(
    "T TG: temperature (0.1°C); U UG: humidity (%); P PG: sea level pressure (0.1hPa); FH FG: wind speed (0.1m/s); "
    "DD DDVEC: wind direction (°); RH: rainfall (0.1mm); SQ: sunshine"
)
_CMA = _headers(
    "TEM: temperature (°C); RHU: humidity (%); PRS: pressure (hPa); WIN_S_Avg_2mi: wind speed (m/s); "
    "WIN_D_Avg_2mi: wind direction (°); PRE_1h: rainfall (mm)"
)
_ASOS = _headers("tmpf: temperature (°F); tmpc: temperature (°C); sknt: wind speed (knots); p01i: rainfall (in)")
_EIREANN = _headers("wdsp: wind speed (knots); wddir: wind direction (°); msl: sea level pressure (hPa)")
_POWER = _headers("RH2M: humidity (%); WS10M: wind speed (m/s); WD10M: wind direction (°); PS: pressure (kPa)")
_LCD = {"temperature": "°F", "wind_speed": "mph", "pressure": "inHg", "rainfall": "in"}

# The first that fits is used.
PUBLISHERS = (
    Publisher("PurpleAir files", r"pm2[._]5[^,]*(atm|cf_?1|_alt)", {"temperature": "°F"}),
    Publisher("AirKorea files", r"(?s)측정(소|일).*\b(20\d{8}(\.0)?|20\d\d-\d\d-\d\d:\d\d)(,|\n)", _PPM, ending=True),
    Publisher("Korean stations", "측정소|측정일|이산화질소|" + _columns("Measurement date,Station code"), _PPM),
    Publisher("Taiwan's stations", r"測站|測項|AMB_TEMP|datacreationdate", _PPB | {"co": "ppm"}),
    Publisher("Hong Kong's stations", r"\bFSP\b.*\bRSP\b|\bRSP\b.*\bFSP\b", {"co": "10µg/m³"}),
    Publisher("PeMS files", _columns("Total Flow,Avg Occupancy,Avg Speed"), {"speed": "mph", "occupancy": "fraction"}),
    Publisher("QuantAQ files", _columns("timestamp_local,sn"), _PPB),
    Publisher("sensor.community files", _columns("sensor_type,location,lat,lon"), ahead=0),
    Publisher("EEA files", _columns("samplingpoint,pollutant,start,end"), ahead=1),
    Publisher("OpenAQ's archive files", r"(?m)^(?=.*location.?id)(?=.*sensors.?id).*\bdate.?time(,|$)", ending=True),
    Publisher(
        "UK-AIR files",
        r"\(hourly measured\)|\b[vprn][ ,][um]gm-3",
        ending=True,
        ahead=0,
        date_order="dmy",
        valid="v r p p* n",
    ),
    Publisher("AirNow-Tech files", _columns("Site AQS,QC Code"), valid="0 1 2 3"),
    Publisher("BAM monitors", r"\bBAM\b|Qtot", faults="[MILRNFPCT]", error_values=(985, 995, 9985, 9995)),
    Publisher("DustTrak files", r"dusttrak|PM10 \[mg/m3\],TOTAL", headers={"TOTAL [mg/m3]": "TSP (mg/m3)"}),
    Publisher("DWD files", _columns(r"STATIONS_ID,MESS_DATUM\w*"), headers=_DWD, ahead=0),
    Publisher("KNMI files", _columns("(?:# *)?STN,YYYYMMDD"), headers=_KNMI, ahead=0),
    Publisher("CMA files", _columns("Station_Id_[Cd]"), headers=_CMA, ahead=0),
    Publisher("ASOS files", _columns("station,valid,tmp[fc]|sknt"), headers=_ASOS, ahead=0),
    Publisher("Met Éireann files", _columns("date,ind,rain,temp"), headers=_EIREANN, ahead=0),
    Publisher("NASA POWER files", _columns("YEAR,MO,DY"), headers=_POWER),
    Publisher("NOAA's local records", r"HourlyDryBulbTemperature(?s:.*)\n[^\n]*FM-1", _LCD),
    Publisher("Meteostat files", _columns("temp,dwpt,rhum,prcp"), {"wind_speed": "km/h"}),
    Publisher("German files", r"\bDatum,(Uhr)?zeit", date_order="dmy"),
    Publisher("The World Air Quality Index's files", _columns("Specie,count,min,max,median"), gives_index=True),
    Publisher("The World Air Quality Index's files", _INDEX_HISTORY, gives_index=True),
)


def recognise(opening: str) -> Publisher:
    return next((publisher for publisher in PUBLISHERS if re.search(publisher.sign, opening, re.I)), Publisher())
