"""What may name a site or a lane, and how such text is shown."""

import re
import unicodedata

MAX_ID_LENGTH = 128

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# Spaces of every width, and the invisible marks that copying leaves.
_PADDING = re.compile(r"^[\s\u200b-\u200f\ufeff]+|[\s\u200b-\u200f\ufeff]+$")


class BadValue(ValueError):
    """A value that cannot be used. `cause` is one of a few fixed words, for counting; the message is for people."""

    def __init__(self, cause: str, reason: str, ahead: float | None = None) -> None:
        """`ahead` is how many seconds a refused time was from the present."""
        super().__init__(reason)
        self.cause, self.ahead = cause, ahead


def trimmed(text: str) -> str:
    """One spelling of what looks alike, so that one site does not become two."""
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", _PADDING.sub("", text))


def printable(text: str) -> str:
    """Keeps users' text from moving the cursor, changing the direction of writing or forging a line of ours."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def site_id(value: object) -> str:
    if value is None:
        raise BadValue("bad_id", "a site is required")
    site = lane_id(value)
    if not site:
        raise BadValue("bad_id", "a site id cannot be blank")
    if site in (".", ".."):
        raise BadValue("bad_id", "a site cannot be called . or .., which no URL can name")
    return site


def lane_id(value: object) -> str:
    """Lanes 1, 1.0 and "1" are one lane. A reading with no lane has lane ""."""
    if value is None:
        return ""
    if type(value) is int or (type(value) is float and value.is_integer()):
        value = str(int(value))
    if not isinstance(value, str):
        raise BadValue("bad_id", "an id must be text or a whole number")
    if len(value) > 2 * MAX_ID_LENGTH or len(value := trimmed(value)) > MAX_ID_LENGTH:
        raise BadValue("bad_id", f"an id can have at most {MAX_ID_LENGTH} characters")
    if _UNPRINTABLE.search(value):
        raise BadValue("bad_id", "an id cannot hold control characters")
    return value
