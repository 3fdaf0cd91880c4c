"""A body as readings, whether it is JSON, NDJSON or CSV, gzipped or not."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import msgspec
import pyarrow as pa

from dustcast.core.errors import Malformed, RequestError, TooLarge, Unsupported
from dustcast.core.identity import BadValue
from dustcast.readings.parsing import DECODERS, MAX_BATCH, MAX_FIELDS, STRUCTS, check_batch_length, parse_json
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast_models.data.channels import CHANNELS, Kind

NDJSON = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
CSV = ("text/csv", "application/csv", "text/tab-separated-values")

_LINE = re.compile(rb"[^ \r\n][^\r\n]*")
_BOM = b"\xef\xbb\xbf"
_LINE_DECODERS = {kind: msgspec.json.Decoder(struct) for kind, struct in STRUCTS.items()}


def parse_readings(kind: Kind, body: bytes, headers: Mapping[str, str], limit: int) -> Sequence[object]:
    """Each is a checked struct (site, time, lane, fields...), a plain JSON value, or the BadValue of a bad line."""
    # Sound JSON can be nothing else, so the usual request's headers are never looked at.
    try:
        parsed = DECODERS[kind].decode(body)
    except (ValueError, RecursionError):
        if (expanded := expand(body, headers, limit)) is not body:
            return parse_readings(kind, expanded, {"content-type": headers.get("content-type", "")}, limit)
        media_type, _, parameters = headers.get("content-type", "").lower().partition(";")
        if media_type.strip() in NDJSON:
            return [_json_line(kind, line) for line in _lines(body, MAX_BATCH)]
        if media_type.strip() in CSV:
            charset = re.search(r'charset="?([\w-]+)', parameters)
            return list(_csv_rows(kind, _as_utf8(body, charset[1]) if charset else body))
        try:
            parsed = parse_json(body)
        except Malformed as problem:
            if "json" not in media_type:
                raise Malformed(
                    f"{problem}; NDJSON and CSV need their Content-Type, gzip its Content-Encoding"
                ) from None
            raise
    return parsed if isinstance(parsed, list) else [parsed]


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
    lines = [found[0] for found in islice(_LINE.finditer(body.removeprefix(_BOM)), most + 1)]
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
        return body if charset in ("utf-8", "utf8") else body.decode(charset).encode()
    except (LookupError, UnicodeError):
        raise Malformed("the body is not in the charset that Content-Type names") from None


def _csv_rows(kind: Kind, body: bytes) -> Iterator[object]:
    """No value can hold a line break, so lines are read apart and a stray quote costs only its own."""
    header, *lines = _lines(body, MAX_BATCH + 1) or [b""]
    delimiter = max(",;\t", key=lambda each: header.count(each.encode()))
    names = _column_names(header, delimiter)
    for line in lines:
        try:
            cells = _cells(line, delimiter)
        except BadValue as refusal:
            yield refusal
            continue
        if len(cells) < len(names) or any(cells[len(names) :]):
            yield BadValue("not_a_reading", f"the line has {len(cells)} values, and the header {len(names)}")
        elif any(cells):
            # A blank time is kept, to be refused: the time of receipt would be wrong for a logged row.
            reading = {name: cell for name, cell in zip(names, cells, strict=False) if cell or name == "time"}
            try:
                yield msgspec.convert(reading, STRUCTS[kind], strict=False)
            except msgspec.ValidationError:
                yield reading


def _column_names(header: bytes, delimiter: str) -> list[str]:
    try:
        names = _cells(header.rstrip(delimiter.encode()), delimiter)
    except BadValue as refusal:
        raise Malformed(f"the CSV header cannot be read: {refusal}") from None
    if len(names) > MAX_FIELDS:
        raise Malformed(f"a CSV body can have at most {MAX_FIELDS} columns")
    names = [name.lower() if name.lower() in (*IDENTITY_FIELDS, *CHANNELS) else name for name in names]
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name]:
        raise Malformed(f"the CSV header names {repeated[0][:64]!r} twice; the first line must name the columns")
    return names


def _cells(line: bytes, delimiter: str) -> list[str]:
    try:
        text = line.decode()
        quoted = csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True) if '"' in text else None
        return [cell.strip() for cell in (next(quoted) if quoted else text.split(delimiter, 2 * MAX_FIELDS))]
    except UnicodeError:
        raise BadValue("not_a_reading", "the line is not UTF-8; name its charset in Content-Type") from None
    except csv.Error as error:
        raise BadValue("not_a_reading", f"the line is not valid CSV: {error}") from None
