import csv
import io
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest

from dustcast.core.times import parse_bound
from dustcast.web.downloads import attachment, file_stem
from tests.support.console import HOSTILE
from tests.support.service import NOON

MIDNIGHT = NOON - 20 * 3600  # 2026-03-01 begins in Shanghai


def test_a_bare_date_is_read_in_the_sites_zone_and_tables_name_the_site(make_service, command, tmp_path):
    service = make_service(sites={"bay": {"timezone": "Asia/Shanghai", "name": "月亮湾"}})
    service.post([{"site": "bay", "time": MIDNIGHT + late, "pm25": level} for late, level in ((-60, 1), (60, 2))])
    day = {"from": "2026-03-01", "to": "2026-03-02"}

    assert [bucket["pm25"] for bucket in service.buckets("bay", **day)] == [2]
    reply = service.http.get("/v1/export/buckets", params=day | {"site": "bay"})
    [row] = csv.DictReader(io.StringIO(reply.text))
    assert (row["end"], row["pm25"], row["site_name"]) == ("2026-02-28T16:15:00Z", "2", "月亮湾")
    for path in ("alerts", "passes"):
        assert service.http.get(f"/v1/{path}", params=day | {"site": "bay"}).status_code == 200

    service.runtime.make_data_dir()
    config, out = tmp_path / "dustcast.toml", tmp_path / "out.csv"
    config.write_text('[sites.bay]\ntimezone = "Asia/Shanghai"\n')
    command("export", "air", "--site", "bay", "--from", "2026-03-01", "--out", out, "--config", config)
    assert [row["pm25"] for row in csv.DictReader(io.StringIO(out.read_text()))] == ["2"]


def test_a_day_whose_midnight_is_skipped_begins_when_the_clocks_change():
    assert parse_bound("2026-09-06", ZoneInfo("America/Santiago")) == parse_bound("2026-09-06T04:00Z", None)


@pytest.mark.parametrize("text", [HOSTILE, "a\r\nSet-Cookie: b", "月" * 128, "..", "a\u202eb"])
def test_any_text_gives_a_plain_file_name(text):
    header = attachment(file_stem(text, "air"), "csv")["Content-Disposition"]
    name = unquote(header.rpartition("''")[2]) if "filename*" in header else header.split('"')[1]
    assert header.isascii() and header.isprintable() and header.count('"') == 2
    assert name.endswith("air.csv") and name[0] != "." and len(name.encode()) < 255 and not set(name) & set('/\\<>:"')
