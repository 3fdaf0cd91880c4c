"""Settings as they are written, before they are validated. What each key means is read from its annotation."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import SecretStr

Table = dict[str, Any]


def merge(base: Any, over: Any) -> Any:
    """Tables merge key by key; anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(over, dict):
        return over
    return base | {key: merge(base.get(key), value) for key, value in over.items()}


def anchored(value: Any, annotation: Any, folder: Path) -> Any:
    """The value with each relative path in it taken from `folder`. What is not valid is left for validation."""
    if Path not in _types_in(annotation):
        return value
    if annotation is Path:
        return str(folder / value) if isinstance(value, str) else value
    inner = get_args(annotation)
    if (fields := _fields_of(annotation)) and isinstance(value, dict):
        return {key: anchored(each, fields.get(key), folder) for key, each in value.items()}
    if get_origin(annotation) is dict:
        return {key: anchored(each, inner[1], folder) for key, each in value.items()} if type(value) is dict else value
    if get_origin(annotation) in (tuple, list):
        return [anchored(each, inner[0], folder) for each in value] if isinstance(value, list) else value
    for alternative in inner:
        value = anchored(value, alternative, folder)
    return value


def without_secrets(table: Table, section: type) -> Table:
    """Leaves out each key that holds a secret at any depth."""
    fields = _fields_of(section)
    return {key: value for key, value in table.items() if not _holds_secret(value, fields.get(key))}


def _holds_secret(value: Any, annotation: Any) -> bool:
    if SecretStr not in _types_in(annotation):
        return False
    if (fields := _fields_of(annotation)) and isinstance(value, dict):
        return any(_holds_secret(each, fields.get(key)) for key, each in value.items())
    if get_origin(annotation) in (Union, UnionType):
        return any(_holds_secret(value, alternative) for alternative in get_args(annotation))
    return True


def keys_in(annotation: Any) -> set[str]:
    """Those of a table, and of every table within it."""
    return {key for each in _types_in(annotation) for key in _fields_of(each)}


@cache
def _fields_of(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


@cache
def _types_in(annotation: Any) -> frozenset[Any]:
    return frozenset(_walk(annotation))


def _walk(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for inner in (*get_args(annotation), *(_fields_of(annotation).values() if isinstance(annotation, type) else ())):
        yield from _walk(inner)
