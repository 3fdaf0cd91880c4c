import csv
import io
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.core.render.table_files import csv_bytes
from dustcast.operations.export import export
from dustcast.operations.runtime import Runtime
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS
from dustcast_models.data.readings import TIME, conform
from dustcast_models.errors import DustcastError
from tests.support.service import NOON

APP = build_app()
AWKWARD = ["=1+1", "'=x", "+a", "-3", "@b", " =c", " padded ", 'a,"b"', "月亮湾/1", "007", "1.0", "NA", '="7"', "＝d"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(APP, line.split(), catch_exceptions=False).output


def write(tmp_path, name, *rows):
    (tmp_path / name).write_text("\n".join(rows) + "\n", encoding="utf-8")


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode())))


def stored(tmp_path):
    return Runtime.for_command(None, tmp_path / "dustcast-data")


def test_overlapping_files_merge_and_importing_twice_changes_nothing(run, tmp_path):
    write(tmp_path, "a.csv", "time,lane,volume,speed", "2024-03-01 10:01,1,5,50", "2024-03-01 10:00,1,3,40")
    write(tmp_path, "b.csv", "time,lane,volume", "2024-03-01 10:01,1,7", "2024-03-01 10:20,1,1")
    exports = []
    for _ in range(2):
        assert "Imported 4 readings" in run("import a.csv b.csv --site road --timezone Asia/Shanghai")
        assert "Wrote 2 rows" in run("export buckets --out buckets.csv")
        assert "Wrote 3 rows" in run("export traffic --out traffic.csv")
        exports.append([rows_of((tmp_path / name).read_bytes()) for name in ("buckets.csv", "traffic.csv")])
    assert exports[0] == exports[1]
    assert [(row["end"], row["volume"], row["speed"]) for row in exports[0][0]] == [
        ("2024-03-01T02:15:00Z", "10", "47"),
        ("2024-03-01T02:30:00Z", "1", ""),
    ]
    assert "Wrote 1 rows" in run(
        "export traffic --out t.parquet --from 2024-03-01T10:01 --to 2024-03-01T02:20Z --timezone Asia/Shanghai"
    )


def test_importing_again_stores_nothing_more_yet_wins_over_what_came_between(run, tmp_path):
    write(tmp_path, "a.csv", "site,time,pm25", "a,2024-03-01T10:00Z,5")
    write(tmp_path, "b.csv", "site,time,pm25,pm10", "a,2024-03-01T10:00Z,7,9")
    for name in "abaa":
        run(f"import {name}.csv")
    assert len(list(tmp_path.rglob("*.parquet"))) == 2
    assert stored(tmp_path).history.readings("air", ["a"]).select(["pm25", "pm10"]).to_pylist() == [
        {"pm25": 5, "pm10": 9}
    ]


def test_a_running_service_sees_each_import_at_once(service, read):
    def load(value):
        rows = "".join(f"{NOON - 60 * ago},{value}\n" for ago in range(1, 121))
        service.runtime.import_readings(read(f"time,pm25\n{rows}").chunks)
        service.clock.now += 1

    service.cycle()
    for value in (40, 80, 40, 40):
        load(value)
        assert [site["id"] for site in service.http.get("/v1/sites").json()["sites"]] == ["s"]
        assert {bucket["pm25"] for bucket in service.buckets("s")} == {value}
        service.cycle()
        assert service.site("s", "forecast").json()["points"][0]["expected"] == pytest.approx(value, rel=0.2)


def test_alerts_export_with_the_service_stopped(run, tmp_path):
    with pytest.raises(DustcastError, match="check --data-dir"):
        run("export alerts --out alerts.csv")
    stored(tmp_path).make_data_dir()
    assert "Wrote 0 rows" in run("export alerts --out alerts.csv")
    assert (tmp_path / "alerts.csv").read_text().startswith("id,site,kind,state,")


def test_a_failed_import_leaves_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr("dustcast.buckets.imports._BUFFERED_ROWS", 1)
    write(tmp_path, "good.csv", "site,time,pm25", "a,2024-03-01T10:00Z,5")
    write(tmp_path, "bad.csv", "site,time,pm25", "a,01/02/2024,5")
    with pytest.raises(DustcastError, match=r"bad\.csv.*--date-order"):
        run("import good.csv bad.csv")
    assert stored(tmp_path).history.latest() == {}
    assert not list(tmp_path.rglob("*.parquet"))


def test_convert_tells_what_it_understood(run, tmp_path):
    write(tmp_path, "in.csv", "Date;Temp [°F];Vehicles;Lane;Notes", "13.03.2024 10:00;50;7;1;", "Total;;7;;")
    told = run("convert in.csv --out out.csv --site a --timezone Europe/Berlin")
    for part in ("'Temp [°F]' in °F", "Notes", "Europe/Berlin", "2024-03-13T09:00:00Z", "day first", "row 3, 'Total'"):
        assert part in told
    rows = rows_of((tmp_path / "out.csv").read_bytes())
    assert [{name: cell for name, cell in row.items() if cell} for row in rows] == [
        {"site": "a", "time": "2024-03-13T09:00:00Z", "temperature": "10"},
        {"site": "a", "lane": "1", "time": "2024-03-13T09:00:00Z", "volume": "7"},
    ]
    assert "Imported 2 readings" in run("import out.csv")


def test_a_failed_convert_keeps_the_old_output_and_the_input(run, tmp_path):
    write(tmp_path, "good.csv", "site,time,pm25", "a,2024-03-01T10:00Z,5")
    write(tmp_path, "out.csv", "old")
    with pytest.raises(DustcastError, match=r"cannot read missing\.csv"):
        run("convert good.csv missing.csv --out out.csv")
    with pytest.raises(DustcastError, match="would overwrite"):
        run("convert good.csv --out good.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["good.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old\n"


def test_no_cell_starts_a_formula():
    table = pa.table({"=name": [*AWKWARD, "\t=e", "\r=f"], "list": [["-x", "y"]] * 16, "number": [-1.5] * 16})
    header, *rows = csv.reader(io.StringIO(csv_bytes(table).decode()))
    assert not [cell for row in [header, *rows] for cell in row[:2] if cell.lstrip()[:1] in "=+-@＝"]
    assert rows[0] == ["'=1+1", "'-x;y", "-1.5"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_imports_again_unchanged(run, read, tmp_path, monkeypatch, kind, ending):
    monkeypatch.setattr("dustcast.operations.export.PART_ROWS", 10)
    draw, size = np.random.default_rng(3), 200
    columns = {name: draw.uniform(CHANNELS[name].low, CHANNELS[name].high, size).round(3) for name in FIELDS[kind]}
    columns = {name: np.where(draw.random(size) < 0.2, np.nan, values) for name, values in columns.items()}
    columns["time"] = pa.array(draw.integers((NOON - 86_400) * 10**6, NOON * 10**6, size), TIME)
    columns |= {name: random.Random(name).choices([*map(str.strip, AWKWARD)], k=size) for name in ("site", "lane")}
    original = conform(pa.table(columns), kind)
    stored(tmp_path).import_readings([(kind, original)])
    run(f"export {kind} --out out.{ending}")
    assert read(tmp_path / f"out.{ending}", site=None).table(kind).sort_by("time") == original.sort_by("time")


def test_large_exports_come_in_parts_that_cover_each_bucket_once(tmp_path, monkeypatch):
    monkeypatch.setattr("dustcast.operations.export.PART_ROWS", 50)
    times = pa.array((NOON - 60 * np.arange(1, 901)) * 10**6, TIME)
    runtime = stored(tmp_path)
    runtime.import_readings(
        [("air", conform(pa.table({"site": ["a"] * 900, "time": times, "pm25": [5] * 900}), "air"))]
    )
    assert max(map(len, export(runtime, "air").tables)) <= 51
    parts = list(export(runtime, "buckets").tables)
    assert len(parts) > 1
    assert pa.concat_tables(parts)["air_count"].to_pylist() == [15] * 60


def test_the_api_exports_every_table(service):
    service.post([{"site": "=cmd", "time": NOON - 60 * ago, "pm25": 90} for ago in range(1, 121)])
    service.post({"site": "other", "time": NOON - 60, "volume": 3}, "traffic")
    service.cycle()

    def get(table, **params):
        return service.http.get(f"/v1/export/{table}", params=params)

    reply = get("air", **{"from": NOON - 120, "to": NOON - 60})
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    assert [(row["site"], row["time"]) for row in rows_of(reply.content)] == [("'=cmd", "2026-03-01T11:58:00Z")]
    assert len(rows_of(get("buckets", site="=cmd").content)) == 8
    assert rows_of(get("traffic", site="=cmd").content) == []
    forecasts = pq.read_table(io.BytesIO(get("forecasts", format="parquet").content))
    served = service.site("=cmd", "forecast").json()["points"]
    assert [f"{at:%FT%TZ}" for at in forecasts["valid_at"].to_pylist()] == [point["valid_at"] for point in served]
    assert forecasts["expected"].to_pylist() == pytest.approx([point["expected"] for point in served], abs=0.01)
    assert (
        {row["id"]: row["message"] for row in rows_of(get("alerts").content)}
        == {alert["id"]: "'" + alert["message"] for alert in service.alerts()}
        != {}
    )
    assert pq.read_table(io.BytesIO(get("alerts", format="parquet", site="other").content)).num_rows == 0
    assert (get("air", site="nowhere").status_code, get("keys").status_code) == (404, 422)
    assert service.http.get("/v1/export/air", headers={"Authorization": ""}).status_code == 401
