"""The text of a chat digest: what has changed since the last one, with what matters most first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import mode

from dustcast.core.identity import printable
from dustcast.core.words import Language, say, speaking, translatable
from dustcast.core.words.formats import sentences, series
from dustcast.delivery.formats import Kind
from dustcast.planning.alert import SAFETY_HOLDS, Alert, Event
from dustcast.planning.messages import describe_event, describe_round
from dustcast.planning.passes import PassEvent

WIDE_SHARE = 0.5
WIDE_SITES = 3
_ALWAYS_IN_FULL = 3
_GROUPS_NAMED = 3

# In the order in which they matter.
_TOPICS = {
    "recalled": translatable("{number} recalled"),
    "dropped": translatable("{number} with no truck free"),
    "dispatch": translatable("{number} to water"),
    "hold": translatable("{number} on hold"),
    "watered": translatable("{number} with no pass planned"),
    "maintenance": translatable("{number} with sensor trouble"),
    "ended": translatable("{number} ended"),
    "round": translatable("{number} with a round changed"),
}
_RANKS = {topic: rank for rank, topic in enumerate(_TOPICS)}


@dataclass(frozen=True)
class Rise:
    """A rise at most sites of a group, or of all those in view if `group` is None."""

    group: str | None
    affected: int
    total: int


def wide_rises(affected: Iterable[Sequence[str]], reporting: Iterable[Sequence[str]]) -> list[Rise]:
    """Takes the groups of each site that is in an episode, and of each site that could be."""
    hit, seen = (Counter(name for groups in sites for name in {None, *groups}) for sites in (affected, reporting))
    rises = [
        Rise(group, count, max(count, seen[group]))
        for group, count in hit.most_common()
        if count >= max(WIDE_SITES, WIDE_SHARE * seen[group])
    ]
    return [rise for rise in rises if rise.group is None] or rises


def write_digest(
    news: Sequence[Event | PassEvent], rises: Sequence[Rise], kind: Kind, language: Language | None
) -> str:
    """With no language, it is in that of most of its sites."""
    events = [event for event in news if isinstance(event, Event)]
    rounds = [event for event in news if isinstance(event, PassEvent)]
    ranked = sorted(events, key=lambda event: (_RANKS[_topic(event.data)], event.data.rank, event.data.site))
    of_sites = [*(event.data.language for event in ranked), *(event.language for event in rounds)]
    with speaking(language or mode(of_sites)):
        return _fitted(ranked, rounds, rises, kind)


def _fitted(ranked: Sequence[Event], rounds: Sequence[PassEvent], rises: Sequence[Rise], kind: Kind) -> str:
    """What does not fit in full is named, and what does not fit by name is counted. Recalls are named before all."""
    topics = [_topic(event.data) for event in ranked]
    tally = Counter([*topics, *("round" for _ in rounds)])
    counts = series(say(_TOPICS[topic], number=number) for topic, number in tally.items())
    heading = [say("{subject}: {text}", subject="dustcast", text=counts)]
    heading += map(_rise_line, _relevant(rises, ranked)[:_GROUPS_NAMED])
    heading += _round_lines(rounds, kind, kind.text_bytes // (3 if ranked else 1) * 3 // 4)
    # No line is shorter than this, which bounds how many are worth writing.
    most = kind.text_bytes // 20
    lines = [f"{place}. {describe_event(event)}" for place, event in enumerate(ranked[:most], 1)]

    def summary(topic: str, sites: list[str], named: int) -> str:
        return _more(topic, len(sites), series(sites[:named]) + ("…" if len(sites) > named > 0 else ""))

    def text(in_full: int, named: int, recalls: int) -> str:
        rest: dict[str, list[str]] = {}
        for topic, event in zip(topics[in_full:], ranked[in_full:], strict=True):
            rest.setdefault(topic, []).append(event.data.site_name or event.data.site)
        summaries = [summary(topic, sites, recalls if topic == "recalled" else named) for topic, sites in rest.items()]
        return "\n".join(map(printable, [*heading, *lines[:in_full], *summaries]))

    def fits(in_full: int, named: int, recalls: int) -> bool:
        return len(kind.escape(text(in_full, named, recalls)).encode()) <= kind.text_bytes

    every = min(len(ranked), kind.text_bytes)
    recalls = _largest(every, lambda count: fits(0, 0, count))
    in_full = max(
        _largest(len(lines), lambda count: fits(count, every, every)),
        _largest(min(len(lines), _ALWAYS_IN_FULL), lambda count: fits(count, 0, recalls)),
    )
    return text(in_full, _largest(every, lambda count: fits(in_full, count, recalls)), recalls)


def _rise_line(rise: Rise) -> str:
    share = say("{affected} of {total} sites", affected=rise.affected, total=rise.total)
    if rise.group is None:
        extent = say("The rise is district-wide: {share}.", share=share)
    else:
        extent = say("The rise is district-wide in {group}: {share}.", group=rise.group[:40], share=share)
    return sentences([extent, say("It may be haze rather than road dust.")])


def _round_lines(rounds: Sequence[PassEvent], kind: Kind, room: int) -> list[str]:
    """As many as fit in so many bytes, and a count of the rest."""
    lines = [describe_round(event) for event in rounds]
    shown = _largest(len(lines), lambda count: len(kind.escape("\n".join(lines[:count])).encode()) <= room)
    return lines if shown == len(lines) else [*lines[:shown], _more("round", len(lines) - shown, "")]


def _more(topic: str, number: int, sites: str) -> str:
    more = say(_TOPICS[topic], number=say("{number} more", number=number))
    return say("{subject}: {text}", subject=more, text=sites or say("see the console"))


def fitted(title: str, lines: Sequence[str], more: str, last: str, kind: Kind) -> str:
    """A message with as many of the lines as the chat takes, and `more` in place of the rest."""

    def text(count: int) -> str:
        return "\n".join(map(printable, [title, *lines[:count], *[more] * (count < len(lines)), last]))

    return text(_largest(len(lines), lambda count: len(kind.escape(text(count)).encode()) <= kind.text_bytes))


def is_episode(alert: Alert) -> bool:
    return alert.kind == "exceedance" and alert.state != "resolved" and not alert.manual


def _relevant(rises: Sequence[Rise], events: Sequence[Event]) -> list[Rise]:
    in_news = {name for event in events if is_episode(event.data) for name in (None, *event.data.groups)}
    return [rise for rise in rises if rise.group in in_news]


def _topic(alert: Alert) -> str:
    if alert.recall:
        return "recalled"
    if alert.state == "resolved":
        return "ended"
    if alert.dropped or alert.holds == ("no_truck",):
        return "dropped"
    if alert.action and alert.plan is None and SAFETY_HOLDS.isdisjoint(alert.holds):
        return "watered"
    return alert.action or "maintenance"


def _largest(limit: int, holds: Callable[[int], bool]) -> int:
    return limit if holds(limit) else bisect_left(range(1, limit + 1), True, key=lambda count: not holds(count))
