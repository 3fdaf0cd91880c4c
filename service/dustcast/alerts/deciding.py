"""The last stage of a cycle: turns forecasts into alerts, and queues their messages."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dustcast.alerts.changes import outcome_of
from dustcast.core.clock import CYCLE_SECONDS
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.editor import AlertEditor
from dustcast.planning.engine import decide
from dustcast.planning.signals import Signals
from dustcast.planning.state import SiteState
from dustcast.settings.load import Settings
from dustcast.store.alerts import AlertStore, Outcome
from dustcast.store.stats import Name, Stats
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decider:
    store: AlertStore
    stats: Stats
    settings: Settings

    def decide(self, made: ShardForecast) -> None:
        """A site that fails is logged and counted, and the others go on."""
        issued = made.issued
        if made.panel.sites and made.panel.length:
            ahead = Ahead.of(issued.origins, issued.forecast)
            self._decide(made.shard, made.now, made.panel, ahead)

    def decide_unseen(self, shard: int, now: float, forecasts_made: Iterable[ShardForecast]) -> None:
        """Sites with alerts and no readings in the windows: their episodes must end, and their jobs go on."""
        seen = {site for made in forecasts_made for site in made.panel.sites}
        if sites := tuple(self.store.sites(shard) - seen):
            self._decide(shard, now, Panel(sites, Grid(), Grid().last_closed(now), 1, {}), NO_FORECASTS)

    def _decide(self, shard: int, now: float, panel: Panel, ahead: Ahead) -> None:
        rules = [self.settings.site(site) for site in panel.sites]
        latest = Origins(np.arange(len(rules)), np.full(len(rules), panel.length - 1))
        signals = Signals(gather_points(panel, rules, latest, np.full(len(rules), now), ahead))
        held = self.store.held(shard)
        rows = {site: row for row, site in enumerate(panel.sites) if site in held or signals.eventful[row]}
        counts = Counter[Name]()

        def step(site: str, state: SiteState) -> Outcome | None:
            # A slow worker must not undo a later cycle. Any further ahead, and it is the clock that was set back.
            if now < state.decided_at <= now + 4 * CYCLE_SECONDS:
                return None
            try:
                editor = AlertEditor(site, state, rules[rows[site]], now)
                decide(editor, signals[rows[site]])
                state.decided_at = now
                return outcome_of(editor)
            except Exception:
                log.exception("cannot decide for site %r", site)
                counts["site_failures", "decide"] += 1
                return None

        if rows:
            for event in self.store.change_many(shard, {site: held.get(site, b"") for site in rows}, step):
                counts["alert_events", event.data.kind, event.type.removeprefix("alert.")] += 1
        if counts:
            self.stats.add(counts)
        try:
            self.store.past.file(shard)
        except OSError as error:
            log.error("resolved alerts stay in Redis until the archive can be written: %s", error)
