"""Makes the reports that were asked for, each in a process of its own, so that none can delay a cycle."""

import threading
from contextlib import suppress

from dustcast.core.words import formats, say, speaking
from dustcast.operations.runtime import Runtime
from dustcast.server.apart import answer, run_apart
from dustcast.store.leases import BusyError
from dustcast.store.reports import Ending, Order, Ordered
from dustcast_models.errors import DustcastError

_LONGEST_SECONDS, _MOST_STARTS = 3600, 3


def make_next_report(runtime: Runtime, stop: threading.Event) -> None:
    """One worker at a time holds the lease, so a report that it finds running was left by a worker that ended."""
    if any(each.pending for each in runtime.reports.all()):
        with suppress(BusyError), runtime.leases.hold("a report", wait=0, fenced=False):
            if pending := [each for each in runtime.reports.all() if each.pending]:
                with speaking(pending[-1].order.language):
                    _make(runtime, pending[-1], stop)


def _make(runtime: Runtime, report: Ordered, stop: threading.Event) -> None:
    store, reply = runtime.reports, None
    status: int | None = 1
    if report.starts < _MOST_STARTS:
        report.state, report.starts = "running", report.starts + 1
        store.update(report)
        reply, status = run_apart(
            __name__, runtime, (report,), _LONGEST_SECONDS, lambda wait: stop.wait(wait) or not store.has(report.id)
        )
    if not store.has(report.id):
        store.remove(report.id)
        return
    if reply is None and stop.is_set():
        return
    if reply is not None:
        report.problem = reply
    elif status is None:
        limit = formats.duration(_LONGEST_SECONDS)
        report.problem = say("It was stopped after {duration}. Choose fewer days or sites.", duration=limit)
    else:
        report.problem = say("It broke off, perhaps for lack of memory. The worker's log says why.")
    report.state = "failed" if report.problem else "made"
    store.update(report)
    runtime.stats.add({("reports", "failed" if reply is None else "refused" if reply else "made"): 1})


def _attempt(runtime: Runtime, report: Ordered) -> str:
    """Gives the reason why it cannot be made, if there is one."""
    with speaking(report.order.language):
        try:
            files = (
                _monthly(runtime, report.order) if report.order.kind == "monthly" else _replay(runtime, report.order)
            )
        except DustcastError as error:
            return formats.sentence(str(error))
    for ending, content in files.items():
        runtime.reports.keep_file(report.id, ending, content)
    return ""


def _monthly(runtime: Runtime, order: Order) -> dict[Ending, bytes]:
    from dustcast.analysis.monthly.report import MonthRequest, as_report, as_workbook, find

    findings = find(runtime, MonthRequest(f"{order.first:%Y-%m}", order.sites, order.timezone))
    return {"html": as_report(findings).html().encode(), "xlsx": as_workbook(findings)}


def _replay(runtime: Runtime, order: Order) -> dict[Ending, bytes]:
    from dustcast.analysis.replay.report import replay_report
    from dustcast.analysis.replay.stored import replay_stored

    return {"html": replay_report(replay_stored(runtime, order)).html().encode()}


if __name__ == "__main__":
    answer(_attempt)
