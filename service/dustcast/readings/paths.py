"""Names for what is nested in a reading, such as `env.temp` or `messages.Air Temperature`."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from dustcast.core.identity import BadValue
from dustcast.readings.parsing import MAX_FIELDS

# Each level copies the path, so an absurd one is not followed.
LONGEST_PATH = 100
_NAMES, _VALUES = ("type", "name"), ("value", "measurementValue")


def ways_to(paths: Iterable[str]) -> frozenset[str]:
    """The paths, with those of every object and list that they pass through."""
    return frozenset(path.rsplit(".", levels)[0] for path in paths for levels in range(path.count(".") + 1))


def flatten(reading: Mapping[str, Any], wanted: Collection[str] = (), ignored: Collection[str] = ()) -> dict[str, Any]:
    """`wanted` is the `ways_to` the paths that a site names. What is under an `ignored` path is left out.

    An item of a list goes by its place from 0. One that has a `type` or `name` beside its value goes by that instead,
    unless its place is wanted. An object with a `value` is one measurement, and stays whole.
    """
    flat: dict[str, Any] = {}
    pending: list[tuple[str, Any]] = list(reversed(list(reading.items())))
    while pending:
        path, value = pending.pop()
        if path in ignored and path not in wanted:
            continue
        if type(value) is list and len(path) < LONGEST_PATH and (path in wanted or _has_objects(value)):
            pending += reversed(_items(path, value, wanted))
        elif type(value) is dict and len(path) < LONGEST_PATH and not _is_measurement(path, value, wanted):
            pending += [(f"{path}.{name}", inner) for name, inner in islice(value.items(), MAX_FIELDS + 1)][::-1]
        else:
            flat[f"{path}.value" if type(value) is dict and f"{path}.value" in wanted else path] = value
        if len(flat) > MAX_FIELDS:
            raise BadValue("not_a_reading", f"a reading can have at most {MAX_FIELDS} fields, nested ones included")
    return flat


def _has_objects(items: list[Any]) -> bool:
    return any(type(item) is dict or type(item) is list for item in items)


def _is_measurement(path: str, value: dict[str, Any], wanted: Collection[str]) -> bool:
    if "value" not in value or not value.keys() & {"unit", "units"}:
        return value.keys() == {"value"} and f"{path}.value" not in wanted
    return not any(f"{path}.{name}" in wanted for name in value if name != "value")


def _items(path: str, items: list[Any], wanted: Collection[str]) -> list[tuple[str, Any]]:
    found = []
    for place, item in enumerate(items[: MAX_FIELDS + 1]):
        by_place = f"{path}.{place}"
        if by_place in wanted:
            found.append((by_place, item))
        elif type(item) is list and _has_objects(item):
            # Some decoders put each frame's measurements in a list of its own.
            found.append((path, item))
        else:
            found.append(_named(path, item) or (by_place, item))
    return found


def _named(path: str, item: object) -> tuple[str, Any] | None:
    if type(item) is not dict:
        return None
    name, key = next((item[key] for key in _NAMES if key in item), None), next((k for k in _VALUES if k in item), None)
    if not isinstance(name, str) or key is None:
        return None
    unit = item.get("unit") or item.get("units")
    return f"{path}.{name}", {"value": item[key], "unit": unit} if unit else item[key]
