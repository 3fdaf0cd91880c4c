"""Keeps track of which rows of a chunk are still wanted, and reports the rest."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from dustcast.readings.files.report import TableReport
from dustcast.readings.files.sheet import Chunk, as_text
from dustcast_models.data.arrays import Bools


class Rows:
    def __init__(self, chunk: Chunk, report: TableReport) -> None:
        self.chunk, self._report = chunk, report
        self.kept = np.ones(chunk.size, dtype=bool)
        for position, fault in (chunk.faults or {}).items():
            report.leave_out(f"rows {fault}", 1, f"row {chunk.row(position)}")
            self.kept[position] = False

    def leave_out(self, unwanted: Bools, reason: str, columns: Sequence[int] = ()) -> None:
        self.count(unwanted, f"rows {reason}", columns)
        self.kept &= ~unwanted

    def skip_empty(self, suspects: Bools) -> None:
        """Drops, without a word, the suspects that have nothing in any cell."""
        places = np.flatnonzero(suspects & self.kept)
        for cells in self.chunk.cells.values():
            places = places[pc.equal(pc.utf8_trim_whitespace(as_text(cells.take(places))), "").to_numpy(False)]
        self.kept[places] = False

    def count(self, found: Bools, reason: str, columns: Sequence[int] = ()) -> None:
        if (found := found & self.kept).any():
            self._report.leave_out(reason, int(found.sum()), self.example(found, columns))

    def example(self, found: Bools, columns: Sequence[int]) -> str:
        first = int(found.argmax())
        text = " ".join(as_text(self.chunk.cells[column][first : first + 1])[0].as_py() for column in columns)
        return f"row {self.chunk.row(first)}" + (f", {text[:60]!r}" if text.strip() else "")
