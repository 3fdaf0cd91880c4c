"""Looks messages up in the catalogue, and fills their placeholders."""

import gettext
from functools import cache
from io import BytesIO

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from markupsafe import Markup, escape

from dustcast.core.words.languages import CATALOGUE, ENGLISH, Language, spoken


def say(message: str, /, **values: object) -> str:
    return _filled(_translations(spoken()).gettext(message), values)


def say_count(one: str, many: str, count: int, /, **values: object) -> str:
    """For a message that changes with a number, which fills `{count}`."""
    return _filled(_translations(spoken()).ngettext(one, many, count), {"count": f"{count:,}", **values})


def say_as(sense: str, message: str, /, **values: object) -> str:
    """For a word that has several senses, such as "Open", which other languages tell apart."""
    return _filled(_translations(spoken()).pgettext(sense, message), values)


@cache
def catalogue_of(language: Language) -> Catalog:
    if language == ENGLISH:
        return Catalog()
    with (CATALOGUE / f"{language}.po").open("rb") as file:
        return read_po(file)


@cache
def _translations(language: Language) -> gettext.NullTranslations:
    if language == ENGLISH:
        return gettext.NullTranslations()
    compiled = BytesIO()
    write_mo(compiled, catalogue_of(language))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)


def _filled(text: str, values: dict[str, object]) -> str:
    """A template can pass markup, such as a link. All else is then escaped, the message included."""
    if not values:
        return text
    return escape(text).format_map(values) if Markup in map(type, values.values()) else text.format_map(values)
