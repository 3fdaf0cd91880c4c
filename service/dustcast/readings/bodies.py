"""A body as readings, whether it is JSON, NDJSON or CSV, gzipped or not."""

import codecs
import csv
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, repeat
from typing import Any

import msgspec
import pyarrow as pa

from dustcast.core.errors import Malformed, RequestError, TooLarge, Unsupported
from dustcast.core.identity import BadValue
from dustcast.readings.dialect import Dialect
from dustcast.readings.layouts import Layout
from dustcast.readings.parsing import (
    MAX_BATCH,
    MAX_CONTAINERS,
    MAX_FIELDS,
    check_batch_length,
    check_size,
    may_be_too_deep,
    parse_json,
)
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast_models.data.channels import CHANNELS, Kind

NDJSON = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
CSV = ("text/csv", "application/csv", "text/tab-separated-values")

_LINE = re.compile(rb"[^ \r\n][^\r\n]*")
_ONE_OBJECT = re.compile(rb"\s*{")
_BOM = b"\xef\xbb\xbf"
# As numbers, which are much quicker to look for in bytes.
_QUOTE, _BACKSLASH = b'"\\'
_LINE_BYTES = 16_384
# Any other column may hold the time. A blank one is kept, to be refused: the time of receipt would be wrong for it.
_MAY_BE_BLANK = frozenset(("site", "lane", *CHANNELS))
_skim = msgspec.json.Decoder(msgspec.Raw).decode

Checked = tuple[Layout, Sequence[Any]]


class Body(ABC):
    """How it is best decoded depends on its sites' dialect, so that is left until they are known."""

    @abstractmethod
    def first_site(self, field: str) -> str | None:
        """A guess at the id of the first reading's site, which may be under this other name."""

    @abstractmethod
    def checked(self, kind: Kind, dialect: Dialect) -> Checked | None:
        """The readings as structs of one of the dialect's layouts. None if anything is amiss in any of them."""

    @abstractmethod
    def values(self) -> Sequence[object]:
        """The same readings as plain JSON values, with a BadValue for each bad line."""


def body_of(content: bytes, headers: Mapping[str, str], limit: int) -> Body:
    """JSON is taken whatever the headers call it, since devices often get them wrong."""
    if "content-encoding" in headers and not _is_json(content):
        content = expand(content, headers, limit)
    media_type, charset = _content_type(headers.get("content-type", ""))
    if media_type in NDJSON and not _is_json(content):
        return _JsonLines(content)
    if media_type in CSV and not _is_json(content):
        return _Csv(_as_utf8(content, charset) if charset else content)
    return _Json(content, media_type)


class _Json(Body):
    def __init__(self, content: bytes, media_type: str = "") -> None:
        self._content, self._media_type = content, media_type

    def first_site(self, field: str) -> str | None:
        if not (found := _site_member(field).search(self._content, 0, _LINE_BYTES)):
            return None
        try:
            site: str = msgspec.json.decode(b'"%b"' % found[1]) if _BACKSLASH in found[1] else found[1].decode()
        except ValueError:
            return None
        return site

    def checked(self, kind: Kind, dialect: Dialect) -> Checked | None:
        content = self._content
        # The decoder builds every item of a list before it counts them.
        if len(content) > 2 * MAX_CONTAINERS and content.count(b"{") > MAX_CONTAINERS:
            return None
        for layout in dialect.layouts(kind):
            if layout.ignores and may_be_too_deep(check_size(content)):
                return None
            try:
                return layout, self._decoded(layout)
            except (ValueError, RecursionError):
                continue
        return None

    def values(self) -> Sequence[object]:
        try:
            parsed = parse_json(self._content)
        except Malformed as problem:
            if "json" in self._media_type:
                raise
            raise Malformed(f"{problem}; NDJSON and CSV need their Content-Type, gzip its Content-Encoding") from None
        return parsed if isinstance(parsed, list) else [parsed]

    def _decoded(self, layout: Layout) -> Sequence[Any]:
        content = self._content
        return [layout.decode_one(content)] if _ONE_OBJECT.match(content) else layout.decode_many(content)


class _JsonLines(_Json):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._lines = _lines(content, MAX_BATCH)

    def values(self) -> Sequence[object]:
        check_size(self._content)
        return list(map(_json_line, self._lines))

    def _decoded(self, layout: Layout) -> Sequence[Any]:
        return list(map(layout.decode_one, self._lines))


class _Csv(Body):
    """No value can hold a line break, so lines are read apart and a stray quote costs only its own."""

    def __init__(self, content: bytes) -> None:
        first, *self._lines = _lines(content, MAX_BATCH + 1) or [b""]
        self._delimiter, self._names = _header(first)

    def first_site(self, field: str) -> str | None:
        try:
            column = self._names.index(field if field in self._names else "site")
            return self._lines[0].split(self._delimiter, column + 1)[column].decode()
        except (ValueError, IndexError):
            return None

    def checked(self, kind: Kind, dialect: Dialect) -> Checked | None:
        """Lines with no quoting are rewritten as JSON lists, so that the JSON decoder does the work."""
        lines, layout = self._lines, dialect.layout_of_columns(kind, self._names)
        cells = b"\n".join(lines)
        if not layout or _QUOTE in cells or _BACKSLASH in cells:
            return None
        if len(cells) > _LINE_BYTES and max(map(len, lines)) > _LINE_BYTES:
            return None
        lists = b'[["%b"]]' % cells.replace(self._delimiter, b'","').replace(b"\n", b'"],["')
        try:
            return layout, layout.decode_many(lists.replace(b'""', b"null"))
        except ValueError:
            return None

    def values(self) -> Sequence[object]:
        return list(_line_by_line(self._names, self._delimiter.decode(), self._lines))


def expand(body: bytes, headers: Mapping[str, str], limit: int) -> bytes:
    """Undoes Content-Encoding, and stops as soon as `limit` is passed."""
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise Unsupported("the only Content-Encoding that is taken is gzip")
    try:
        expanded: bytes = pa.input_stream(pa.py_buffer(body), compression="gzip").read(limit + 1)
    except OSError:
        raise Malformed("the body is not gzip, or is cut short") from None
    if len(expanded) > limit:
        raise TooLarge(f"a body can expand to at most {limit:,} bytes (limits.body_bytes); split it")
    return expanded


def _lines(body: bytes, most: int) -> list[bytes]:
    """Those that are not blank."""
    body = body.removeprefix(_BOM)
    if len(body) <= 4 * most or body.count(b"\n") + body.count(b"\r") <= 4 * most:
        lines = list(filter(None, map(bytes.lstrip, body.splitlines(), repeat(b" "))))
    else:
        lines = [found[0] for found in islice(_LINE.finditer(body), most + 1)]
    check_batch_length(len(lines) - most + MAX_BATCH)
    return lines


def _is_json(content: bytes) -> bool:
    if content.lstrip()[:1] not in (b"[", b"{"):
        return False
    with suppress(ValueError, RecursionError):
        return bool(_skim(content))
    return False


@lru_cache(maxsize=256)
def _content_type(header: str) -> tuple[str, str | None]:
    """The media type and the charset."""
    media_type, _, parameters = header.lower().partition(";")
    charset = re.search(r'charset="?([\w-]+)', parameters)
    return media_type.strip(), charset[1] if charset else None


@lru_cache(maxsize=16)
def _site_member(field: str) -> re.Pattern[bytes]:
    key = re.escape(field.rpartition(".")[2].encode())
    return re.compile(rb'"(?:site|%b)"\s*:\s*"?((?<=")[^"]*|\d+)' % key)


def _json_line(line: bytes) -> object:
    try:
        return parse_json(line, "line")
    except RequestError as problem:
        return BadValue("not_a_reading", str(problem))


def _as_utf8(body: bytes, charset: str) -> bytes:
    try:
        # Python has codecs, such as punycode, that are no charsets and that take quadratic time.
        if codecs.lookup(charset).name in ("punycode", "idna"):
            raise LookupError
        return body if charset in ("utf-8", "utf8") else body.decode(charset).encode()
    except (LookupError, UnicodeError):
        raise Malformed("the body is not in the charset that Content-Type names") from None


def _line_by_line(names: tuple[str, ...], delimiter: str, lines: list[bytes]) -> Iterator[object]:
    for line in lines:
        try:
            cells = _cells(line, delimiter)
        except BadValue as refusal:
            yield refusal
            continue
        if len(cells) < len(names) or any(cells[len(names) :]):
            yield BadValue("not_a_reading", f"the line has {len(cells)} values, and the header {len(names)}")
        elif any(cells):
            yield {name: cell for name, cell in zip(names, cells, strict=False) if cell or name not in _MAY_BE_BLANK}


@lru_cache(maxsize=256)
def _header(line: bytes) -> tuple[bytes, tuple[str, ...]]:
    """The delimiter and the names."""
    delimiter = max(",;\t", key=lambda each: line.count(each.encode()))
    try:
        names = _cells(line if len(line) > _LINE_BYTES else line.rstrip(delimiter.encode()), delimiter)
    except BadValue as refusal:
        raise Malformed(f"the CSV header cannot be read: {refusal}") from None
    if len(names) > MAX_FIELDS:
        raise Malformed(f"a CSV body can have at most {MAX_FIELDS} columns")
    names = [name.lower() if name.lower() in (*IDENTITY_FIELDS, *CHANNELS) else name for name in names]
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise Malformed(f"the CSV header names {repeated[0][:64]!r} twice; the first line must name the columns")
    return delimiter.encode(), tuple(names)


def _cells(line: bytes, delimiter: str) -> list[str]:
    if len(line) > _LINE_BYTES:
        raise BadValue("not_a_reading", f"a line can be at most {_LINE_BYTES:,} bytes")
    try:
        text = line.decode()
        quoted = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True) if '"' in text else None
        return [cell.strip() for cell in (next(quoted) if quoted else text.split(delimiter, 2 * MAX_FIELDS))]
    except UnicodeError:
        raise BadValue("not_a_reading", "the line is not UTF-8; name its charset in Content-Type") from None
    except csv.Error as error:
        raise BadValue("not_a_reading", f"the line is not valid CSV: {error}") from None
