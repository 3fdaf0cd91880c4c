import gzip
import io
import json
import random
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dustcast_models.errors import DustcastError

LINES = ["站点名称,监测时间,PM2.5,备注"] + [f'月亮湾,2024-03-01 {hour:02}:00,{hour}.5,"a, b"' for hour in range(24)]
CLEAN = "\n".join(LINES) + "\n"


def zipped(text):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr("readme.txt", "About these data")
        archive.writestr("data/march.csv", text)
    return sink.getvalue()


def workbook(**sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(sink)
    return sink.getvalue()


SAVED_AGAIN = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "GBK": CLEAN.encode("gbk"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".5;", ",5;"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles and footers": f"PM2.5 report\nDate:,2024-03-02\n\n{CLEAN}\n,,,\nTotal,,300,\nEnd\n",
    "units row": "\n".join([LINES[0], ",,µg/m³,", *LINES[1:]]),
    "two-row header": "\n".join(["站点名称,监测时间,颗粒物,", ",,PM2.5,备注", *LINES[1:]]),
    "joined files": "\n".join([*LINES[:9], "", LINES[0], *LINES[9:]]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty last cells left off": CLEAN.replace(',"a, b"', "", 15),
    "line breaks in cells": CLEAN.replace("a, b", "a\nb"),
    "a stray quote": CLEAN.replace('"a, b"', '5" pipe', 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_again_reads_the_same(read, small_chunks, way):
    result = read(SAVED_AGAIN[way], site=None)
    assert result.times == [f"2024-03-01T{hour:02}:00" for hour in range(24)]
    assert (set(result["site"]), result["pm25"]) == ({"月亮湾"}, [hour + 0.5 for hour in range(24)])


@pytest.mark.parametrize(("site", "encoding"), [("Bië Dîvô", "utf-8"), ("Köln Süd", "cp1252"), ("종로구", "cp949")])
def test_encodings_keep_site_names(read, site, encoding):
    text = "site,time,pm25\n" + "".join(f"{site},2024-03-01 {hour:02}:00,1\n" for hour in range(24))
    assert set(read(text.encode(encoding), site=None)["site"]) == {site}


def test_a_row_of_statistics_belongs_to_the_header(read):
    result = read("Time,PM2.5,,,PM10,,\n,Min,Avg,Max,Min,Avg,Max\n2024-03-01,1,2,3,4,5,6\n")
    assert (result["pm25"], result["pm10"]) == ([2], [5])


def test_the_encoding_can_be_named(read):
    assert read("site,time,pm25\nМосква,2024-03-01,1\n".encode("cp1251"), site=None, encoding="cp1251")["site"] == [
        "Москва"
    ]


def test_rows_that_cannot_be_split_are_listed(read):
    result = read("time,pm25,pm10\n2024-03-01,1,2\n2024-03-02,1,2\n2024-03-03,1,5,2\n2024-03-04,1")
    assert result["pm10"] == [2, 2]
    assert "more cells than the header: 1 (first: row 4)" in result.report
    assert "cut short: 1 (first: row 5)" in result.report


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,pm25\n", "no rows below the header"),
        ("name,age\nAda,3\n", "--column pm25=HEADER"),
        ("pm25\n3\n", "--column time=HEADER"),
        ("time,pm25\n1999-01-01,3\n", "before 2000"),
        ("time,pm25\n2024-03-01,1,5\n2024-03-02,2,5\n", "more cells than the header"),
        ('time,pm25,note\n2024-03-01,1,"open\n2024-03-02,2,\n', "row 2 opens a quotation mark"),
        ("time,pm25,pm10\n2024-03-01,1,2\ntime,pm10,pm25\n2024-03-02,2,1\n", "row 3 starts a table with other columns"),
        ('{"time": 1709258400, "pm25": 1}\n{"time": 17092', "line 2 is not one whole JSON object"),
        ('{"a":' * 5000, "damaged"),
        ("Date,Time,PM2.5\n2024-03-01,10 o'clock,1\n", "no readable time"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-30], "damaged"),
        ("x" * 2**20, "not a table"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_unusable_files_say_why(read, content, message):
    with pytest.raises(DustcastError, match=message):
        read(content)


def test_damage_never_gives_a_traceback(read):
    draw, refused = random.Random(1), 0
    for _ in range(60):
        data = bytearray(CLEAN.encode()[: draw.randrange(20, 400)])
        for _ in range(draw.randrange(1, 12)):
            data[draw.randrange(len(data))] = draw.choice(b'",;:\n\0-.e9/ T\xff')
        try:
            assert read(bytes(data)).rows
        except DustcastError:
            refused += 1
    assert 0 < refused < 60


def test_a_workbook_with_typed_cells_and_other_sheets(read):
    day = datetime.fromisoformat("2024-03-01")
    rows = [
        ["Report"],
        [],
        ["Site", "Date", "Time", "PM2.5"],
        [7, day, time(23), 1.234],
        [7, day, timedelta(days=1), "2,5"],
    ]
    result = read(workbook(Notes=[["Made by the lab"]], Data=rows), site=None)
    assert (result["site"], result["pm25"]) == (["7", "7"], [1.234, 2.5])
    assert result.times == ["2024-03-01T22:00", "2024-03-01T23:00"]


def test_tables_stacked_on_a_sheet_keep_their_own_columns(read):
    rows = [["From Date", "PM2.5"], ["2024-03-01", 1], [], ["From Date", "NO2"], ["2024-03-01", 2]]
    result = read(workbook(Data=rows))
    assert (result["pm25"], result["no2"]) == ([1, None], [None, 2])


def test_sheets_that_would_overwrite_each_other_stop(read):
    rows = [["time", "pm25"], ["2024-03-01", 1], ["2024-03-02", 2]]
    with pytest.raises(DustcastError, match="--sheet"):
        read(workbook(North=rows, South=rows))
    assert read(workbook(North=rows, South=rows), sheet="South")["pm25"] == [1, 2]


def test_json_lines_and_arrays(read):
    records = [
        {"date": {"utc": "2024-03-01T02:00:00Z"}, "pm25": 1.234},
        {"date": {"utc": 1709262000}, "pm25": True, "o3": 3},
    ]
    for text in ("\n".join(map(json.dumps, records)), json.dumps(records, indent=1)):
        result = read(text)
        assert (result.times, result["pm25"], result["o3"]) == (
            ["2024-03-01T02:00", "2024-03-01T03:00"],
            [1.234, None],
            [None, 3],
        )


def test_parquet_with_both_kinds_and_other_types(read, tmp_path):
    columns = {
        "site": pa.array(["a", "a", None]).dictionary_encode(),
        "lane": [None, 1.0, 2.0],
        "time": pa.array([1_709_287_200_000_001_000] * 3, pa.timestamp("ns")),
        "pm25": [1.5, float("nan"), 3],
        "volume": [None, 4, 5],
        "tags": [["x"], [], None],
    }
    pq.write_table(pa.table(columns), tmp_path / "both.data")
    result = read(tmp_path / "both.data", site=None, timezone="Asia/Shanghai")
    assert result.times == ["2024-03-01T02:00:00.000001"] * 2
    assert result.table("air")["pm25"].to_pylist() == [1.5]
    assert result.table("traffic").select(["lane", "volume"]).to_pylist() == [{"lane": "1", "volume": 4}]
