"""Forecasters that need no training and no torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.gaps import last_value
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.modelling.accelerator import one_thread
from dustcast_models.modelling.distribution import Z90, banded_forecast, from_levels, normal_expectile
from dustcast_models.modelling.forecaster import Forecast, Forecaster, Progress, Spec, no_progress
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, SLOT_STEPS, History, along_cycle

_TYPICAL_CHANGE = 0.28
_ENOUGH_VARIATION, _LARGEST_LIFT = 0.2, 0.5


class Untrained(Forecaster):
    """A forecaster with nothing to learn or keep."""

    def fit(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        pass

    def save(self, folder: Path) -> None:
        pass

    def restore(self, folder: Path) -> None:
        pass


class Persistence(Untrained):
    """Repeats the latest value. Its band comes from how much the site has lately varied."""

    name = "persistence"

    @one_thread()
    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        steps = LOOKBACK[self.spec.step_minutes].targets
        last = np.stack([last_value(panel.windows(target, origins, steps)) for target in self.spec.targets], axis=1)
        spread = recent_spread(self.spec, panel, origins)
        return banded_forecast(self.spec, np.broadcast_to(last[..., None], spread.shape), spread, thresholds)


class RecentPattern(Untrained):
    """The latest value, fading to the day's level and then the fortnight's, along the site's usual daily shape."""

    name = "recent-pattern"

    @one_thread()
    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        ahead = slots_ahead(self.spec)
        histories = [History.read(panel, origins, target) for target in self.spec.targets]
        middle = np.stack([_pattern(history, ahead) for history in histories], axis=1)
        spread = np.stack([typical_error(history, ahead) for history in histories], axis=1)
        # Not knowing a new site widens its band, but only variation that was seen may lift what thresholds act on.
        seen = np.stack([np.minimum(history.variation / _ENOUGH_VARIATION, 1) for history in histories], axis=1)
        lift = np.minimum(spread, _LARGEST_LIFT) * seen[..., None]
        mean = middle + lift**2 / 2
        cautious = mean + normal_expectile(self.spec.under_penalty) * lift
        levels = np.stack([mean, cautious, middle - Z90 * spread, middle, middle + Z90 * spread])
        base, offset = (np.stack([getattr(one, name) for one in histories], axis=1) for name in ("base", "offset"))
        return from_levels(self.spec, levels, base, offset, thresholds)


def recent_spread(spec: Spec, panel: Panel, origins: Origins) -> Floats:
    """[origins, targets, leads]: about the standard deviation of persistence's error, on the scale of `log_offset`."""
    errors = [typical_error(History.read(panel, origins, target), slots_ahead(spec)) for target in spec.targets]
    return 1.2 * np.stack(errors, axis=1)


def slots_ahead(spec: Spec) -> Floats:
    """Each lead, in the slots of `History`."""
    return (np.arange(1, len(spec.leads) + 1) / SLOT_STEPS[spec.step_minutes]).astype(np.float32)


def pattern_weights(ahead: Floats, cycle: int) -> dict[str, Floats]:
    """What each term counts for at each lead, where nothing has been learnt. Round numbers that suit most places."""
    hourly = cycle == CYCLE_SLOTS[60]
    quick, slow = (12, 26) if hourly else (1.5, 3)
    last = np.exp(-ahead / quick)
    trust = np.full_like(ahead, 0.75 if hourly else 0.3)
    lasting = 0.5 * hourly * -np.expm1(-ahead / 2) * np.exp(-ahead / 48)
    return {
        "last": last,
        "usual": -np.expm1(-ahead / slow),
        "lasting": lasting,
        "shape": trust,
        "shape_now": -trust * last,
    }


def _pattern(history: History, ahead: Floats) -> Floats:
    weights, shape = pattern_weights(ahead, history.cycle), history.usual_shape
    recent = sum(np.outer(getattr(history, name), weights[name]) for name in ("last", "usual", "lasting"))
    coming = shape @ along_cycle(history.cycle, tuple(ahead))
    levels: Floats = recent + coming * weights["shape"] + np.outer(shape[:, -1], weights["shape_now"])
    return levels


def typical_error(history: History, ahead: Floats) -> Floats:
    """[origins, leads]: a standard deviation, from the week's changes over a quarter of a cycle."""
    lag = history.cycle // 4
    growth = (np.expm1(-ahead / (1.5 * lag)) / np.expm1(np.float32(-1 / 1.5))) ** 0.45
    return np.outer(1.1 * history.change(lag, 7, _TYPICAL_CHANGE), growth)
