"""CSV and its relatives, read a block at a time."""

import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from dustcast.readings.files.headers import known_words_in
from dustcast.readings.files.heading import HEAD_ROWS, Heading, find_heading
from dustcast.readings.files.limits import LONGEST_LINE, MOST_CELLS, check_columns
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import Chunk, Sheet
from dustcast_models.errors import DustcastError

# Opens the bytes afresh, and gives a way to ask what share of them has been read.
Opener = Callable[[], AbstractContextManager[tuple[IO[bytes], Callable[[], float]]]]

BLOCK_CHARACTERS = 8 * 2**20
_HEAD_BYTES = 2**20
_JUDGED_CHARACTERS = 4096
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp949", "cp1252", "cp950"]


def encoding_of(opener: Opener, options: ReadOptions) -> str:
    if options.encoding:
        return options.encoding
    with opener() as (file, _):
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        # Ends the sample between two characters, in any of the encodings.
        head = head[: next((end for end in range(len(head), 0, -4) if head[end - 1] < ord("0")), None)]
    # Unit signs and columns of digits look like noise to the library, so nothing that decodes is ruled out as that.
    matches = charset_normalizer.from_bytes(head, 1, 4096, threshold=math.inf, cp_isolation=_ENCODINGS)
    if not matches:
        raise DustcastError("it is not a table in a known format or text encoding; if it is text, pass --encoding")

    def merit(match: charset_normalizer.CharsetMatch) -> tuple[bool, int, bool]:
        # A few letters among digits are too few for the library's statistics, but a table's words are known.
        text = str(match)[:_JUDGED_CHARACTERS]
        known = known_words_in(text, options.columns.values())
        unusual = match.encoding == "cp950" or bool(re.search("[가-힣]", text) and re.search("[一-龥]", text))
        return match.encoding == "utf_8" and b"\0" not in head[:4], known, not unusual

    return max(matches, key=merit).encoding


@contextmanager
def open_text(opener: Opener, encoding: str) -> Iterator[tuple[io.TextIOWrapper, Callable[[], float]]]:
    with opener() as (file, share), io.TextIOWrapper(file, encoding) as text:
        if text.read(1) != "\N{BYTE ORDER MARK}":
            text.seek(0)
        yield text, share


def delimited_sheet(name: str, opener: Opener, encoding: str, options: ReadOptions) -> Sheet:
    with open_text(opener, encoding) as (text, _):
        lines, size = [], 0
        for line in itertools.islice(lines_of(text), HEAD_ROWS):
            lines.append(line)
            if (size := size + len(line)) > 2 * LONGEST_LINE:
                break
    tried: list[tuple[tuple[int, int], str, Heading, list[list[str]], list[int]]] = []
    for separator in _SEPARATORS:
        if separator == " " and any(len(attempt[2].headers) > 1 for attempt in tried):
            break
        rows, ends = [], []
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
        if separator != " ":
            check_columns(max(map(len, rows), default=0))
        if heading := find_heading(rows, options):
            tried.append(((heading.score, len(heading.headers)), separator, heading, rows, ends))
    if not tried:
        raise DustcastError("it is empty")
    _, separator, heading, rows, ends = max(tried, key=lambda attempt: attempt[0])
    widths = Counter(len(row) for row in rows[heading.rows :] if len(row) > 1)
    named = max((index + 1 for index, header in enumerate(heading.headers) if header), default=1)
    usual = max(widths.most_common(1)[0][0] if widths else 0, named)
    check_columns(usual)
    spaced = any(f'{separator} "' in line and line.count('"') % 2 == 0 for line in lines)
    blocks = _Blocks(opener, encoding, separator, ends[heading.rows - 1], len(heading.headers), usual, spaced)
    quoted = all(line.startswith('"') for line in lines[ends[heading.rows - 1] :]) and not lines[0].startswith('"')
    notes = [f"{encoding.replace('_', '-')} text, separated by {_SEPARATORS[separator]}"]
    return Sheet(
        name, heading.headers[:usual], blocks.chunks, heading.titles, separator, notes, quoted, heading.stations[:usual]
    )


def lines_of(text: io.TextIOWrapper, first: int = 1) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), first):
        if len(line) == LONGEST_LINE:
            raise DustcastError(f"line {number:,} has over {LONGEST_LINE:,} characters, so it is not a table")
        yield line


@dataclass(frozen=True)
class _Blocks:
    opener: Opener
    encoding: str
    separator: str
    skipped_lines: int
    header_width: int
    width: int
    spaced: bool

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        with open_text(self.opener, self.encoding) as (text, share):
            row = 1 + sum(1 for _ in itertools.islice(lines_of(text), self.skipped_lines))
            while block := self._block(text, row):
                lines = lines_of(text, row + block.count("\n"))
                open_quote = block.count('"') % 2 == 1
                for line in itertools.islice(lines, HEAD_ROWS if open_quote else 0):
                    block += line
                    open_quote = line.count('"') % 2 == 0
                    if not open_quote or len(block) > BLOCK_CHARACTERS + 4 * LONGEST_LINE:
                        break
                cells = None if open_quote or self.spaced else self._split_even(block, columns)
                faults = None
                if cells is None:
                    cells, faults = self._split_uneven(block, columns, row, open_quote)
                size = len(cells[columns[0]])
                if self._ends_inside_number(block):
                    faults = {**(faults or {}), size - 1: "cut short"}
                yield Chunk(cells, row, size, share(), faults)
                row += size

    def _block(self, text: io.TextIOWrapper, row: int) -> str:
        """Whole lines, which would make no more than MOST_CELLS cells even if most of them were empty."""
        pieces, size, lines = [], 0, 0
        # No piece is long enough to hide a line that is past the limit.
        step = min(BLOCK_CHARACTERS, LONGEST_LINE // 2, MOST_CELLS // 2 // self.width)
        while size < BLOCK_CHARACTERS and lines * self.width < MOST_CELLS // 2 and (piece := text.read(step)):
            lines += piece.count("\n") + 1
            pieces.append(piece + next(lines_of(text, row + lines - 1), ""))
            size += len(pieces[-1])
        if lines * self.width > max(MOST_CELLS // 2, 20 * size):
            raise DustcastError(f"the lines from {row:,} on are nearly all empty, so it is not a table")
        return "".join(pieces)

    def _split_even(self, block: str, columns: Sequence[int]) -> dict[int, pa.Array] | None:
        """The fast way, for a block whose rows all have the usual number of cells."""
        data, names = block.encode(), [str(column) for column in range(self.width)]
        wanted = {str(column): pa.string() for column in columns}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        cells = {column: table[str(column)].combine_chunks() for column in columns}
        return cells if self.width <= self.header_width or self._ends_bare(block) else None

    def _ends_inside_number(self, block: str) -> bool:
        """Whether the last line has no line end, and fewer decimals than the fixed number of those before it."""
        *whole, last = (line.rpartition(self.separator)[2] for line in block[-20_000:].split("\n")[1:] or [""])
        decimals = {len(match[1]) if (match := re.fullmatch(r" *-?\d+[.,](\d+)", cell)) else 0 for cell in whole}
        cut = re.fullmatch(r" *-?\d+(?:[.,](\d*))?", last)
        # Writers that leave off the zeros after the point never write one there.
        fixed = len(decimals) == 1 and any(cell.endswith("0") for cell in whole)
        return bool(cut and fixed and len(cut[1] or "") < min(decimals))

    def _ends_bare(self, block: str) -> bool:
        """Whether the cells beyond the header are all empty."""
        extra = self.separator * (self.width - self.header_width)
        return block.count(extra + "\n") == block.count("\n")

    def _split_uneven(
        self, block: str, columns: Sequence[int], first_row: int, open_quote: bool
    ) -> tuple[dict[int, pa.Array], dict[int, str]]:
        rows = list(csv.reader(io.StringIO(block), delimiter=self.separator, skipinitialspace=True))
        faults, blank = {}, [""] * self.width
        for index, row in enumerate(rows):
            if (open_quote or len(row) != self.width) and any("\n" in cell for cell in row):
                raise DustcastError(f"row {first_row + index} opens a quotation mark and does not close it")
            if len(row) > self.header_width and any(cell.strip() for cell in row[self.header_width :]):
                faults[index], rows[index] = "with more cells than the header", blank
            elif len(row) < self.width:
                # Some programs leave off a row's empty last cells, but a short last line may have been cut.
                if index == len(rows) - 1 and len(row) > 1 and not block.endswith("\n"):
                    faults[index], rows[index] = "cut short", blank
                else:
                    rows[index] = row + blank[len(row) :]
        return {column: pa.array([row[column] for row in rows], pa.string()) for column in columns}, faults
