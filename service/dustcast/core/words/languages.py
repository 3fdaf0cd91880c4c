"""Which languages there are, and which one is being spoken."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from babel import Locale

CATALOGUE = Path(__file__).with_name("catalogue")
ENGLISH = "en"
LANGUAGES = (ENGLISH, *sorted(path.stem for path in CATALOGUE.glob("*.po")))

if TYPE_CHECKING:
    Language = str
else:
    Language = Literal[LANGUAGES]

_spoken = ContextVar("language", default=ENGLISH)
spoken = _spoken.get


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Sets the language of all text that is made inside. Elsewhere, as in the API and the logs, it is English."""
    # A stored alert may name a language whose file has since been removed.
    token = _spoken.set(language if language in LANGUAGES else ENGLISH)
    try:
        yield
    finally:
        _spoken.reset(token)


@cache
def locale_of(language: Language) -> Locale:
    # The English of the messages is British: the day comes before the month.
    return Locale.parse("en_GB" if language == ENGLISH else language, sep="-" if "-" in language else "_")


def own_name(language: Language) -> str:
    """As its speakers write it, for a switch."""
    locale = locale_of(language)
    return (locale.language_name if language == ENGLISH else locale.display_name) or language
