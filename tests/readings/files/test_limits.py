"""Files past each limit, and files made at random. Each must give readings or a named error."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dustcast.readings.files.time_text import parse_times
from dustcast.readings.files.vocabulary import ZONE_HOURS
from dustcast_models.errors import DustcastError
from tests.readings.files.test_kinds import SAME
from tests.readings.files.test_times import SPELLINGS

MIB = 2**20
ROW = b'{"time": 1709258400, "pm25": 1}\n'
# Reads each file in under 1 GiB, with 60 s of processor time for them all.
CAPPED = """
import resource, sys, pathlib
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.reader import read_files
from dustcast.settings.load import Settings
from dustcast_models.errors import DustcastError
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in sys.argv[1:]:
    try:
        print(sum(1 for _ in read_files([pathlib.Path(name)], ReadOptions("s", "UTC"), Settings())))
    except DustcastError as error:
        print(error)
    # getrusage would give the peak of the test's own process, which a child inherits.
    peak = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    assert int(peak) < 2**20, name
"""


def packed(start, piece, mebibytes):
    return gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * mebibytes


def zipped(members):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def workbook_reaching(corner):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = 1
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO(), store_schema=False, dictionary_pagesize_limit=2 * MIB)
    return sink.getvalue()


def test_files_past_a_limit_are_refused_within_bounded_memory_and_time(tmp_path):
    one_text = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 500_000])
    wide = ",".join(["time,pm25", *map("c{}".format, range(4000))]).encode()
    cases = [
        (packed(ROW * 2 + b'{"a": "', b"x", 400), "line 3 has over 1,048,576 characters"),
        (packed(b'{"a": "', b"x", 400), "line 1 is past the limit"),
        (packed(b'[{"a": 1}', b",{}", 30), "past the limit for one JSON value"),
        (packed(b"time,pm25\n" + b"2024-03-01,1\n" * 300, b"x", 400), "line 302 has over"),
        (packed(b"time,pm25,note\n", b"2024-03-01,1," + b"x" * 1010 + b"\n", 400), "unpacks to over 200 times"),
        (b"time,pm25" + b",x" * 5000, "over 5,000 columns"),
        (wide + b"\n" * MIB, "nearly all empty"),
        (json.dumps([{f"k{n}": 1} for n in range(5001)]).encode(), "over 5,000 columns"),
        (zipped({"a.csv": b"\n" * 65 * MIB}), "unpacks to over 200 times"),
        (zipped({f"{n}.csv": "" for n in range(2001)}), "over 2,000 tables"),
        (workbook_reaching("XFD1048576"), "limit for a workbook"),
        (workbook_reaching("XFD2"), "over 5,000 columns"),
        (parquet(time=[1_709_258_400] * 5000, pm25=[1] * 5000, site=one_text), "over 256 MiB of text"),
        (parquet(**{f"c{n}": [1] for n in range(5001)}), "over 5,000 columns"),
    ]
    paths = [tmp_path / str(number) for number in range(len(cases))]
    for path, (content, _) in zip(paths, cases, strict=True):
        path.write_bytes(content)
    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    for line, (_, message) in zip(result.stdout.splitlines(), cases, strict=True):
        assert message in line


def mutated(draw, texts):
    """One of the texts, with cells and signs from the others put in, and some of its own taken out."""
    pieces = [piece for text in draw.sample(texts, 3) for piece in text.replace("\n", ",").split(",")]
    pieces += [*',,,\n\n";:-./ 0[]{}()', "9" * 30, "1e999", "24:00", "\0", "٣", "²"]
    text = draw.choice(texts)
    for _ in range(draw.randrange(1, 5)):
        at = draw.randrange(len(text) + 1)
        text = text[:at] + draw.choice(["", *draw.sample(pieces, 2)]) + text[at + draw.choice((0, 0, 1, 3, 12)) :]
    return text


def test_any_layout_gives_readings_or_a_named_error(read):
    outcomes = set()
    for seed in range(100):
        try:
            outcomes.add(bool(read(mutated(random.Random(seed), list(SAME.values()))).rows))
        except DustcastError as error:
            outcomes.add(type(error))
    assert outcomes == {True, DustcastError}


@pytest.mark.parametrize("size", [1, 3000])
def test_any_text_is_a_time_or_none_whatever_stands_beside_it(size):
    draw, spellings = random.Random(size), [text.strip() for text in SPELLINGS.split("|")]
    for _ in range(max(100 // size, 1)):
        texts = ["2024-03-25T14:05:00Z", *(mutated(draw, spellings) for _ in range(size))]
        days, clock, offset = parse_times(pa.array(texts), ZONE_HOURS)
        assert (len(clock), days[0, 0] + clock[0] - offset[0]) == (len(texts), 1_711_375_500e6)
