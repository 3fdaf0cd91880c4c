"""One change to one site: the bookkeeping that the cycle and the dispatcher's actions share."""

import hashlib
from typing import Any

from dustcast.core.clock import CYCLE_SECONDS, utc
from dustcast.planning.alert import URGENCIES, Alert, Change, Entry, Event, EventType, Reason, Trip
from dustcast.planning.messages import describe
from dustcast.planning.state import SiteState, Slot, TrackedAlert
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY

# An alert can last a winter. Older trips and history go to the archive, to bound memory and the size of a webhook.
_MOST_LINES, _KEPT_LINES = 16, 6


class AlertEditor:
    """Changes `state` in place. `events` are to be sent and `retired` alerts archived, atomically with it."""

    def __init__(
        self, site: str, state: SiteState, rules: SiteSettings, now: float, cycle: int = CYCLE_SECONDS
    ) -> None:
        self.site, self.state, self.rules, self.now = site, state, rules, now
        self.time = utc(now)
        # A truck must be told to leave now if the next cycle would be too late.
        self.call_until = now + 60 * rules.travel_minutes + cycle
        self.events: list[Event] = []
        self.retired: list[Alert] = []
        if state.silence and state.silence.until <= self.time:
            state.silence = None

    def open(self, slot: Slot, marker: float, **fields: Any) -> TrackedAlert:
        """The id follows from the site, the marker and the id before it, so every process arrives at the same one."""
        seed = repr((self.site, slot, int(marker), self.state.last_id))
        self.state.last_id = "al" + hashlib.blake2b(seed.encode(), digest_size=10).hexdigest()
        alert = Alert(id=self.state.last_id, site=self.site, opened_at=self.time, updated_at=self.time, **fields)
        self.state.cases[slot] = TrackedAlert(alert=alert, first_bucket=marker, warm_bucket=marker)
        return self.state.cases[slot]

    def log(self, tracked: TrackedAlert, change: Change, by: str | None = None, note: str | None = None) -> None:
        tracked.alert.history += (Entry(at=self.time, change=change, by=by, note=note),)

    def announce(self, tracked: TrackedAlert, kind: EventType = "alert.updated") -> None:
        """Nothing is sent for a silenced site but a recall, and the end of an alert that was announced."""
        alert = tracked.alert
        if self.state.silence and not (tracked.announced and (alert.recall or kind == "alert.resolved")):
            tracked.unsent = True
            return
        alert.revision += 1
        self.refresh(tracked)
        kind = kind if tracked.announced else "alert.opened"
        self.events.append(Event(type=kind, timestamp=self.time, data=alert.model_copy()))
        tracked.announced, tracked.unsent, alert.recall = True, False, alert.recall and alert.state == "resolved"
        tracked.told_until = alert.plan.passes[-1].timestamp() if alert.plan else None
        if alert.plan:
            if URGENCIES.index(alert.urgency) >= tracked.told_urgency[0] or self.now - tracked.told_urgency[1] >= DAY:
                tracked.told_urgency = URGENCIES.index(alert.urgency), self.now
            tracked.waiting_since = tracked.waiting_since or self.now
            if alert.plan.passes[0].timestamp() <= self.call_until:
                tracked.called = alert.plan.passes[0].timestamp()

    def record_pass(self, tracked: TrackedAlert, time: float, *, confirmed: bool = False) -> None:
        tracked.last_slot = time
        if confirmed or time != tracked.dropped:
            litres = tracked.alert.plan.water_litres if tracked.alert.plan else self.rules.water_litres
            tracked.alert.trips += (Trip(at=utc(time), water_litres=litres, confirmed=confirmed),)
            self.state.passes = sorted([*self.state.passes, time])
        # An override is for one pass: the next frost is not the one that the dispatcher judged.
        tracked.called, tracked.alert.overridden = None, ()

    def cancel_plan(self, tracked: TrackedAlert) -> None:
        """A pass whose time has come counts as made. Any other that crews know of is recalled."""
        alert = tracked.alert
        if not alert.plan:
            return
        passes = [time.timestamp() for time in alert.plan.passes]
        if tracked.called is not None and tracked.called <= self.now:
            self.record_pass(tracked, passes.pop(0))
        alert.recall = any(self.now < time <= (tracked.told_until or 0) for time in passes)
        alert.plan = tracked.called = tracked.waiting_since = None

    def resolve(self, slot: Slot, reason: Reason, by: str | None = None, note: str | None = None) -> None:
        tracked = self.state.cases[slot]
        alert = tracked.alert
        if alert.state != "resolved":
            self.cancel_plan(tracked)
            alert.state, alert.reason, alert.resolved_at = "resolved", reason, self.time
            self.log(tracked, "dismissed" if reason == "dismissed" else "resolved", by, note or reason)
            self.announce(tracked, "alert.resolved")
            self.refresh(tracked)
            self.retired.append(alert.model_copy())
        if reason != "dismissed" or slot == "job":
            del self.state.cases[slot]

    def refresh(self, tracked: TrackedAlert) -> None:
        alert, rules, silence = tracked.alert, self.rules, self.state.silence
        alert.dropped = alert.plan is not None and alert.plan.passes[0].timestamp() == tracked.dropped
        alert.updated_at, alert.silenced_until = self.time, silence.until if silence else None
        alert.groups, alert.timezone, alert.language = rules.groups, rules.timezone or "UTC", rules.language
        alert.message = describe(alert)

    def close(self) -> SiteState | None:
        """The state to keep, if there is anything left to remember."""
        state = self.state
        if state.passes and state.passes[0] <= self.now - DAY:
            state.passes = [time for time in state.passes if time > self.now - DAY]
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
        return state if state.cases or state.passes or state.silence or recent else None
