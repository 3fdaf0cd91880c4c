"""The activity log, which answers a handover: what was done, by whom, what was missed, and what is next."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from dustcast.operations.runtime import Runtime
from dustcast.planning.passes import Pass, PassEntry
from dustcast.planning.state import SiteState
from dustcast.store.pass_archive import PassFilter
from dustcast.web.console.board import marked_sites
from dustcast.web.console.deeds import Deed
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.paging import PageNumber, matches, paged
from dustcast.web.console.tasks import tasks_of
from dustcast_models.data.grid import DAY

router = APIRouter(prefix="/console", route_class=ConsoleRoute)

_PERIODS = (8, 12, 24, 72, 168)
# The passes and the silences have histories of their own, which tell these better.
_TOLD_ELSEWHERE = ("updated", "silenced", "unsilenced", "missed", "undone")


@router.get("/activity")
def activity(
    asking: SignedIn,
    hours: Annotated[int, Query(ge=1, le=_PERIODS[-1])] = 12,
    only: Literal["people", "trouble"] | None = None,
    find: str = "",
    number: PageNumber = 1,
    missed_page: int = 1,
    next_page: int = 1,
) -> Response:
    runtime, settings, since = asking.runtime, asking.runtime.settings, asking.now - 3600 * hours
    states = runtime.states.read()
    # A pass may be confirmed or reported well after its time.
    passes = runtime.passes.page(PassFilter(start=since - DAY))
    deeds = [
        deed
        for deed in _deeds(runtime, states, passes, since)
        if deed.at.timestamp() >= since
        and (only is None or (deed.line.by if only == "people" else deed.is_trouble))
        and matches(find, settings, deed.site, deed.truck, deed.line.by)
    ]
    chosen = [own for own in passes if matches(find, settings, own.site, own.truck)]
    ended = [own for own in chosen if not own.is_open and _ended_at(own) >= since]
    return page(
        asking,
        "activity.html",
        periods=_PERIODS,
        hours=hours,
        only=only,
        find=find,
        made=[own for own in ended if own.state == "done"],
        unmade=paged([own for own in reversed(ended) if own.state in ("missed", "unconfirmed")], missed_page, 6),
        ahead=paged([own for own in chosen if own.is_open], next_page, 6),
        unanswered=sum(task.alert.state == "open" for task in tasks_of(states.values(), settings)),
        marked=marked_sites(settings, states, asking.now),
        listed=paged(sorted(deeds, key=lambda deed: deed.at)[::-1], number, 30),
    )


def _ended_at(own: Pass) -> float:
    return own.time if own.state == "done" or not own.history else own.history[-1].at.timestamp()


def _deeds(runtime: Runtime, states: Mapping[str, SiteState], passes: Sequence[Pass], since: float) -> Iterator[Deed]:
    """Of lines with one time, a cause comes before what it led to."""
    for entry in runtime.site_edits.current().log:
        yield Deed(entry, entry.site)
    for truck, changes in runtime.trucks.changes().items():
        yield from (Deed(change, truck=truck) for change in changes)
    for site, state in states.items():
        yield from (Deed(line, site) for line in state.silence_log)
    for alert in runtime.alerts.between(since):
        for line in alert.history:
            if line.change not in _TOLD_ELSEWHERE and (line.change != "completed" or alert.kind == "maintenance"):
                yield Deed(line, alert.site, alert=alert)
    for own in passes:
        yield from (Deed(step, own.site, step.truck, pass_at=own.planned_at) for step in _telling(own))


def _telling(own: Pass) -> Iterator[PassEntry]:
    """Leaves out how a pass came and went while no truck was counting on it."""
    fixed = reported = False
    for step in own.history:
        if step.change in ("released", "cancelled"):
            if fixed:
                yield step
            fixed = False
        elif step.change == "fixed":
            fixed = True
        elif step.change != "undone" or reported:
            yield step
        if step.change != "released":
            reported = step.change in ("done", "missed")
