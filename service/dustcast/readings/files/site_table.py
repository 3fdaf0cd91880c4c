"""Reads a city's list of sites as each site's settings."""

import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from dustcast.core.positions import Datum
from dustcast.readings.files.headers import compact
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.reader import naming
from dustcast.readings.files.records import Column, Records, read_records
from dustcast.settings.edits import Edits
from dustcast.settings.load import Settings
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.errors import DustcastError

MOST_SITES = 200_000

_NAMES = (
    "displayname sitename stationname locationname label 显示名称 站点名称 点位名称 监测点名称 监测点位名称 测点名称 "
    "站名 名称 工地名称 项目名称 측정소명"
)
_IDS = (
    "siteid sitecode stationid stationcode locationid siteno stationno id code station 站点编号 站点编码 站点代码 "
    "站点id 点位编号 点位编码 点位id 监测点编号 监测点编码 测点编号 站号 编号 编码 站点 点位 监测点 监测点位 측정소코드"
)
_LIMITS = (
    "{0}threshold {0}limit threshold{0} limit{0} fixedthreshold{0} {0}阈值 {0}限值 {0}报警值 {0}报警阈值 {0}预警值 {0}"
)
_DATUMS: dict[Datum, str] = {
    "gcj02": "gcj(?:02)?|amap|gaode|tencent|高德|腾讯|火星|国测局",
    "bd09": "bd09(?:ll)?|baidu|百度",
    "wgs84": "wgs(?:19)?84|gps|cgcs2000|天地图",
}


def _in_any_datum(headings: str) -> str:
    datums = ("gcj02", "gcj", "bd09", "wgs84", "gps", "amap", "baidu", "高德", "腾讯", "百度")
    return " ".join([headings, *(f"{of}{word} {word}{of}" for word in headings.split() for of in datums)])


_COLUMNS = {
    # A list that has names and no ids uses its names as ids.
    "site": Column("text", f"{_IDS} name {_NAMES}", required=True),
    "name": Column("text", _NAMES),
    "latitude": Column("text", _in_any_datum("latitude lat 纬度 北纬 위도")),
    "longitude": Column("text", _in_any_datum("longitude lon lng long 经度 东经 경도")),
    "position": Column("text", _in_any_datum("position coordinates latlon lnglat lonlat latlng 坐标 经纬度")),
    "datum": Column("text", "crs coordinatesystem 坐标系 坐标类型"),
    "groups": Column("text", "group district area 分组 组 片区 区域 所属区域 街道 所属街道 区县 所属区县 行政区"),
    **{f"{name}_threshold": Column("number", _LIMITS.format(name), channel=name) for name in POLLUTANTS},
    "device": Column(
        "text", "mn devicemn hj212mn deviceid mn号 mn码 mn编码 设备mn 设备mn号 设备编号 设备编码 设备号 设备"
    ),
    "password": Column("text", "pw devicepassword hj212password 密码 访问密码 设备密码"),
    "timezone": Column("text", "tz 时区"),
    "step_minutes": Column("number"),
    "traffic_from": Column("text", "车流来源"),
    "weather_from": Column("text", "气象来源"),
}
_LISTS = ("groups", "traffic_from", "weather_from")
_ANGLE = re.compile(r"([-+]?[\d.]+)(?: ?[°度:d] ?(?:([\d.]+) ?['′分:]? ?(?:([\d.]+) ?(?:[\"秒]|''|′′)?)?)?)?")
_HEMISPHERES = {"latitude": ("n|北纬", "s|南纬"), "longitude": ("e|东经", "w|西经")}


class SiteTable(NamedTuple):
    """`sites` has the settings that each row gives, as in a `[sites.ID]` table. `notes` say how the file was read."""

    sites: dict[str, dict[str, Any]]
    notes: list[str]

    def over(self, settings: Settings) -> Settings:
        edits = Edits()
        for site, changes in self.sites.items():
            try:
                edits.of(site).change(changes)
            except ValueError as error:
                raise DustcastError(f"{site}: {error}") from None
        return edits.over(settings)


def read_site_table(path: Path, options: ReadOptions, settings: Settings, datum: Datum | None = None) -> SiteTable:
    """Positions are in `datum`, or else in the one that the file names, or else in that of `[defaults]`."""
    records = read_records(path, _COLUMNS, options, settings)
    sites: dict[str, dict[str, Any]] = {}
    with naming(path):
        if not 0 < len(records.table) <= MOST_SITES:
            raise DustcastError(f"it has {len(records.table):,} rows of sites; it can have 1 to {MOST_SITES:,}")
        if len(records.headers) == 1:
            raise DustcastError(f"it has nothing to set; name a column with --column: {', '.join(_COLUMNS)}")
        usual, datums = datum or _datum_of(records) or settings.defaults.datum, set()
        for row in records.table.to_pylist():
            try:
                own = datum or _named_datum(row["datum"] or usual)
                if own is None:
                    raise ValueError(f"{row['datum']!r} is not a datum; use one of {', '.join(_DATUMS)}")
                given = _settings_in(row) | _position_in(row, own)
                if sites.setdefault(row["site"], given) != given:
                    raise ValueError("an earlier row gives the same site other values")
            except (ValueError, DustcastError) as error:
                raise DustcastError(f"row {row['row']} ({row['site']}): {error}") from None
            datums |= {own} if "latitude" in given else set()
    notes = [f"{name:<16} {header!r}" for name, header in records.headers.items()]
    notes += [f"{'not used':<16} {', '.join(records.unused)}"] if records.unused else []
    notes += [f"{'positions':<16} read as {' and '.join(sorted(datums))}; --datum says otherwise"] if datums else []
    return SiteTable(sites, notes)


def _datum_of(records: Records) -> Datum | None:
    headers = " ".join(records.headers.get(name, "") for name in ("latitude", "longitude", "position"))
    return _named_datum(headers) or _named_datum(records.titles)


def _named_datum(text: str) -> Datum | None:
    named = [datum for datum, words in _DATUMS.items() if re.search(words, compact(text))]
    if len(named) > 1:
        raise DustcastError(f"it names {' and '.join(named)}; say which its positions are in with --datum")
    return named[0] if named else None


def _settings_in(row: dict[str, Any]) -> dict[str, Any]:
    given = {"name": " ".join((row["name"] or "").split()), "timezone": row["timezone"]}
    given["step_minutes"] = row["step_minutes"] and int(row["step_minutes"])
    given |= {name: re.findall(r"[^,;，；、|\s](?:[^,;，；、|\n]*[^,;，；、|\s])?", row[name] or "") for name in _LISTS}
    given["fixed_threshold"] = {name: limit for name in POLLUTANTS if (limit := row[f"{name}_threshold"]) is not None}
    if re.fullmatch(r"(?i)\d(\.\d+)?e\+\d+", row["device"] or ""):
        raise ValueError(f"a spreadsheet has rounded the device's number to {row['device']}; format its cells as text")
    given["hj212"] = {key: row[name] for key, name in (("mn", "device"), ("password", "password")) if row[name]}
    return {name: value for name, value in given.items() if value}


def _position_in(row: dict[str, Any], datum: Datum) -> dict[str, Any]:
    texts = [row["latitude"], row["longitude"]]
    if not any(texts) and row["position"]:
        texts = _latitude_first(row["position"])
    if not any(texts):
        return {}
    if not all(texts):
        raise ValueError("it has only one of latitude and longitude")
    latitude, longitude = (_degrees(text, axis) for text, axis in zip(texts, _HEMISPHERES, strict=True))
    if abs(latitude) > 90 or abs(longitude) > 180:
        raise ValueError(
            f"latitude {latitude:g} and longitude {longitude:g} are no place; are they the wrong way round?"
        )
    # Lists that are kept by machines have 0, 0 for a place that is not known.
    return {"latitude": latitude, "longitude": longitude, "datum": datum} if latitude or longitude else {}


def _latitude_first(position: str) -> list[str]:
    """Chinese maps give the longitude first and others the latitude, so the cell itself must show which."""
    parts = re.split(r"\s*[,，;；/]\s*", position.strip("()（） "))
    parts = parts if len(parts) == 2 else position.split()
    if len(parts) != 2:
        raise ValueError(f"{position!r} is not a latitude and a longitude")
    for one, other in (parts, parts[::-1]):
        if re.search("(?i)[ew东西]", other) or (not re.search("(?i)[ns北南]", other) and abs(_degrees(other)) > 90):
            return [one, other]
    raise ValueError(f"either part of {position!r} could be the latitude; give it a column of its own, or add N and E")


def _degrees(cell: str, axis: str = "longitude") -> float:
    """From decimal degrees, or from degrees, minutes and seconds."""
    text = unicodedata.normalize("NFKC", cell.replace("º", "°")).lower().translate(str.maketrans("’‘”“−,", "''\"\"-."))
    positive, negative = _HEMISPHERES[axis]
    match = _ANGLE.fullmatch(re.sub(f"^(?:{positive}|{negative})|(?:{positive}|{negative})$", "", text).strip())
    try:
        whole, minutes, seconds = (abs(float(part or 0)) for part in (match.groups() if match else ()))
        if max(minutes, seconds) >= 60:
            raise ValueError
    except ValueError:
        raise ValueError(f"{cell!r} is not a {axis}") from None
    return round((whole + minutes / 60 + seconds / 3600) * (-1 if re.search(f"-|{negative}", text) else 1), 7)
