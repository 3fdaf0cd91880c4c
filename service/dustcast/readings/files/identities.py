"""The site and lane of each row."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.identity import BadValue, trimmed
from dustcast.core.render.table_files import unguard
from dustcast.readings.files.layout import Layout
from dustcast.readings.files.rows import Rows
from dustcast.readings.files.sheet import Chunk, Coded, as_text, distinct


@dataclass(frozen=True)
class Identities:
    """`site` is the id for rows that name none and, if `renames`, for all rows."""

    layout: Layout
    site: str | None = None
    renames: bool = False

    @property
    def columns(self) -> list[int]:
        return [*self.layout.site, *self.layout.lane, *self.layout.parameter]

    def sites(self, chunk: Chunk) -> Coded:
        sites = self.labels(chunk, self.layout.site)
        return sites.renamed([self.site or "" if self.renames else name for name in sites.texts])

    def lanes(self, chunk: Chunk) -> Coded:
        return self.labels(chunk, self.layout.lane)

    def series(self, chunk: Chunk) -> Coded:
        """Tells apart the rows that may rightly share a time."""
        return self.labels(chunk, self.columns)

    def labels(self, chunk: Chunk, columns: Sequence[int]) -> Coded:
        if not columns:
            return Coded([""], np.zeros(chunk.size, dtype=np.int64))
        cells = [as_text(chunk.cells[column]) for column in columns]
        labels = distinct(pc.binary_join_element_wise(*cells, "-") if len(cells) > 1 else cells[0])
        texts = pa.array(labels.texts, pa.string())
        own = self.layout.native and [self.layout.sheet.headers[column] for column in columns] in (["site"], ["lane"])
        if self.layout.sheet.separator:
            # Spreadsheets are made to keep leading zeros by writing ="007".
            texts = unguard(pc.replace_substring_regex(texts, r'^\s*="(.*)"\s*$', r"\1"))
        # An export quotes every id, so a `7.0` in one is meant.
        exact = own and self.layout.sheet.quoted
        return labels.renamed([trimmed(text) if exact else _tidy(text) for text in texts.to_pylist()])


def _tidy(text: str) -> str:
    """Undoes what copying and spreadsheets do to an id, so that one site does not become two."""
    text = trimmed(text).replace("\N{NO-BREAK SPACE}", " ").strip("\0")
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def leave_out_bad_ids(rows: Rows, ids: Coded, check: Callable[[object], str], columns: Sequence[int]) -> None:
    refused: dict[str, set[str]] = defaultdict(set)
    for text in ids.texts:
        try:
            check(text)
        except BadValue as refusal:
            refused[str(refusal)].add(text)
    for reason, texts in refused.items():
        rows.leave_out(ids.among(texts), f"with a bad id ({reason})", columns)
