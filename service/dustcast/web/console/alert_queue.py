"""The queue of alerts, and one alert's history."""

from collections import Counter

from fastapi import APIRouter, Response

from dustcast.operations import alerts
from dustcast.store.alert_archive import AlertFilter, place_of
from dustcast.web.console.deeds import Deed
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.paging import PageNumber, matches, paged
from dustcast.web.console.rendering import render
from dustcast.web.console.tasks import STAGES, Stage, Task, tasks_of

router = APIRouter(route_class=ConsoleRoute)

_RESOLVED_AT_ONCE = 200


@router.get("/console/alerts")
def queue(
    asking: SignedIn, stage: Stage | None = None, find: str = "", number: PageNumber = 1, before: str | None = None
) -> Response:
    """`before` is the resolved alert to go on from."""
    runtime, older = asking.runtime, None
    current = tasks_of(runtime.states.read().values(), runtime.settings)
    tasks = [task for task in current if task.stage == stage or (stage is None and task.stage != "dismissed")]
    if stage == "resolved":
        after = place_of(alerts.find(runtime, before)) if before else None
        ended = runtime.alerts.page(AlertFilter(state="resolved"), _RESOLVED_AT_ONCE, after)
        dismissed = {task.alert.id: task for task in current}
        tasks = [dismissed.get(alert.id) or Task(alert, "resolved") for alert in ended]
        older = ended[-1].id if len(ended) == _RESOLVED_AT_ONCE else None
    return page(
        asking,
        "alerts.html",
        listed=paged([task for task in tasks if matches(find, runtime.settings, task.alert.site)], number),
        stage=stage,
        stages=Counter(task.stage for task in current),
        labels=STAGES,
        find=find,
        before=before,
        older=older,
    )


@router.get("/console/alerts/{alert_id}/history")
def history(asking: SignedIn, alert_id: str) -> Response:
    """All of it: an alert itself carries only its latest lines."""
    found = alerts.find(asking.runtime, alert_id)
    parts = asking.runtime.alerts.between(found.opened_at.timestamp(), sites=[found.site])
    whole = next((alert for alert in parts if alert.id == alert_id), found)
    deeds = [Deed(line, alert=whole) for line in reversed(whole.history)]
    return render("history.html", deeds=deeds, now=asking.now, timezone=whole.timezone)
