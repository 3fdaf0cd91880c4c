"""The console's styles and scripts, and the plotly.js that the plotly package ships."""

import gzip
import hashlib
import re
from functools import cache
from pathlib import Path

from fastapi import Request, Response

from dustcast.core.errors import NotFound
from dustcast.core.render.figures import plotly_script
from dustcast.core.words import say

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {path.name: path for path in (*Path(__file__).with_name("static").iterdir(), plotly_script())}


@cache
def asset_address(name: str) -> str:
    """It changes with the content, so browsers may keep the file for good."""
    return f"/console/static/{name}?v={hashlib.sha256(_FILES[name].read_bytes()).hexdigest()[:10]}"


@cache
def map_style_id() -> str:
    """plotly.js adds an inline style for its maps, which the policy would block, unless an element has this id."""
    found = re.search(rb'getElementById\("([0-9a-f]{64})"\)', plotly_script().read_bytes())
    return found[1].decode() if found else "none"


def asset(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise NotFound(say("there is no such file"))
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_zipped(name), 200, headers | {"Content-Encoding": "gzip"}, _TYPES[_FILES[name].suffix])
    return Response(_FILES[name].read_bytes(), 200, headers, _TYPES[_FILES[name].suffix])


@cache
def _zipped(name: str) -> bytes:
    return gzip.compress(_FILES[name].read_bytes(), compresslevel=4)
