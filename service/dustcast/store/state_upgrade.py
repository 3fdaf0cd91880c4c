"""Turns the plans and trips that release 0.1 stored inside its alerts into passes."""

import json
import logging
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from dustcast.planning.alert import SAFETY_HOLDS, Alert
from dustcast.planning.passes import Pass, id_of_trip, pass_id
from dustcast.planning.state import SiteState, TrackedAlert
from dustcast.store.alert_archive import AlertArchive
from dustcast.store.pass_archive import PassArchive

log = logging.getLogger(__name__)

_WORK_MINUTES = 15  # 0.1's default, as its trips do not say


def upgraded(shard: int, stored: Mapping[str, bytes], alerts: AlertArchive, passes: PassArchive) -> dict[str, bytes]:
    """Takes a shard's states, of any release, and files the old trips of its archived alerts. Safe to repeat."""
    made: dict[str, dict[str, Pass]] = {}
    if not passes.archive.segments(shard):
        for own in (own for alert in alerts.all_of(shard) for own in _made(alert)):
            made.setdefault(own.site, {})[own.id] = own
        passes.append(shard, [own for of_site in made.values() for own in of_site.values()])
    states = {}
    for site, text in stored.items():
        try:
            old = json.loads(text)
            states[site] = _state(old, made.get(site, {})).model_dump_json().encode() if old["version"] == 1 else text
        except (ValueError, KeyError, TypeError):
            log.error("the state of site %r is damaged, and is left out", site)
    return states


def planned_id(alert_id: str, due_at: datetime) -> str:
    """0.1 knew a planned pass by its alert and its time."""
    return pass_id(alert_id, "planned", due_at.timestamp())


def _state(old: dict[str, Any], archived: Mapping[str, Pass]) -> SiteState:
    cases = {slot: notes | {"told_dropped": notes["alert"]["dropped"]} for slot, notes in old["cases"].items()}
    state = SiteState.model_validate(old | {"version": 2, "cases": cases, "passes": []})
    passes = {own.id: own for own in archived.values() if own.time in old["passes"]}
    for slot, tracked in state.cases.items():
        alert, notes = tracked.alert, old["cases"][slot]
        passes |= {own.id: own for own in (*_made(alert), *_planned(tracked, called=notes["called"] is not None))}
        tracked.holds = alert.holds
        tracked.told_held = not SAFETY_HOLDS.isdisjoint(alert.holds)
        tracked.told_pass = planned_id(alert.id, alert.plan.passes[0]) if alert.plan else None
        tracked.news = "alert.updated" if notes["unsent"] else None
    state.passes = list(passes.values())
    return state


def _made(alert: Alert) -> Iterator[Pass]:
    for trip in (trip for trip in alert.trips if trip.pass_id is None):
        done = {"state": "done", "done_at": trip.at, "evidence": "person", "version": 1}
        fields = {"litres": trip.water_litres, "work_minutes": _WORK_MINUTES, "tentative": False}
        yield _pass(alert, id_of_trip(alert.id, trip), trip.at, fields | (done if trip.confirmed else {}))


def _planned(tracked: TrackedAlert, *, called: bool) -> Iterator[Pass]:
    """In 0.1, the passes of an acknowledged alert kept their truck and their time."""
    alert, plan = tracked.alert, tracked.alert.plan
    if plan is None:
        return
    for number, due in enumerate(plan.passes):
        fields = {
            "state": "planned",
            "litres": plan.water_litres,
            "equipment": plan.equipment,
            "work_minutes": plan.work_minutes,
            "earliest": due if number else plan.earliest,
            "latest": due + timedelta(hours=1) if number else plan.latest,
            "leave_at": due if called and not number else None,
            "called": called and not number,
            "tentative": not (alert.acknowledged_at or (called and not number)),
            "accepted_at": alert.acknowledged_at,
            "assigned_to": alert.assignee,
        }
        yield _pass(alert, planned_id(alert.id, due), due, fields)


def _pass(alert: Alert, name: str, time: datetime, fields: Mapping[str, object]) -> Pass:
    usual = {"id": name, "alert": alert.id, "site": alert.site, "state": "unconfirmed", "urgency": alert.urgency}
    times = dict.fromkeys(("planned_at", "due_at", "earliest", "latest"), time)
    return Pass.model_validate({"purpose": "job" if alert.manual else "episode", **usual, **times, **fields})
