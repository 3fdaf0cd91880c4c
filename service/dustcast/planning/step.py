"""The planning step. The live service and replays both come through here, so what is measured offline is what runs.

A cycle runs `decide` in each shard, and then `plan_routes` and `conclude` once for the whole fleet.
"""

from collections.abc import Collection, Sequence

from dustcast.planning.editor import AlertEditor
from dustcast.planning.episodes import follow_episode
from dustcast.planning.fleet.plan import RoutePlan
from dustcast.planning.fleet.routing import Fleet, plan_routes
from dustcast.planning.jobs import follow_jobs
from dustcast.planning.lifecycle import call_trucks, leave_stopped_trucks, let_time_pass
from dustcast.planning.maintenance import follow_trouble
from dustcast.planning.news import send_news
from dustcast.planning.placing import Places, take_places
from dustcast.planning.rounds import follow_rounds
from dustcast.planning.signals import Signal


def step(
    editors: Sequence[AlertEditor], signals: Sequence[Signal], now: float, fleet: Fleet | None = None
) -> RoutePlan | None:
    """One cycle for the given sites, which must include all that have a state. Repeating it sends nothing twice."""
    for editor, signal in zip(editors, signals, strict=True):
        decide(editor, signal)
    plan = None
    if fleet:
        for editor in editors:
            prepare(editor, fleet.in_service)
        plan = plan_routes([own for editor in editors for own in editor.state.passes], fleet, now)
    places = Places(plan) if plan else None
    for editor in editors:
        conclude(editor, places)
    return plan


def decide(editor: AlertEditor, signal: Signal) -> None:
    """Opens and ends the site's alerts, and chooses its passes."""
    let_time_pass(editor)
    follow_trouble(editor, signal)
    follow_jobs(editor)
    follow_rounds(editor, signal)
    follow_episode(editor, signal)


def prepare(editor: AlertEditor, in_service: Collection[str]) -> None:
    """Brings the site's passes up to the moment at which the routes are planned."""
    let_time_pass(editor)
    follow_jobs(editor)
    leave_stopped_trucks(editor, in_service)


def conclude(editor: AlertEditor, places: Places | None = None) -> None:
    """Fixes the passes whose truck must leave, and sends the messages. News of a pass waits for its truck."""
    fleet = editor.fleet
    if fleet and places:
        take_places(editor, places, 60 * fleet.late_minutes)
    elif not fleet:
        leave_stopped_trucks(editor, ())
    call_trucks(editor)
    for tracked in editor.state.unresolved:
        if not (fleet and _awaits_truck(editor, tracked.alert.id, fleet.horizon_hours)):
            send_news(editor, tracked)


def _awaits_truck(editor: AlertEditor, alert_id: str, horizon_hours: int) -> bool:
    return any(
        own.alert == alert_id and own.awaits_route(editor.now + 3600 * horizon_hours) for own in editor.state.passes
    )
