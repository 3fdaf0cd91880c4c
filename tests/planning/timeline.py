"""One site's story, told a bucket at a time to the real engine."""

import numpy as np

from dustcast.alerts.changes import outcome_of
from dustcast.planning.decision_points import Ahead, gather_points
from dustcast.planning.editor import AlertEditor
from dustcast.planning.signals import Signals
from dustcast.planning.state import SiteState
from dustcast.planning.step import conclude, decide
from dustcast.settings.alike import Alike
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel
from tests.support.service import NOON

HOUR = 3600


class Timeline:
    """It begins after a clean day, at noon UTC unless told otherwise."""

    def __init__(self, start=NOON, past=None, **rules):
        self.rules = SiteSettings(**rules)
        self.grid = Grid(self.rules.step_minutes, self.rules.timezone or "UTC")
        past = {"pm25": 15} | (past or {})
        day = self.grid.steps_per_day
        self.rows = [{name: np.broadcast_to(value, day)[at] for name, value in past.items()} for at in range(day)]
        for at, row in enumerate(self.rows):
            row |= {name: row[name] + 0.01 * (at % 2) for name in ("pm25", "pm10") if name in row}
        self.first = self.grid.last_closed(start) + 1 - day
        self.stored, self.events, self.retired, self.rise = None, [], [], None
        self.old_passes = []

    @property
    def end(self):
        return int(self.grid.end(self.first + len(self.rows) - 1))

    @property
    def now(self):
        return self.end + 20

    @property
    def state(self):
        return SiteState.model_validate_json(self.stored) if self.stored else SiteState()

    @property
    def alert(self):
        return next((alert for alert in self.state.alerts if alert.kind == "exceedance"), None)

    @property
    def trouble(self):
        return next((alert for alert in self.state.alerts if alert.kind == "maintenance"), None)

    @property
    def passes(self):
        return sorted([*self.old_passes, *self.state.passes], key=lambda own: own.planned_at)

    def sent(self, *types, kind="exceedance"):
        return [
            each.data
            for each in self.events
            if getattr(each.data, "kind", "round") == kind and each.type.split(".")[1] in types
        ]

    def expect(self, hours, until, level=70):
        """From now on, forecasts show this level for those hours from now, and 15 otherwise."""
        self.rise = self.end + hours * HOUR, self.end + until * HOUR, level
        return self

    def run(self, buckets=1, forecast=None, **values):
        """Without `forecast` or `expect`, the latest value is forecast to persist."""
        for _ in range(buckets):
            # A real sensor never repeats itself for hours.
            noise = 0.01 * (len(self.rows) % 2) if buckets > 1 else 0
            self.rows.append({name: value + noise * (name != "rainfall") for name, value in values.items()})
            self.decide(forecast)
        return self

    def decide(self, forecast=None):
        self.act(decide, self.signal(forecast))
        return self

    def signal(self, forecast=None):
        names = {name for row in self.rows[-300:] for name in row}
        rows = self.rows[-300:]
        values = {name: np.array([[row.get(name, np.nan) for row in rows]], np.float32) for name in names}
        panel = Panel(("road",), self.grid, self.first + len(self.rows) - len(rows), len(rows), values)
        known = np.flatnonzero(~np.isnan(panel.channel("pm25")[0]))[-1:]
        leads = max(600 // self.grid.step_minutes, 1)
        cautious = np.stack([np.repeat(panel.channel(name)[0, known, None], leads, 1) for name in ("pm25", "pm10")], 1)
        if forecast is not None:
            cautious[:, 0] = forecast
        elif self.rise:
            valid = panel.ends[known] + self.grid.step_seconds * np.arange(1, leads + 1)
            cautious[:, 0] = np.where((valid > self.rise[0]) & (valid <= self.rise[1]), self.rise[2], 15)
        ahead = Ahead(Origins(np.zeros_like(known), known), ("pm25", "pm10"), np.stack([cautious] * 4))
        at = Origins(np.array([0]), np.array([len(rows) - 1]))
        return Signals(gather_points(panel, Alike.all(self.rules), at, np.array([self.now]), ahead))[0]

    def act(self, action, *args, **kwargs):
        editor = AlertEditor("road", self.state, self.rules, self.now)
        result = action(editor, *args, **kwargs)
        conclude(editor)
        state, events, retired, passes = outcome_of(editor)
        self.stored = state and state.model_dump_json()
        self.events += events
        self.retired += retired
        self.old_passes += passes
        return result

    def on_pass(self, name, action, order, by="crew"):
        def act(editor):
            own = next(own for own in editor.state.passes if own.id == name)
            action(editor, own, order, by)
            return own

        return self.act(act)

    def hours_to(self, time):
        return (time.timestamp() - self.end) / HOUR
