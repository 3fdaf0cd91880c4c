"""The language of a page: the one chosen with the switch, or else the browser's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from babel import negotiate_locale
from fastapi import Request
from starlette.datastructures import URL

from dustcast.core.words import ENGLISH, LANGUAGES, Language, speaking, spoken
from dustcast.core.words.languages import own_name
from dustcast.core.words.saying import catalogue_of

LANGUAGE_COOKIE = "dustcast_language"
_ACCEPTED = re.compile(r"([A-Za-z][\w-]*)\s*(?:;\s*q=([01](?:\.\d{0,3})?))?")
_address = ContextVar("address", default="/")


class Choice(NamedTuple):
    language: Language
    name: str
    address: str


@contextmanager
def answering(request: Request) -> Iterator[None]:
    """Speaks the request's language, and notes its address for the switch."""
    token = _address.set(f"{request.url.path}?{request.url.query}" if request.method == "GET" else "/")
    try:
        with speaking(_language(request)):
            yield
    finally:
        _address.reset(token)


def other_languages() -> list[Choice]:
    """The present page in each other language."""
    here = URL(_address.get())
    others = (language for language in LANGUAGES if language != spoken())
    return [Choice(language, own_name(language), str(here.include_query_params(lang=language))) for language in others]


@cache
def script_messages(language: Language) -> dict[str, object]:
    """The translations that the page's scripts use."""
    return {
        str(message.id): message.string
        for message in catalogue_of(language)
        if message.string and not message.fuzzy and any(file.endswith(".js") for file, _ in message.locations)
    }


def _language(request: Request) -> Language:
    for chosen in (request.query_params.get("lang"), request.cookies.get(LANGUAGE_COOKIE)):
        if chosen and chosen in LANGUAGES:
            return chosen
    accepted = _ACCEPTED.findall(request.headers.get("accept-language", "")[:500])
    weights = {tag: float(weight or 1) for tag, weight in accepted}
    preferred = sorted(filter(weights.get, weights), key=lambda tag: -weights[tag])
    found = (negotiate_locale(preferred, LANGUAGES, sep="-", aliases={}) or ENGLISH).lower()
    return next(language for language in LANGUAGES if language.lower() == found)
