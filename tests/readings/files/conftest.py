from dataclasses import dataclass

import pyarrow as pa
import pytest

from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.reader import read_files
from dustcast.readings.files.report import Report
from dustcast.settings.load import Settings
from tests.support.service import NOON


@dataclass
class Read:
    chunks: list
    report: str

    def table(self, kind="air"):
        return pa.concat_tables(table for each, table in self.chunks if each == kind)

    @property
    def rows(self):
        return [row for _, table in self.chunks for row in table.to_pylist()]

    @property
    def times(self):
        return [row["time"].isoformat()[:-6].removesuffix(":00") for row in self.rows]

    def __getitem__(self, field):
        return [float(f"{row[field]:.5g}") if isinstance(row[field], float) else row[field] for row in self.rows]


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes or paths. A site and UTC are given unless a test says otherwise."""

    def read(*contents, settings=None, **options):
        paths = []
        for number, content in enumerate(contents):
            if isinstance(content, str | bytes):
                path = tmp_path / f"file{number}.csv"
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                content = path
            paths.append(content)
        report, given = Report(), ReadOptions(**{"site": "s", "timezone": "UTC"} | options)
        return Read(
            list(read_files(paths, given, Settings(**settings or {}), report=report, clock=lambda: NOON)), str(report)
        )

    return read


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("dustcast.readings.files.delimited.BLOCK_CHARACTERS", 300)
