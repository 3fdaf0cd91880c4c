"""The forecasts that a replay acts on: a model fitted before the replay begins, through the live serving code."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dustcast.analysis.backtest import new_forecaster
from dustcast.core.words import say
from dustcast.planning.decision_points import Ahead
from dustcast.settings.load import Settings
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import fit_before, forecast_from
from dustcast_models.forecasters.simple import RecentPattern
from dustcast_models.modelling.forecaster import Forecaster, Progress


@dataclass(frozen=True)
class Forecasts:
    """Each site's origins index a panel that has that site alone. `notes` tell of a model that was not fitted."""

    by_site: dict[str, Ahead]
    models: list[str]
    notes: list[str]


def make_forecasts(
    settings: Settings, panels: Sequence[Panel], start: float, under_penalty: float, progress: Progress
) -> Forecasts:
    settings = settings.model_copy(update={"model": settings.model.model_copy(update={"under_penalty": under_penalty})})
    by_site, models, notes = {}, set[str](), []
    for step in sorted({panel.grid.step_minutes for panel in panels}):
        alike = [panel for panel in panels if panel.grid.step_minutes == step]
        fitted = new_forecaster(settings, alike)
        model: Forecaster | None = fitted
        try:
            fit_before(fitted, alike, start, progress)
        except DustcastError as error:
            model = None
            note = say(
                "{model} could not be fitted, so {other} stands in for it.", model=fitted.name, other=RecentPattern.name
            )
            notes += [note, str(error)]
        pieces: dict[str, list[tuple[Ints, Floats]]] = defaultdict(list)
        # Only `p_exceed` depends on thresholds, and no rule reads it.
        for block in forecast_from(model, fitted.spec, alike, start, lambda _site, _target: np.inf, progress):
            rows, columns = block.issued.origins
            models.update(block.issued.models)
            fields = Ahead.of(block.issued.origins, block.issued.forecast).fields
            for row in np.unique(rows):
                pieces[block.panel.sites[row]].append((columns[rows == row], fields[:, rows == row]))
        for site, parts in pieces.items():
            columns = np.concatenate([own for own, _ in parts])
            fields = np.concatenate([own for _, own in parts], axis=1)
            by_site[site] = Ahead(Origins(np.zeros_like(columns), columns), fitted.spec.targets, fields)
    return Forecasts(by_site, sorted(models), notes)
