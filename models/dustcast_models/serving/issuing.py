"""Forecasts as they are issued: the one path for the live service, backtests and replays."""

import logging
from dataclasses import dataclass, field

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.forecasters.simple import RecentPattern
from dustcast_models.modelling.forecaster import FORECAST_FIELDS, Forecast, Forecaster, Spec
from dustcast_models.modelling.readiness import history_hours

logger = logging.getLogger(__name__)

_BATCH = 1024
# Enough to find a few bad sites by halving, without calling a broken model once for every site.
_MOST_FAILED_CALLS = 40
_Q10, _Q50, _Q90 = (FORECAST_FIELDS.index(name) for name in ("q10", "q50", "q90"))


@dataclass(frozen=True)
class Issued:
    """`models` names the forecaster that really served each origin. A target that a site lacks is NaN.

    An origin whose targets were shared between two has both names, joined by "+". `failures` gives, by origin number,
    why a model that should have served did not.
    """

    origins: Origins
    forecast: Forecast
    models: list[str]
    failures: dict[int, str] = field(default_factory=dict)


def issue_forecasts(model: Forecaster | None, spec: Spec, panel: Panel, origins: Origins, thresholds: Floats) -> Issued:
    """`panel` is fused but not yet cleaned; `thresholds` is [origins, targets of the spec]."""
    count = len(origins.rows)
    fields = np.empty((len(FORECAST_FIELDS), count, len(spec.targets), len(spec.leads)), dtype=np.float32)
    models, failures = np.empty(count, dtype=object), dict[int, str]()
    thresholds = np.where(np.isnan(thresholds), np.inf, thresholds).astype(np.float32)
    # Cleaning copies the sites' history, so a large panel is taken in parts.
    firsts = origins.rows // _BATCH * _BATCH
    for first in np.unique(firsts).tolist():
        numbers = np.flatnonzero(firsts == first)
        part, own = (
            panel.take(slice(first, first + _BATCH)),
            Origins(origins.rows[numbers] - first, origins.columns[numbers]),
        )
        fields[:, numbers], models[numbers], failed = _issue(model, spec, part, own, thresholds[numbers])
        failures |= {int(numbers[number]): reason for number, reason in failed.items()}
    if model and failures:
        reason = next(iter(failures.values()))
        logger.warning("%s failed for %d of %d forecasts: %s", model.name, len(failures), count, reason)
    return Issued(origins, Forecast(spec.targets, tuple(spec.leads), *fields), models.tolist(), failures)


def _issue(
    model: Forecaster | None, spec: Spec, panel: Panel, origins: Origins, thresholds: Floats
) -> tuple[Floats, list[str], dict[int, str]]:
    """The forecast fields, and the `models` and `failures` of `Issued`."""
    count = len(origins.rows)
    fields = np.full((len(FORECAST_FIELDS), count, len(spec.targets), len(spec.leads)), np.nan, dtype=np.float32)
    cleaned = health.clean(panel)
    failures: dict[int, str] = {}
    by_model = np.zeros((count, len(spec.targets)), dtype=bool)
    if model is not None and model.spec.step_minutes == spec.step_minutes and len(model.spec.leads) >= len(spec.leads):
        due = _due(model, spec, cleaned, origins)
        failures = _fill(fields, due, model, spec, cleaned, origins, thresholds)
        by_model = _served(fields)
        for number in np.flatnonzero((due & ~by_model).any(axis=1)).tolist():
            failures.setdefault(number, "its forecast was not a finite number")
    served, measured = by_model, _measured(spec, panel, origins)
    # A sensor whose whole window is flagged still gets a forecast, from its values as they were measured.
    for source in (cleaned, panel):
        if (measured & ~served).any():
            _fill(fields, ~served & measured, RecentPattern(spec), spec, source, origins, thresholds)
            served = _served(fields)
    own = model.name if model else RecentPattern.name
    names = (RecentPattern.name, own, f"{own}+{RecentPattern.name}")
    kinds = np.where(by_model.any(axis=1), 1 + (served & ~by_model).any(axis=1), 0)
    return fields, [names[kind] for kind in kinds.tolist()], failures


def _due(model: Forecaster, spec: Spec, panel: Panel, origins: Origins) -> Bools:
    """[origins, targets]: what the model has learnt and has history enough for."""
    due = np.zeros((len(origins.rows), len(spec.targets)), dtype=bool)
    for numbers in _batches(np.arange(len(due))):
        for column, target in enumerate(spec.targets):
            if target in model.learnt:
                hours = history_hours(panel, origins.pick(numbers), target)
                due[numbers, column] = hours >= max(model.warm_up_hours, 1)
    return due


def _measured(spec: Spec, panel: Panel, origins: Origins) -> Bools:
    """[origins, targets]: what each site has any value of. A target that few sites measure costs the others nothing."""
    measured = np.zeros((len(panel.sites), len(spec.targets)), dtype=bool)
    for column, target in enumerate(spec.targets):
        measured[:, column] = panel.last_measured([target]) >= 0
    return measured[origins.rows]


def _fill(
    fields: Floats, wanted: Bools, model: Forecaster, spec: Spec, panel: Panel, origins: Origins, thresholds: Floats
) -> dict[int, str]:
    """Writes the model's sound forecasts where they are wanted. Returns the errors that it raised, by origin."""
    shared = [(spec.targets.index(name), own) for own, name in enumerate(model.spec.targets) if name in spec.targets]
    own_thresholds = np.full((len(wanted), len(model.spec.targets)), np.inf, dtype=np.float32)
    for column, own in shared:
        own_thresholds[:, own] = thresholds[:, column]
    wanted = wanted & [target in panel.values for target in spec.targets]
    pending = _batches(np.flatnonzero(wanted.any(axis=1)))
    errors: dict[int, str] = {}
    failed_calls = 0
    while pending:
        numbers = pending.pop()
        try:
            with np.errstate(all="ignore"):
                made = model.predict(panel, origins.pick(numbers), own_thresholds[numbers]).stacked()
        except Exception as error:
            failed_calls += 1
            if len(numbers) > 1 and failed_calls < _MOST_FAILED_CALLS:
                pending += np.array_split(numbers, 2)
            else:
                errors |= dict.fromkeys(numbers.tolist(), f"{type(error).__name__}: {error}")
            continue
        made = made[..., : fields.shape[3]]
        sound = np.asarray(np.isfinite(made).all(axis=(0, 3)))
        _put_in_order(made)
        for column, own in shared:
            kept = sound[:, own] & wanted[numbers, column]
            fields[:, numbers[kept], column] = made[:, kept, own]
    return errors


def _put_in_order(fields: Floats) -> None:
    np.maximum(fields, 0, out=fields)
    np.minimum(fields[_Q10], fields[_Q50], out=fields[_Q10])
    np.maximum(fields[_Q90], fields[_Q50], out=fields[_Q90])
    np.minimum(fields[-1], 1, out=fields[-1])


def _served(fields: Floats) -> Bools:
    return np.asarray(~np.isnan(fields[0, :, :, 0]))


def _batches(numbers: Ints) -> list[Ints]:
    return [numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH)]
