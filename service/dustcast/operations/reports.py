"""Asking for a monthly report or a replay. A worker makes them one at a time, and they are kept for a day."""

import secrets
import time

from dustcast.core.errors import Forbidden, Invalid, NotFound, TooFrequent, Unavailable
from dustcast.core.words import say
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.lookup import exists
from dustcast.store.keys import Access
from dustcast.store.reports import KEPT_SECONDS, Order, Ordered

_MOST_PENDING, _MOST_KEPT = 5, 12
_DOUBLE_CLICK_SECONDS = 10


def sites_named(runtime: Runtime, place: str) -> tuple[str, ...]:
    """A site's id, a group, or a site's display name. No name means every site, and gives none."""
    configured = runtime.settings.sites
    if not place or place in configured or exists(runtime, place):
        return (place,) if place else ()
    if not (sites := sorted(site for site, own in configured.items() if place in (own.name, *own.groups))):
        raise Invalid(say("There is no site or group named {name}.", name=place[:128]))
    return tuple(sites)


def ask(runtime: Runtime, order: Order, by: str) -> Ordered:
    """An order like one that is pending, or that was given a moment ago, is that one."""
    store, now = runtime.reports, runtime.clock()
    if not runtime.stats.workers():
        raise Unavailable(say("No worker is running, and only a worker can make a report."))
    with runtime.leases.hold("the list of reports", wait=5):
        known = store.all()
        for each in known:
            if each.order == order and (each.pending or abs(now - each.asked_at) < _DOUBLE_CLICK_SECONDS):
                return each
        if sum(each.pending for each in known) >= _MOST_PENDING:
            raise TooFrequent(say("Too many reports are waiting. Ask again when one is ready, or stop one."))
        for place, each in enumerate(known, 2):
            if not each.pending and (place > _MOST_KEPT or each.asked_at < now - KEPT_SECONDS):
                store.remove(each.id)
        store.add(report := Ordered(f"{time.time_ns():x}{secrets.token_hex(4)}", order, by, now))
    return report


def listed(runtime: Runtime) -> list[Ordered]:
    """Newest first."""
    return [each for each in runtime.reports.all() if each.pending or each.asked_at >= runtime.clock() - KEPT_SECONDS]


def find(runtime: Runtime, report_id: str) -> Ordered:
    if found := next((each for each in listed(runtime) if each.id == report_id), None):
        return found
    raise NotFound(say("that report is not kept any more; ask for it again"))


def may_remove(report: Ordered, access: Access) -> bool:
    return access.name == report.by or access.may("operator")


def remove(runtime: Runtime, report_id: str, access: Access) -> None:
    """This stops one that is being made."""
    for report in runtime.reports.all():
        if report.id == report_id:
            if not may_remove(report, access):
                raise Forbidden(say("Only whoever asked for a report, or an operator, can remove it."))
            runtime.reports.remove(report_id)
