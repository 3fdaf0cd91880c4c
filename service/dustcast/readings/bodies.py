"""A body as readings, whether it is JSON, NDJSON or CSV, gzipped or not."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, repeat
from typing import NamedTuple

import msgspec
import pyarrow as pa

from dustcast.core.errors import Malformed, RequestError, TooLarge, Unsupported
from dustcast.core.identity import BadValue
from dustcast.readings.parsing import (
    DECODERS,
    MAX_BATCH,
    MAX_FIELDS,
    STRUCTS,
    check_batch_length,
    check_size,
    parse_json,
)
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast_models.data.channels import CHANNELS, Kind

NDJSON = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
CSV = ("text/csv", "application/csv", "text/tab-separated-values")

_LINE = re.compile(rb"[^ \r\n][^\r\n]*")
_JSON_STARTS = frozenset((b"[", b"{", b" ", b"\r", b"\n"))
_BOM = b"\xef\xbb\xbf"
# As numbers, which are much quicker to look for in bytes.
_QUOTE, _BACKSLASH, _SPACE = b'"\\ '
_LINE_BYTES = 16_384
_REWRITTEN_BYTES = 2**23
# Any other column may hold the time. A blank one is kept, to be refused: the time of receipt would be wrong for it.
_MAY_BE_BLANK = frozenset(("site", "lane", *CHANNELS))
_LINE_DECODERS = {kind: msgspec.json.Decoder(struct, strict=False) for kind, struct in STRUCTS.items()}


def parse_readings(kind: Kind, body: bytes, headers: Mapping[str, str], limit: int) -> Sequence[object]:
    """Each is a checked struct (site, time, lane, fields...), a plain JSON value, or the BadValue of a bad line."""
    # Sound JSON can be nothing else, so the usual request's headers are never looked at.
    if body[:1] in _JSON_STARTS and (checked := _checked(kind, body)) is not None:
        return checked
    if (expanded := expand(body, headers, limit)) is not body:
        return parse_readings(kind, expanded, {"content-type": headers.get("content-type", "")}, limit)
    media_type, _, parameters = headers.get("content-type", "").lower().partition(";")
    if media_type.strip() in NDJSON:
        check_size(body)
        return [_json_line(kind, line) for line in _lines(body, MAX_BATCH)]
    if media_type.strip() in CSV:
        charset = re.search(r'charset="?([\w-]+)', parameters) if parameters else None
        return _csv_readings(kind, _as_utf8(body, charset[1]) if charset else body)
    try:
        parsed = parse_json(body)
    except Malformed as problem:
        if "json" not in media_type:
            raise Malformed(f"{problem}; NDJSON and CSV need their Content-Type, gzip its Content-Encoding") from None
        raise
    return parsed if isinstance(parsed, list) else [parsed]


def _checked(kind: Kind, body: bytes) -> list[object] | None:
    # The decoder would build every item of a list before it counted them.
    if len(body) > 3 * MAX_BATCH and body.count(b"{") > MAX_BATCH:
        return None
    try:
        parsed = DECODERS[kind].decode(body)
    except (ValueError, RecursionError):
        return None
    return parsed if type(parsed) is list else [parsed]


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


def _json_line(kind: Kind, line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return _LINE_DECODERS[kind].decode(line)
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


class _Header(NamedTuple):
    """`template` is a line as a JSON object, with a `%b` for each cell."""

    delimiter: str
    names: list[str]
    template: bytes


def _csv_readings(kind: Kind, body: bytes) -> Sequence[object]:
    """No value can hold a line break, so lines are read apart and a stray quote costs only its own."""
    first, *lines = _lines(body, MAX_BATCH + 1) or [b""]
    header = _header(first)
    if (as_json := _as_json(header, lines)) is not None:
        if checked := _checked(kind, as_json):
            return checked
        with suppress(ValueError):
            return list(msgspec.json.decode(as_json))
    return list(_line_by_line(header, lines))


def _as_json(header: _Header, lines: list[bytes]) -> bytes | None:
    """Regular lines with no quoting are rewritten, so that the JSON decoder does the work."""
    delimiter, width = header.delimiter.encode(), len(header.names)
    if set(map(bytes.count, lines, repeat(delimiter))) != {width - 1} or delimiter * (width - 1) in lines:
        return None
    # Each line repeats the names, so long ones would blow the body up.
    if len(header.template) * len(lines) > _REWRITTEN_BYTES or max(map(len, lines)) > _LINE_BYTES:
        return None
    cells = delimiter.join(lines)
    if _QUOTE in cells or _BACKSLASH in cells:
        return None
    if _SPACE in cells and (delimiter + b" " in cells or b" " + delimiter in cells):
        return None
    objects = b",".join(repeat(header.template, len(lines))) % tuple(cells.split(delimiter))
    return b"[%b]" % (objects.replace(b'":""', b'":null') if _has_blanks(cells, delimiter) else objects)


def _has_blanks(cells: bytes, delimiter: bytes) -> bool:
    return cells.find(delimiter * 2) >= 0 or cells.endswith(delimiter) or cells.startswith(delimiter)


def _line_by_line(header: _Header, lines: list[bytes]) -> Iterator[object]:
    names = header.names
    for line in lines:
        try:
            cells = _cells(line, header.delimiter)
        except BadValue as refusal:
            yield refusal
            continue
        if len(cells) < len(names) or any(cells[len(names) :]):
            yield BadValue("not_a_reading", f"the line has {len(cells)} values, and the header {len(names)}")
        elif any(cells):
            yield {name: cell for name, cell in zip(names, cells, strict=False) if cell or name not in _MAY_BE_BLANK}


@lru_cache(maxsize=256)
def _header(line: bytes) -> _Header:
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
    # A space after the colon keeps a blank cell from being made null.
    members = (
        msgspec.json.encode(name).replace(b"%", b"%%") + (b':"%b"' if name in _MAY_BE_BLANK else b': "%b"')
        for name in names
    )
    return _Header(delimiter, names, b"{%b}" % b",".join(members))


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
