"""The first page: what needs doing, the plan view and every site."""

from collections import Counter
from typing import Literal

from fastapi import APIRouter, Response

from dustcast.operations.sites.air_quality import highest_aqi
from dustcast.operations.sites.monitors import refused_monitors
from dustcast.web.console.board import Board, air_quality, marked_sites
from dustcast.web.console.fleet_board import truck_lines
from dustcast.web.console.frame import chosen_standard, page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.paging import PageNumber, matches, paged
from dustcast.web.console.pass_marks import recalled, trouble_of
from dustcast.web.console.plan_view import plan_view
from dustcast.web.console.sparklines import sparkline
from dustcast.web.console.tasks import tasks_of

router = APIRouter(route_class=ConsoleRoute)

_FIRST_TASKS = 4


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
