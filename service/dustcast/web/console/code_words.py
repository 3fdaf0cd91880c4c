"""Filters that put codes into words, in the page's language."""

from collections.abc import Callable
from functools import partial

from dustcast.core.words import say_as, translatable
from dustcast.planning.fleet.plan import why_unrouted
from dustcast.planning.messages import situation
from dustcast.planning.phrases import EQUIPMENT, HOLDS, REASONS, URGENCIES, named
from dustcast.web.console.pass_marks import facts_of

REJECTIONS = {
    "bad_id": translatable("Bad id"),
    "bad_time": translatable("Bad time"),
    "too_old": translatable("Time too far back"),
    "in_future": translatable("Time in the future"),
    "not_a_number": translatable("Not a number"),
    "out_of_range": translatable("Out of range"),
    "likely_unit": translatable("Probably the wrong unit"),
    "flagged": translatable("Flagged by the device"),
    "disagreement": translatable("Values disagree"),
    "unknown_field": translatable("Unknown field"),
    "not_a_reading": translatable("Not a reading"),
    "forbidden_site": translatable("Not allowed for the key"),
    "too_many_sites": translatable("Too many sites"),
    "too_many_readings": translatable("Too many readings"),
    "retired_site": translatable("Retired site"),
}


def _aqi_category(name: str, standard: str) -> str:
    return say_as("Chinese AQI" if standard.startswith("cn") else "AQI", name)


FILTERS: dict[str, Callable[..., str]] = {
    "message": situation,
    "why_unrouted": why_unrouted,
    "pass_facts": facts_of,
    "hold": partial(named, HOLDS),
    "reason": partial(named, REASONS),
    "equipment": partial(named, EQUIPMENT),
    "urgency": partial(named, URGENCIES),
    "rejection": partial(named, REJECTIONS),
    "aqi_category": _aqi_category,
}
