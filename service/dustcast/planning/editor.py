"""One change to one site: the bookkeeping that the cycle and people's actions share."""

import hashlib
from typing import Any

from dustcast.core.clock import CYCLE_DELAY_SECONDS, CYCLE_SECONDS, utc
from dustcast.planning.alert import Alert, Change, Entry, Event, EventType
from dustcast.planning.passes import Pass, PassChange, PassEntry, PassEvent, Purpose, pass_id
from dustcast.planning.schedule import LATE_SECONDS, round_up
from dustcast.planning.state import SiteState, TrackedAlert
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY

# An alert can last a winter. Older trips and history go to the archive, to bound memory and the size of a webhook.
_MOST_LINES, _KEPT_LINES = 16, 6
_MOST_PASS_LINES = 40
_SILENCES_LOGGED_SECONDS = 7 * DAY
# The longest local day, which a daily budget looks back over.
_PASS_STAYS_SECONDS = DAY + 3600
# When several messages are owed at once, the one that comes last here stands for them all.
_NEWS: tuple[EventType | None, ...] = (None, "alert.reminder", "alert.updated", "alert.dropped", "alert.opened")


class AlertEditor:
    """Changes `state` in place. `events` are to be sent and what is retired archived, atomically with it."""

    def __init__(
        self,
        site: str,
        state: SiteState,
        rules: SiteSettings,
        now: float,
        cycle: int = CYCLE_SECONDS,
        fleet: FleetSettings | None = None,
    ) -> None:
        self.site, self.state, self.rules, self.now, self.fleet = site, state, rules, now, fleet
        self.time = utc(now)
        self.next_cycle = now - (now - CYCLE_DELAY_SECONDS) % CYCLE_SECONDS + cycle
        # With a fleet, the routes say how soon a truck can really be there.
        self.soonest = round_up(now + (0 if fleet else 60 * rules.travel_minutes))
        self.events: list[Event | PassEvent] = []
        self.retired: list[Alert] = []
        self.retired_passes: list[Pass] = []
        self.stranded: set[str] = set()  # the passes whose truck has just gone off the road
        if state.silence and state.silence.until <= self.time:
            state.silence = None

    def open(self, slot: str, marker: float, **fields: Any) -> TrackedAlert:
        """The id follows from the site, the marker and the id before it, so every process arrives at the same one."""
        seed = repr((self.site, slot, int(marker), self.state.last_id))
        self.state.last_id = "al" + hashlib.blake2b(seed.encode(), digest_size=10).hexdigest()
        alert = Alert(id=self.state.last_id, site=self.site, opened_at=self.time, updated_at=self.time, **fields)
        tracked = TrackedAlert(alert=alert, first_bucket=marker, warm_bucket=marker, news="alert.opened")
        self.state.cases[slot] = tracked
        return tracked

    def log(self, tracked: TrackedAlert, change: Change, by: str | None = None, note: str | None = None) -> None:
        tracked.alert.history += (Entry(at=self.time, change=change, by=by, note=note),)
        # An escalation asks for an answer, and must not make the answer out of date.
        tracked.alert.version += change != "escalated"

    def take_up(self, tracked: TrackedAlert) -> None:
        alert = tracked.alert
        alert.state, alert.acknowledged_at = "acknowledged", alert.acknowledged_at or self.time
        self.state.unanswered_at = 0

    def owe(self, tracked: TrackedAlert, kind: EventType = "alert.updated") -> None:
        """The message is written once the plan is complete, so that it names the truck and the time."""
        tracked.news = max(tracked.news, kind, key=_NEWS.index)

    def add_pass(self, purpose: Purpose, alert: Alert | None, due: float, **fields: Any) -> Pass:
        rules, time = self.rules, utc(due)
        self.state.last_pass_id = pass_id(self.site, int(self.now), self.state.last_pass_id)
        usual = {
            "id": self.state.last_pass_id,
            "litres": rules.water_litres,
            "equipment": rules.equipment[0],
            "work_minutes": rules.work_minutes,
            "latest": utc(due + LATE_SECONDS),
            **dict.fromkeys(("planned_at", "due_at", "earliest"), time),
            **({"alert": alert.id, "urgency": alert.urgency, "assigned_to": alert.assignee} if alert else {}),
        }
        self.state.passes.append(Pass(site=self.site, purpose=purpose, **usual | fields))
        return self.state.passes[-1]

    def log_pass(self, own: Pass, change: PassChange, by: str | None = None, note: str | None = None) -> None:
        entry = PassEntry(at=self.time, change=change, by=by, truck=own.truck, note=note)
        own.history = (*own.history[1 - _MOST_PASS_LINES :], entry)
        # What the mere passing of time does must not turn away a tap that was made with no signal.
        own.version += change not in ("fixed", "unconfirmed")

    def log_silence(self, change: Change, by: str, note: str | None = None) -> None:
        state, entry = self.state, Entry(at=self.time, change=change, by=by, note=note)
        state.silence_log, state.silence_version = [*state.silence_log, entry][-_MOST_LINES:], state.silence_version + 1
        for tracked in state.unresolved:
            self.log(tracked, change, by, note)

    def close(self) -> SiteState | None:
        """The state to keep, if there is anything left to remember."""
        state, kept = self.state, list[Pass]()
        for each in state.passes:
            old = not each.is_open and max(each.time, each.planned_at.timestamp()) <= self.now - _PASS_STAYS_SECONDS
            (self.retired_passes if old else kept).append(each)
        state.passes = kept
        if state.silence_log and self.now - state.silence_log[-1].at.timestamp() > _SILENCES_LOGGED_SECONDS:
            state.silence_log = []
        for alert in state.alerts:
            if len(alert.trips) > _MOST_LINES or len(alert.history) > _MOST_LINES:
                self.retired.append(alert.model_copy())
                alert.trips, alert.history = (
                    alert.trips[-_KEPT_LINES:],
                    alert.history[:1] + alert.history[1:][-_KEPT_LINES:],
                )
        if state.cases or self.retired:
            state.last_active = self.now
        # The last id is kept for as long as a bucket could be decided again, so that no id is used twice.
        recent = self.now - state.last_active < self.rules.stale_after_seconds + 120 * self.rules.step_minutes
        return state if state.cases or state.passes or state.silence or state.silence_log or recent else None
