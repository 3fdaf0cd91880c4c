"""Filters that put codes into words, in the page's language."""

from collections.abc import Callable
from functools import partial

from dustcast.core.words import say_as
from dustcast.planning.fleet.plan import why_unrouted
from dustcast.planning.messages import situation
from dustcast.planning.phrases import EQUIPMENT, FAULTS, HOLDS, PASS_STATES, REASONS, URGENCIES, named
from dustcast.web.console.pass_marks import facts_of


def _aqi_category(name: str, standard: str) -> str:
    return say_as("Chinese AQI" if standard.startswith("cn") else "AQI", name)


FILTERS: dict[str, Callable[..., str]] = {
    "message": situation,
    "why_unrouted": why_unrouted,
    "pass_facts": facts_of,
    "hold": partial(named, HOLDS),
    "reason": partial(named, REASONS),
    "fault": partial(named, FAULTS),
    "equipment": partial(named, EQUIPMENT),
    "urgency": partial(named, URGENCIES),
    "pass_state": partial(named, PASS_STATES),
    "aqi_category": _aqi_category,
}
