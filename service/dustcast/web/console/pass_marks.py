"""How a pass stands, in a dispatcher's words."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from dustcast.core.words import say, say_as
from dustcast.core.words.formats import duration, number
from dustcast.planning.fleet.plan import why_unrouted
from dustcast.planning.passes import Pass
from dustcast.planning.phrases import EQUIPMENT, REASONS, all_named, named

_RECALL_SECONDS = 30 * 60

Trouble = Literal["late", "unconfirmed", "unaccepted", "no_truck"]


class PassMark(NamedTuple):
    tone: str
    label: str


def mark_of(own: Pass) -> PassMark:
    if own.state == "done":
        return PassMark("ok", say("Done, by GPS") if own.evidence == "position" else say_as("pass", "Done"))
    if own.state == "unconfirmed":
        return PassMark("planned", say_as("pass", "Unconfirmed"))
    if own.state == "missed":
        return PassMark("above", say_as("pass", "Missed"))
    if own.state == "cancelled":
        return PassMark("none", say_as("pass", "Cancelled"))
    if own.is_waiting:
        return PassMark("hold", say("On hold")) if own.holds else PassMark("untrucked", say("No truck"))
    if own.late:
        return PassMark("above", say_as("pass", "Late"))
    if own.accepted_at:
        return PassMark("accepted", say("Accepted, under way") if own.state == "under_way" else say("Driver accepted"))
    if own.tentative:
        return PassMark("none", say_as("pass", "Tentative"))
    return PassMark("planned", say("Called, not accepted")) if own.truck else PassMark("accepted", say("Called"))


def facts_of(own: Pass) -> str:
    """What else a line says of it: why it waits or was not made, who confirmed it, or when its truck leaves."""
    if own.no_truck:
        return why_unrouted(own.no_truck)
    if own.holds or own.reason:
        return all_named(REASONS, own.holds or [own.reason or ""])
    facts = [say("routine round")] if own.purpose == "round" else []
    facts += [named(EQUIPMENT, own.equipment)] if own.equipment != "water_truck" else []
    facts.append(f"{number(own.litres, 0)} L")
    if own.state == "done" and own.history and own.history[-1].by:
        facts.append(say("reported by {who}", who=own.history[-1].by))
    if own.is_open and own.late:
        facts.append(say("{duration} late", duration=duration(own.time - own.due_at.timestamp())))
    return " · ".join(facts)


def is_early(own: Pass, now: float) -> bool:
    """So early that completing it is more likely a slip."""
    return own.is_open and now < own.early_before.timestamp()


def trouble_of(own: Pass) -> Trouble | None:
    if own.state == "unconfirmed":
        return "unconfirmed"
    if not own.is_open:
        return None
    if own.no_truck:
        return "no_truck"
    return "late" if own.late else "unaccepted" if own.called and own.truck and not own.accepted_at else None


def needing_attention(passes: Iterable[Pass]) -> list[Pass]:
    """By the kind of trouble, and then by time."""
    order = get_args(Trouble)
    return sorted(filter(trouble_of, passes), key=lambda own: (order.index(trouble_of(own)), own.time))


def recalled(passes: Iterable[Pass], now: float) -> list[Pass]:
    """Lately cancelled, after a truck was called or had accepted."""
    return [
        own
        for own in passes
        if own.state == "cancelled"
        and (own.called or own.accepted_at)
        and own.history
        and now - own.history[-1].at.timestamp() < _RECALL_SECONDS
    ]
