"""The overview and the alert queue."""

from collections import Counter
from typing import Literal

from fastapi import APIRouter, Response

from dustcast.operations import alerts
from dustcast.operations.sites.air_quality import highest_aqi
from dustcast.operations.sites.monitors import refused_monitors
from dustcast.store.alert_archive import AlertFilter, place_of
from dustcast.web.console.board import Board, air_quality, marked_sites
from dustcast.web.console.deeds import Deed
from dustcast.web.console.fleet_board import truck_lines
from dustcast.web.console.frame import chosen_standard, page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.paging import PageNumber, matches, paged
from dustcast.web.console.pass_marks import recalled, trouble_of
from dustcast.web.console.plan_view import plan_view
from dustcast.web.console.rendering import render
from dustcast.web.console.sparklines import sparkline
from dustcast.web.console.tasks import STAGES, Stage, Task, tasks_of

router = APIRouter(route_class=ConsoleRoute)

_FIRST_TASKS, _RESOLVED_AT_ONCE = 4, 200


@router.get("/")
def overview(
    asking: SignedIn,
    find: str = "",
    only: Literal["silenced", "maintenance", "above"] | None = None,
    number: PageNumber = 1,
) -> Response:
    runtime, settings, standard = asking.runtime, asking.runtime.settings, chosen_standard(asking)
    plan, states = runtime.routes.current(unrouted=False), runtime.states.read()
    # A dismissed episode stays in view for as long as it lasts.
    tasks = [task for task in tasks_of(states.values(), settings) if task.stage != "dismissed" or task.alert.peak]
    passes = [own for state in states.values() for own in state.passes]
    board, marked = Board(runtime, tasks, asking.now), marked_sites(settings, states, asking.now)
    alerted = {site for site, task in board.first_task.items() if task.alert.peak}
    above = [site for site in board.ranked if board.states[site] == "above" and site not in alerted]
    wanted = only and set({"silenced": marked.silences, "maintenance": marked.maintenance, "above": above}[only])
    listed = paged(
        [site for site in board.ranked if (wanted is None or site in wanted) and matches(find, settings, site)], number
    )
    rows = [board.row(site) for site in listed.items]
    fleet = truck_lines(runtime, plan, passes, asking.now)
    return page(
        asking,
        "overview.html",
        tasks=tasks[:_FIRST_TASKS],
        recalled=recalled(passes, asking.now),
        attention=Counter(filter(None, map(trouble_of, passes))),
        marked=marked,
        above=above,
        monitors=len(refused_monitors(runtime)) if settings.hj212 and asking.access.may("admin") else 0,
        stages=Counter(task.stage for task in tasks),
        states=Counter(board.states.values()),
        service=str(asking.request.base_url),
        plan=plan,
        fleet=fleet,
        view=plan_view(settings, board.ranked, board.standing, fleet),
        find=find,
        only=only,
        listed=listed,
        targets=settings.model.targets_for(*(air.panel.values for air in board.snapshot.parts)),
        rows=rows,
        sparklines={row.site: sparkline(row.levels) for row in rows if row.levels},
        indices=air_quality(rows, standard),
        highest=highest_aqi(runtime, standard),
    )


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
