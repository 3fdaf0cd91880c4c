"""Fits before a time and forecasts from every origin after it, through the code that serves live forecasts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.data.readings import TIME, from_seconds
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import FORECAST_FIELDS, Forecaster, Progress, Spec, no_progress
from dustcast_models.modelling.samples import values_ahead
from dustcast_models.serving.issuing import Issued, issue_forecasts

FORECASTS = pa.schema(
    [("site", pa.string()), ("origin", TIME), ("target", pa.string()), ("lead_minutes", pa.int32())]
    + [(name, pa.float32()) for name in FORECAST_FIELDS]
    + [("model", pa.string())]
)

Thresholds = Callable[[str, str], float]
"""Takes a site and a target, and gives the fixed threshold that `p_exceed` refers to."""

_VALUES_PER_BLOCK = 8192 * 40


@dataclass(frozen=True)
class Block:
    """Some of a backtest's forecasts. The origins of `issued` index `panel`, which is whole, and not cleaned."""

    panel: Panel
    issued: Issued

    @property
    def times(self) -> Ints:
        return self.panel.ends[self.issued.origins.columns]

    def truth(self) -> Floats:
        """What was then measured, shaped like the forecast; NaN where nothing was."""
        rows, columns = self.issued.origins
        forecast = self.issued.forecast
        sites = slice(rows.min(), rows.max() + 1)
        values = np.stack([self.panel.channel(target)[sites] for target in forecast.targets], axis=1)
        return values_ahead(values, Origins(rows - sites.start, columns), len(forecast.leads))

    def table(self, leads: Sequence[int] | None = None) -> pa.Table:
        """One row for each origin, measured target and lead."""
        forecast = self.issued.forecast
        leads = forecast.leads if leads is None else leads
        fields = forecast.stacked()[..., [forecast.leads.index(lead) for lead in leads]]
        origin, target, lead = np.nonzero(~np.isnan(fields[0]))
        columns = [
            pa.array(self.panel.sites, pa.string()).take(self.issued.origins.rows[origin]),
            from_seconds(self.times[origin]),
            pa.array(forecast.targets).take(target),
            pa.array(np.asarray(leads, dtype=np.int32)[lead]),
            *(pa.array(values[origin, target, lead]) for values in fields),
            pa.array(self.issued.models, pa.string()).take(origin),
        ]
        return pa.table(columns, schema=FORECASTS)


def backtest(
    model: Forecaster,
    panels: Sequence[Panel],
    test_from: float,
    thresholds: Thresholds,
    progress: Progress = no_progress,
) -> Iterator[Block]:
    """Fits `model` at once; the forecasts are made as they are read. Panels are fused but not cleaned."""
    if not any(_measured(panel, model.spec, test_from).any() for panel in panels):
        raise DustcastError(
            f"There is no {' or '.join(model.spec.targets)} value after the start of the test period. "
            "Choose an earlier start."
        )
    fit_before(model, panels, test_from, progress)
    return forecast_from(model, model.spec, panels, test_from, thresholds, progress)


def fit_before(model: Forecaster, panels: Sequence[Panel], time: float, progress: Progress = no_progress) -> None:
    earlier = [panel.before(time) for panel in panels]
    model.fit([health.clean(panel) for panel in earlier if panel.length], progress)


def forecast_from(
    model: Forecaster | None,
    spec: Spec,
    panels: Sequence[Panel],
    time: float,
    thresholds: Thresholds,
    progress: Progress = no_progress,
    most: float = math.inf,
) -> Iterator[Block]:
    """From each origin at or after `time` whose last bucket has a target's value, or from `most` of them.

    Each site's origins come in the order of time.
    """
    chosen = [np.nonzero(_measured(panel, spec, time)) for panel in panels]
    every = max(math.ceil(sum(len(rows) for rows, _ in chosen) / most), 1)
    # A stride that shares no factor with a day or a week visits every hour and weekday.
    while math.gcd(every, 42) > 1:
        every += 1
    total, done = sum(len(rows[::every]) for rows, _ in chosen), 0
    size = max(1, _VALUES_PER_BLOCK // max(len(spec.leads), 40))
    for panel, (rows, columns) in zip(panels, chosen, strict=True):
        rows, columns = rows[::every], columns[::every]
        for start in range(0, len(rows), size):
            origins = Origins(rows[start : start + size], columns[start : start + size])
            yield Block(panel, _issue(model, spec, panel, origins, thresholds))
            done += len(origins.rows)
            progress("Forecasting", done / total)


def forecast_latest(model: Forecaster, panels: Sequence[Panel], thresholds: Thresholds) -> Iterator[Block]:
    """From each site's last bucket with a target's value."""
    for panel in panels:
        columns = panel.last_measured(model.spec.targets)
        if len(rows := np.flatnonzero(columns >= 0)):
            yield Block(panel, _issue(model, model.spec, panel, Origins(rows, columns[rows]), thresholds))


def _issue(model: Forecaster | None, spec: Spec, panel: Panel, origins: Origins, thresholds: Thresholds) -> Issued:
    """Hands over only the sites and times that these origins need, with a margin for judging sensor health."""
    sites, rows = np.unique(origins.rows, return_inverse=True)
    reach = LOOKBACK[spec.step_minutes].targets + 2 * panel.grid.steps_per_day
    start = max(int(origins.columns.min()) - reach, 0)
    part = panel.between(start, int(origins.columns.max()) + 1).take(sites)
    limits = np.array([[thresholds(site, target) for target in spec.targets] for site in part.sites], dtype=np.float32)
    issued = issue_forecasts(model, spec, part, Origins(rows, origins.columns - start), limits[rows])
    return Issued(origins, issued.forecast, issued.models, issued.failures)


def _measured(panel: Panel, spec: Spec, time: float) -> np.ndarray:
    known = np.any([~np.isnan(panel.channel(target)) for target in spec.targets], axis=0)
    return np.asarray(known & (panel.ends >= time))
