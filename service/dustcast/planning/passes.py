"""Keeps an episode's plan up to date, and steady: a pass is moved only when it is far from where it should be."""

from collections.abc import Sequence

from dustcast.core.clock import utc
from dustcast.planning.alert import Hold, Plan
from dustcast.planning.editor import AlertEditor
from dustcast.planning.holds import ProposedPass, choose_equipment, weather_holds
from dustcast.planning.schedule import Scheduler, Timetable
from dustcast.planning.signals import Signal
from dustcast.planning.state import TrackedAlert
from dustcast.settings.dispatch import Equipment

# A forecast's timing wanders from cycle to cycle, so a pass moves by less than hours only once a truck must leave.
_SMALLEST_MOVE_SECONDS, _SMALLEST_EARLY_MOVE_SECONDS = 3600, 4 * 3600
_HOLDS_WITHOUT_WORK = ("sensor_fault", "maintenance", "daily_limit", "no_spray_hours")


def set_plan(
    editor: AlertEditor, tracked: TrackedAlert, passes: Sequence[float], equipment: Equipment, water_litres: int
) -> None:
    alert = tracked.alert
    earliest, latest = Timetable(editor.rules, alert.overridden).window(passes[0], editor.state.passes)
    alert.plan = Plan(
        passes=tuple(map(utc, passes)),
        spacing_minutes=round(passes[1] - passes[0] if len(passes) > 1 else tracked.spacing) // 60,
        equipment=equipment,
        water_litres=water_litres,
        work_minutes=editor.rules.work_minutes,
        earliest=utc(earliest),
        latest=utc(latest),
    )
    alert.action, alert.holds, alert.act_at, alert.recall = "dispatch", (), alert.plan.passes[0], False


def drop_first_pass(editor: AlertEditor, tracked: TrackedAlert, plan: Plan) -> None:
    tracked.called = None
    if later := [time.timestamp() for time in plan.passes[1:]]:
        set_plan(editor, tracked, later, plan.equipment, plan.water_litres)
    else:
        tracked.alert.plan = None


def settle_passes(editor: AlertEditor, tracked: TrackedAlert) -> bool:
    """Takes the passes whose window has closed off the plan. Those that a truck was called for count as made."""
    settled = False
    while (plan := tracked.alert.plan) and plan.latest <= editor.time:
        if tracked.called is not None:
            editor.record_pass(tracked, tracked.called)
        drop_first_pass(editor, tracked, plan)
        settled = True
    return settled


def hold(editor: AlertEditor, tracked: TrackedAlert, holds: Sequence[Hold]) -> None:
    editor.cancel_plan(tracked)
    tracked.alert.action, tracked.alert.holds, tracked.alert.act_at = "hold", tuple(holds), None


def update_plan(editor: AlertEditor, tracked: TrackedAlert, signal: Signal, *, extend: bool) -> bool:
    """Returns whether the next pass is other than crews were told. `extend` plans the later passes afresh."""
    alert, made = tracked.alert, editor.state.passes
    scheduler = Scheduler(Timetable(editor.rules, alert.overridden), signal, editor.now)
    planned = alert.plan.passes[0].timestamp() if alert.plan else None
    arrival, obstacles = _choose_arrival(editor, tracked, scheduler, planned)
    proposed = ProposedPass(max(arrival or scheduler.soonest, editor.now), signal, editor.rules, alert.holds)
    trusted = any(map(signal.trusts, [name for _, name in signal.crossed] or alert.pollutants))
    found: dict[Hold, bool] = {"sensor_fault": not trusted, "maintenance": editor.rules.maintenance}
    holds = [name for name in (*weather_holds(proposed), *filter(found.get, found)) if name not in alert.overridden]
    if arrival is None and alert.action == "dispatch" and not alert.plan:
        # The work is done, so only a change in the site itself, or more need than the day allows, is news.
        holds = [name for name in holds + obstacles if name in _HOLDS_WITHOUT_WORK]
    elif arrival is None:
        holds = holds + obstacles if signal.onset else holds or obstacles
    if holds:
        tracked.wanted = proposed.arrival
        hold(editor, tracked, holds)
    if holds or arrival is None:
        return False
    equipment = choose_equipment(proposed)
    if not alert.plan or arrival != planned or (signal.onset and extend):
        tracked.spacing = max(tracked.spacing, scheduler.spacing)
        set_plan(
            editor, tracked, scheduler.passes_from(arrival, made, tracked.spacing), equipment, editor.rules.water_litres
        )
        return arrival != planned
    if tracked.called is None and alert.plan.equipment != equipment:
        alert.plan = alert.plan.model_copy(update={"equipment": equipment})
    return False


def _choose_arrival(
    editor: AlertEditor, tracked: TrackedAlert, scheduler: Scheduler, planned: float | None
) -> tuple[float | None, list[Hold]]:
    """The time of the next pass, or else why there is none."""
    signal, made = scheduler.signal, editor.state.passes
    if tracked.called is not None:
        return planned, []
    if not signal.onset:
        stands = planned is not None and (signal.forecast_warm or planned > editor.call_until)
        return (planned, []) if stands else (None, ["easing"])
    if not signal.firing[0]:
        tracked.spacing = scheduler.spacing
    ideal = scheduler.next_pass(made, tracked.last_slot + tracked.spacing if tracked.last_slot else 0)
    if ideal is None:
        return None, scheduler.obstacles(made) if scheduler.next_pass(made, 0) is None else ["min_interval"]
    return planned if planned is not None and _may_stay(editor, scheduler, planned, ideal) else ideal, []


def _may_stay(editor: AlertEditor, scheduler: Scheduler, planned: float, ideal: float) -> bool:
    timetable = scheduler.timetable
    if timetable.closure(planned) or any(planned < time for time in timetable.free_from(editor.state.passes).values()):
        return False
    if scheduler.signal.firing[0] and planned < ideal:
        # A pass is not put off while the air is over the threshold.
        return True
    imminent = min(ideal, planned) <= editor.call_until
    return abs(ideal - planned) <= (_SMALLEST_MOVE_SECONDS if imminent else _SMALLEST_EARLY_MOVE_SECONDS)
