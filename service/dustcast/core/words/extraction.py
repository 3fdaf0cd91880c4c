"""Finds the marked messages in the code, the templates and the scripts."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from babel.messages import Catalog
from babel.messages.extract import extract

import dustcast
import dustcast_models

_MARKS: dict[str, Any] = {
    "say": (1,),
    "translatable": (1,),
    "say_count": (1, 2),
    "say_as": ((1, "c"), 2),
    "translatable_as": ((1, "c"), 2),
}


def messages_in_code() -> Catalog:
    methods: dict[str, Any] = {".py": _in_python, ".html": "jinja2.ext:babel_extract", ".js": "javascript"}
    found = Catalog()
    for package in (Path(dustcast.__path__[0]), Path(dustcast_models.__path__[0])):
        for path in sorted(path for path in package.rglob("*") if path.suffix in methods):
            options = {"silent": "false", "parse_template_string": "true"}
            with path.open("rb") as file:
                for line, message, _, sense in extract(methods[path.suffix], file, _MARKS, options=options):
                    found.add(message, locations=[(path.relative_to(package.parent).as_posix(), line)], context=sense)
    return found


def _in_python(file: IO[bytes], *_: object, **__: object) -> Iterator[tuple[int, str, list[object], list[str]]]:
    """Babel's own reader misses calls inside f-strings, and takes a table's key for a message."""
    source = file.read()
    if b"say" not in source and b"translatable" not in source:
        return
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _MARKS:
            given = [each.value if isinstance(each, ast.Constant) else None for each in node.args]
            yield node.lineno, node.func.id, list(given), []
