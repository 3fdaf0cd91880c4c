"""The name under which a browser saves a reply."""

import re
from urllib.parse import quote

# File systems allow 255 bytes, and a character takes up to four.
_LONGEST_PART = 40


def file_stem(*parts: object) -> str:
    """Joins the parts, which may be users' text, into a name that every file system takes."""
    words = (re.sub(r"[^\w.-]+", "-", str(part)).strip("-.")[:_LONGEST_PART] for part in parts if part)
    return "_".join(filter(None, words))


def attachment(stem: str, ending: str) -> dict[str, str]:
    """A name in another script is given twice, as RFC 6266 advises: in ASCII, and then in full."""
    name = f"{stem}.{ending}"
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)
    full = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": f'attachment; filename="{plain}"{full}'}
