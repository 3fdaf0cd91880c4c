"""The text of a chat digest: what has changed since the last one, with what matters most first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dustcast.delivery.formats import Kind
from dustcast.planning.alert import Alert, Event
from dustcast.planning.messages import describe_event
from dustcast.settings.dispatch import Language

WIDE_SHARE = 0.5
WIDE_SITES = 3
_ALWAYS_IN_FULL = 3
_GROUPS_NAMED = 3

_TOPICS = ("recalled", "dropped", "dispatch", "hold", "watered", "maintenance", "ended")
_WORDS: dict[Language, dict[str, str]] = {
    "en": {
        "title": "dustcast: {counts}",
        "count": "{number} {topic}",
        "recalled": "recalled",
        "dropped": "with no truck free",
        "dispatch": "to water",
        "hold": "on hold",
        "watered": "with no pass left",
        "maintenance": "with sensor trouble",
        "ended": "ended",
        "comma": ", ",
        "named": "{number} more {topic}: {sites}",
        "counted": "{number} more {topic}: see the console",
        "wide": "The rise is district-wide{group}: {affected} of {total} sites. It may be haze rather than road dust.",
        "group": " in {group}",
    },
    "zh": {
        "title": "dustcast：{counts}",
        "count": "{topic} {number} 处",
        "recalled": "召回",
        "dropped": "无车可派",
        "dispatch": "需洒水",
        "hold": "暂缓",
        "watered": "无剩余作业",
        "maintenance": "传感器异常",
        "ended": "已结束",
        "comma": "，",
        "named": "另有{topic} {number} 处：{sites}",
        "counted": "另有{topic} {number} 处：详见控制台",
        "wide": "全区域浓度上升{group}：{total} 个站点中有 {affected} 个告警，可能是区域性霾而非道路扬尘。",
        "group": "（{group}）",
    },
}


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


def write_digest(events: Sequence[Event], rises: Sequence[Rise], kind: Kind, language: Language | None) -> str:
    """What does not fit in full is named, and what does not fit by name is counted. Recalls are named before all."""
    ranked = sorted(events, key=lambda event: (_TOPICS.index(_topic(event.data)), event.data.rank, event.data.site))
    language = language or Counter(event.data.language for event in ranked).most_common(1)[0][0]
    words = _WORDS[language]
    topics = [_topic(event.data) for event in ranked]
    counts = (words["count"].format(number=number, topic=words[topic]) for topic, number in Counter(topics).items())
    heading = [words["title"].format(counts=words["comma"].join(counts))]
    for rise in _relevant(rises, ranked)[:_GROUPS_NAMED]:
        group = "" if rise.group is None else words["group"].format(group=rise.group[:40])
        heading.append(words["wide"].format(group=group, affected=rise.affected, total=rise.total))
    # No line is shorter than this, which bounds how many are worth writing.
    most = kind.text_bytes // 20
    lines = [f"{place}. {describe_event(event, language)}" for place, event in enumerate(ranked[:most], 1)]

    def summary(topic: str, sites: list[str], named: int) -> str:
        listed = words["comma"].join(sites[:named]) + ("…" if len(sites) > named else "")
        return words["named" if named else "counted"].format(number=len(sites), topic=words[topic], sites=listed)

    def text(in_full: int, named: int, recalls: int) -> str:
        rest: dict[str, list[str]] = {}
        for topic, event in zip(topics[in_full:], ranked[in_full:], strict=True):
            rest.setdefault(topic, []).append(event.data.site)
        summaries = [summary(topic, sites, recalls if topic == "recalled" else named) for topic, sites in rest.items()]
        return "\n".join(map(_one_line, [*heading, *lines[:in_full], *summaries]))

    def fits(in_full: int, named: int, recalls: int) -> bool:
        return len(kind.escape(text(in_full, named, recalls)).encode()) <= kind.text_bytes

    every = min(len(ranked), kind.text_bytes)
    recalls = _largest(every, lambda count: fits(0, 0, count))
    in_full = max(
        _largest(len(lines), lambda count: fits(count, every, every)),
        _largest(min(len(lines), _ALWAYS_IN_FULL), lambda count: fits(count, 0, recalls)),
    )
    return text(in_full, _largest(every, lambda count: fits(in_full, count, recalls)), recalls)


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
    if alert.dropped:
        return "dropped"
    if alert.action == "dispatch" and alert.plan is None:
        return "watered"
    return alert.action or "maintenance"


def _one_line(text: str) -> str:
    """A line break or a change of direction in a site's id must not forge a line of ours."""
    return text if text.isprintable() else "".join(sign if sign.isprintable() else " " for sign in text)


def _largest(limit: int, holds: Callable[[int], bool]) -> int:
    return limit if holds(limit) else bisect_left(range(1, limit + 1), True, key=lambda count: not holds(count))
