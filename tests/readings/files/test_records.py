import pytest

from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.records import SITE_COLUMN, TIME_COLUMN, Column, read_records
from dustcast.readings.files.site_table import read_site_table
from dustcast.settings.load import Settings
from dustcast_models.errors import DustcastError
from tests.readings.files.test_formats import workbook

LOG = {
    "site": SITE_COLUMN,
    "issued_at": Column("time", "发布时间"),
    "time": TIME_COLUMN,
    "truck": Column("text", "车牌号"),
    "litres": Column("number", "用水量"),
    "period_minutes": Column("number"),
    "temperature": Column("number", channel="temperature"),
    "rainfall": Column("number", channel="rainfall"),
}


@pytest.fixture
def written(tmp_path):
    def written(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return written


def rows(path, **options):
    table = read_records(path, LOG, ReadOptions(**options), Settings(defaults={"timezone": "Asia/Shanghai"})).table
    return [{name: str(value) for name, value in row.items() if value is not None} for row in table.to_pylist()]


def test_a_log_with_titles_a_date_and_a_clock_and_a_footer(written):
    text = "洒水记录\n站点;日期;时间;车牌号;用水量(升)\n东四;2024年3月1日;10:05;京A1;1,5\n"
    text += "\n007;2024年3月1日;11:00;;\n制表人：某\n"
    assert rows(written(text.encode("gbk"))) == [
        {"row": "3", "site": "东四", "time": "2024-03-01 02:05:00+00:00", "truck": "京A1", "litres": "1.5"},
        {"row": "5", "site": "007", "time": "2024-03-01 03:00:00+00:00"},
    ]


def test_times_may_lie_ahead_and_units_are_converted(written):
    text = "issued_at,time,period_minutes,Temp (°F),Rain (mm)\n2099-01-01T00:00Z,2099-01-01 11:00,180,50,90\n"
    (row,) = rows(written(text), site="a")
    assert (row["site"], row["issued_at"][11:16], row["time"][11:16]) == ("a", "00:00", "03:00")
    assert (float(row["temperature"]), float(row["rainfall"])) == pytest.approx((10, 0.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,litres\na,1", "--column time=HEADER"),
        ("site,time\na,2024-03-01\nb,soon\n", r"no readable time: 1 \(first: row 3, 'soon'"),
        ("site,time\na,\nb,2024-03-01\n", r"no time: 1 \(first: row 2"),
        ("site,time\n,2024-03-01\n", "no site"),
        ("site,time\n..,2024-03-01\n", "bad id"),
        ("site,time,litres\na,2024-03-01,lots\n", "litres values that are not numbers"),
        ("site,time,litres,litres\na,2024-03-01,1,2\n", "--column 'litres=#3'"),
    ],
)
def test_one_bad_cell_refuses_the_table(written, text, message):
    with pytest.raises(DustcastError, match=message):
        rows(written(text))


def sites(path, datum=None, **defaults):
    settings = Settings(defaults=defaults)
    return read_site_table(path, ReadOptions(), settings, datum).over(settings).sites


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("site,latitude,longitude\na,39.915,116.404", {}),
        ("Station ID;Lon;Lat\na;116,404;39,915", {}),
        ("id,lat,lng\na,39.916404,116.410244", {"datum": "gcj02"}),
        ("站点编号,经度(GCJ-02),纬度(GCJ-02)\na,116.410244,39.916404", {}),
        ("点位编码,百度经度,百度纬度\na,116.416627,39.922700", {}),
        ('点位表（高德坐标）\n编号,经纬度\na,"116.410244,39.916404"', {}),
        ("site,position,坐标系\na,39.922700 116.416627,BD-09", {}),
        ("站点,东经,北纬\na,116°24′14.4″,北纬39度54分54秒", {}),
    ],
)
def test_spellings_of_a_position(written, text, given):
    own = sites(written(text), **given)["a"]
    assert (own.latitude, own.longitude) == pytest.approx((39.915, 116.404), abs=2e-6)


def test_a_citys_workbook(written):
    table = [
        ["扬尘监测点位一览表"],
        ["序号", "点位编号", "点位名称", "所属街道", "PM10限值(mg/m³)", "PM2.5阈值", "备注"],
        [1, 1001, "月亮湾\n工地", "南山、招商", 0.15, None, "新建"],
        [2, "B-2", "C", None, None, 35, None],
    ]
    one, other = sites(written(workbook(说明=[["见下页"]], 点位=table))).values()
    assert (one.name, one.groups, one.fixed_threshold) == ("月亮湾 工地", ("南山", "招商"), {"pm25": 40, "pm10": 150})
    assert (other.name, other.groups, other.fixed_threshold) == ("C", (), {"pm25": 35, "pm10": 120})


def test_a_name_that_looks_like_a_unit_is_no_part_of_the_header(written):
    assert list(sites(written("site,name,group,lat,lon\na,Station,C,,\nb,Mill,D,1,2\n"))) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,lat,lon\na,116.4,39.9", "row 2 .* wrong way round"),
        ("site,lat,lon\na,39.9,", "only one of"),
        ("site,lat,lon\na,39°75′,116", "is not a latitude"),
        ('site,position\na,"39.47,75.99"', "could be the latitude"),
        ("site,lat,lon,datum\na,39,116,Beijing54", "not a datum"),
        ("site,name\na,One\na,Two", "row 3 .* earlier row"),
        ("site,pm10 limit\na,-5", "fixed_threshold"),
        ("site,mn\na,8.88889E+13", "format its cells as text"),
        ("site,colour\na,red", "nothing to set"),
    ],
)
def test_a_doubtful_list_of_sites_is_refused(written, text, message):
    with pytest.raises(DustcastError, match=message):
        sites(written(text))
