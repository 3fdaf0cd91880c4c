"""A shard's last stage of a cycle: turns forecasts into alerts and passes, and queues their messages."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dustcast.alerts.changes import SiteChanges
from dustcast.buckets.panels import LivePanels
from dustcast.core.clock import CYCLE_SECONDS
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.editor import AlertEditor
from dustcast.planning.signals import Signals
from dustcast.planning.step import conclude, decide
from dustcast.store.db import shard_of
from dustcast_models.data.panel import Origins, Panel


@dataclass(frozen=True)
class Decider:
    changes: SiteChanges

    def decide(self, made: ShardForecast) -> None:
        if made.panel.sites and made.panel.length:
            self._decide(made.shard, made.now, made.panel, Ahead.of(made.issued.origins, made.issued.forecast))

    def decide_unseen(self, shard: int, live: LivePanels, forecasts_made: Iterable[ShardForecast]) -> None:
        """Sites with no air readings in the windows: their episodes must end, and their jobs and rounds go on."""
        seen = {site for made in forecasts_made for site in made.panel.sites}
        owed = {site for site in live.settings.sites_with_rounds if shard_of(site) == shard}
        if sites := tuple((self.changes.store.sites(shard) | owed) - seen):
            self._decide(shard, live.now, live.without_air(sites), NO_FORECASTS)

    def _decide(self, shard: int, now: float, panel: Panel, ahead: Ahead) -> None:
        settings, held = self.changes.settings(), self.changes.store.held(shard)
        alike, count = settings.alike(panel.sites), len(panel.sites)
        latest = Origins(np.arange(count), np.full(count, panel.length - 1))
        wanted = alike.each(lambda own: bool(own.rounds), bool) | [site in held for site in panel.sites]
        signals = Signals(gather_points(panel, alike, latest, np.full(count, now), ahead), wanted)
        rows = {panel.sites[row]: row for row in signals.readable.tolist()}

        def edit(editor: AlertEditor) -> bool:
            state = editor.state
            # A slow worker must not undo a later cycle. Any further ahead, and it is the clock that was set back.
            if now < state.decided_at <= now + 4 * CYCLE_SECONDS:
                return False
            decide(editor, signals[rows[editor.site]])
            state.decided_at = now
            # The fleet's plan, which follows, concludes for the sites that need a truck.
            if not (editor.fleet and state.open_passes):
                conclude(editor)
            return True

        self.changes.on_many(shard, {site: held.get(site, b"") for site in rows}, now, edit)
