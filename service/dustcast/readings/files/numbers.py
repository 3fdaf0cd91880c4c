"""Cells as numbers: missing-value words, decimal commas, thousands marks and compass points."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.units import unit_name
from dustcast.readings.files.options import Decimal
from dustcast.readings.files.sheet import Sheet, as_text
from dustcast.readings.files.vocabulary import CALM, COMPASS, MISSING
from dustcast_models.data.arrays import Bools, Doubles
from dustcast_models.errors import DustcastError

# Stands for a cell that holds something other than a number; NaN stands for one that holds nothing.
UNREADABLE = np.inf

_SPELLED_MISSING = pa.array(sorted({case(word) for word in MISSING for case in (str, str.upper, str.title)} | {"NaN"}))
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,' ]*|[.,]\d+))(e[-+]?\d+)?\s*(.*)")
_LONGEST_NUMBER = 100
_MARKS: dict[Decimal, str] = {"point": ".", "comma": ","}


class Numbers(NamedTuple):
    """`units` are those written after the numbers, each with its rows."""

    values: Doubles
    units: dict[str, Bools]


class NumberReader:
    """Reads one column. `others` are the table's other columns of numbers, which may show its decimal mark."""

    def __init__(self, sheet: Sheet, column: int, others: Sequence[int], decimal: Decimal | None) -> None:
        self._sheet, self._column, self._others, self._decimal = sheet, column, others, decimal

    def read(self, cells: pa.Array, compass: bool = False) -> Numbers:
        kind = cells.type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return Numbers(doubles(cells.cast(pa.float64(), safe=False)), {})
        coded = as_text(cells).dictionary_encode()
        texts, rows = coded.dictionary, coded.indices.to_numpy()
        missing = pc.is_in(texts, _SPELLED_MISSING)
        pointed = pc.replace_substring(texts, ",", ".")
        plain = pc.match_substring_regex(pointed, _PLAIN)
        # A lone point is a decimal point, unless the file's other numbers or its semicolons put that in doubt.
        doubtful = pc.match_substring_regex(texts, _EITHER)
        if pc.any(doubtful).as_py() and not self._points_are_decimal:
            plain = pc.and_not(plain, doubtful)
        else:
            plain = pc.and_not(plain, pc.and_(doubtful, pc.match_substring(texts, ",")))
        values = doubles(pc.if_else(plain, pointed, None).cast(pa.float64())).copy()
        units: dict[str, list[int]] = {}
        others = np.flatnonzero(~pc.or_(plain, missing).to_numpy(zero_copy_only=False))
        for index, text in zip(others, texts.take(others).to_pylist(), strict=True):
            values[index], unit = self._read_one(text, compass)
            if unit:
                units.setdefault(unit, []).append(int(index))
        return Numbers(values[rows], {unit: np.isin(rows, indices) for unit, indices in units.items()})

    def _read_one(self, cell: str, compass: bool) -> tuple[float, str | None]:
        text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'").strip(" \t\n\0").lower()
        text = text.removeprefix("=").strip("\"'")
        if text in MISSING:
            return np.nan, None
        if compass:
            point = re.sub(r"[\s风풍-]|(?<=[nsew])(?:orth|outh|ast|est)(?:erly)?", "", text)
            if point in COMPASS or point in CALM:
                return COMPASS.get(point, np.nan), None
        match = _NUMBER.fullmatch(text) if len(text) < _LONGEST_NUMBER else None
        if not match or (match[3] and not unit_name(match[3])):
            return UNREADABLE, None
        try:
            return float(self._digits(match[1].strip()) + (match[2] or "")), unit_name(match[3])
        except ValueError:
            return UNREADABLE, None

    def _digits(self, text: str) -> str:
        if re.match(_EITHER, text):
            if "." in text and self._points_are_decimal:
                return text
            if self._mark is None:
                raise DustcastError(
                    f"{text} in {self._sheet.label([self._column])} may have a decimal or a thousands mark; "
                    "pass --decimal point or comma"
                )
            return re.sub("[.,]", "." if _MARKS[self._mark] in text else "", text)
        if len(re.findall("[.,' ]", text)) > 1 or " " in text or "'" in text:
            whole, mark, fraction = re.split(r"([.,])(?=\d*$)|$", text, maxsplit=1)
            if mark and mark in whole:
                whole, fraction = text, ""
            if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:([.,' ])(?:\d{2,3}\1)*)\d{3}", whole):
                return re.sub("[.,' ]", "", whole) + "." + fraction
        return text.replace(",", ".")

    @property
    def _points_are_decimal(self) -> bool:
        return self._mark == "point" or (self._mark is None and self._sheet.separator != ";")

    @cached_property
    def _mark(self) -> Decimal | None:
        """The decimal mark of the numbers that can be read only one way."""
        return self._decimal or self._mark_in([self._column]) or self._mark_in(self._others or [self._column])

    def _mark_in(self, columns: Sequence[int]) -> Decimal | None:
        first = {column: self._sheet.sample[column] for column in columns}
        for part in itertools.chain([first], (chunk.cells for chunk in self._sheet.chunks(columns))):
            texts = pc.utf8_trim_whitespace(pa.concat_arrays([as_text(cells).unique() for cells in part.values()]))
            clear = texts.filter(pc.invert(pc.match_substring_regex(texts, _EITHER)))
            points, commas = (
                pc.sum(pc.match_substring_regex(clear, rf"^[-+]?[\d{other}]*\d[{mark}]\d+$"), min_count=0).as_py()
                for mark, other in (".,", ",.")
            )
            if points or commas:
                return "point" if points > 10 * commas else "comma" if commas > 10 * points else None
        return None


def doubles(numbers: pa.Array) -> Doubles:
    return np.asarray(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)
