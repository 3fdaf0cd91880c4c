"""Finds the columns that say whether values can be used, and works out what their codes mean."""

import re
import unicodedata
from collections import Counter
from functools import cached_property

import numpy as np

from dustcast.readings.files.headers import measure_of, role_of, senses, words
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.roles import named_columns
from dustcast.readings.files.sheet import Chunk, Sheet, distinct
from dustcast.readings.files.vocabulary import BAD_FLAGS, CATEGORIES, FLAG_FILLERS, FLAG_SENSES, GOOD_FLAGS
from dustcast_models.data.arrays import Bools
from dustcast_models.errors import DustcastError

_MOST_CODES = 40
_NO = ("", "0", "false", "no", "n", "f", "否")
_YES = ("1", "true", "yes", "y", "t", "是")


def find_flags(sheet: Sheet, values: list[int], options: ReadOptions) -> dict[int, tuple[int, ...]]:
    """The flags of each column of values: those that name it, follow it, or stand for the whole row."""
    if "validity" in options.columns:
        return dict.fromkeys(values, tuple(named_columns(sheet, "validity", options)))
    subjects = {column: _subject(sheet, column) for column in range(len(sheet.headers)) if column not in values}
    general = [column for column, subject in subjects.items() if subject == ""]
    names = {column: tuple(word for word in words(sheet.headers[column]) if not word.isdigit()) for column in general}
    repeated = {name for name, count in Counter(names.values()).items() if count > 1}
    found: dict[int, list[int]] = {value: [] for value in values}
    for column, subject in subjects.items():
        if subject:
            owners = [value for value in values if _is_about(subject, sheet.headers[value])]
        elif subject is None:
            continue
        elif names[column] in repeated:
            # Each has a column of its own, which is the one before it unless the first has only a time there.
            first = next(other for other in general if names[other] == names[column])
            step = 1 if not first or "time" in senses(sheet.headers[first - 1]) else -1
            beyond = range(column + step, len(sheet.headers) if step > 0 else -1, step)
            owners = [other for other in beyond if other not in names and role_of(sheet.headers[other]) != "unit"][:1]
        else:
            owners = [value for value in values if value < column] or values
        for owner in found.keys() & owners:
            found[owner].append(column)
    return {value: tuple(flags) for value, flags in found.items()}


def is_fault_column(sheet: Sheet, column: int) -> bool:
    return bool(sheet.publisher.faults and re.fullmatch(sheet.publisher.faults, sheet.headers[column], re.I))


def _subject(sheet: Sheet, column: int) -> str | None:
    """What else a flag's header says: "" if nothing, and None if the column is no flag."""
    header = sheet.headers[column]
    if is_fault_column(sheet, column):
        return ""
    if not senses(header).intersection(FLAG_SENSES):
        return None
    codes = {_code(text) for text in distinct(sheet.sample[column]).texts}
    if len(codes) > _MOST_CODES or any(re.search(rf"\d[-/.:]\d|{CATEGORIES}", code) for code in codes):
        return None
    rest = [word for word in words(header) if not senses(word).intersection(FLAG_SENSES)]
    rest = [word for word in rest if word not in (*FLAG_FILLERS.split(), "unit", "units")]
    return " ".join(rest) if senses(" ".join(rest)) - {"plain"} else ""


def _is_about(subject: str, header: str) -> bool:
    flagged, measure = measure_of(subject), measure_of(header)
    return bool(flagged and measure and flagged.channel == measure.channel and flagged.unknown <= set(words(header)))


def _code(text: str) -> str:
    """Without the unit that some publishers put after a letter."""
    return re.sub(
        r"^([a-z]\*?) +\S.*|^(-?\d+)\.0*$", r"\1\2", unicodedata.normalize("NFKC", text[:100]).strip(" .").lower()
    )


class Flag:
    """One column of flags. If it is not `strict`, codes that mean nothing plain are passed over."""

    def __init__(self, sheet: Sheet, column: int, value: int, options: ReadOptions, strict: bool) -> None:
        self._sheet, self.column, self._value, self._strict = sheet, column, value, strict
        kinds = {"fault"} if is_fault_column(sheet, column) else senses(sheet.headers[column])
        self._kind = next((kind for kind in FLAG_SENSES if kind in kinds), "validity")
        self._valid = {*map(_code, re.findall(r"[^,]+", options.valid or sheet.publisher.valid.replace(" ", ",")))}

    def invalid(self, chunk: Chunk, filled: Bools) -> Bools:
        marks = distinct(chunk.cells[self.column])
        present = [marks.texts[place] for place in np.unique(marks.rows[filled])]
        return filled & marks.among({text for text in present if self._is_bad(_code(text))})

    def _is_bad(self, code: str) -> bool:
        if not code or code in self._valid or re.fullmatch(GOOD_FLAGS, code):
            return False
        if self._valid or re.search(BAD_FLAGS, code):
            return True
        if self._kind == "validity" and (code in (*_NO, *_YES) or re.fullmatch(r"-?\d+", code)):
            return code in _NO or code.startswith("-")
        if self._kind == "fault" and code in (*_NO, *_YES):
            return code in _YES
        return self._strict and code != "0" and self._is_bad_by_custom(code)

    def _is_bad_by_custom(self, code: str) -> bool:
        """Most instruments write nothing, 0 or N while all is well, and a code when it is not."""
        others = {each: count for each, count in self._counts.items() if not re.search(BAD_FLAGS, each)}
        if len(others) == 1 and code != "i":
            return False
        quiet = sum(others.get(each, 0) for each in _NO if each != "f")
        graded = self._kind == "flag" and "0" in others and others.keys() != {"0", "1"}
        if graded or (2 * quiet >= sum(others.values()) and "v" not in others):
            # T is over range in HJ 212, which a real peak may be.
            return code not in ("false", "no", "n", "否") and (code != "t" or "n" not in others)
        if code in ("i", "x"):
            return True
        if self._kind == "status" and not any(len(each) < 4 or re.fullmatch(GOOD_FLAGS, each) for each in others):
            return False
        codes = [each for each, _ in self._counts.most_common(8) if each]
        raise DustcastError(
            f"{self._sheet.label([self.column])} marks values with {', '.join(map(repr, codes))}; name the codes of "
            f"good values, as in --valid '{codes[0]}', or pass --column validity= to use every value"
        )

    @cached_property
    def _counts(self) -> Counter[str]:
        """Of each code, in the whole table's rows that have a value."""
        counts: Counter[str] = Counter()
        for chunk in self._sheet.chunks(sorted({self.column, self._value})):
            marks, values = distinct(chunk.cells[self.column]), distinct(chunk.cells[self._value])
            filled = values.among({text for text in values.texts if re.search(r"\d", text)})
            for text, count in zip(
                marks.texts, np.bincount(marks.rows[filled], minlength=len(marks.texts)), strict=True
            ):
                counts[_code(text)] += int(count)
            if len(counts) > 100 * _MOST_CODES:
                break
        return +counts
