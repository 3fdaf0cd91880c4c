"""Which groups of inputs moved a forecast, found by giving them back to the model one after another.

It starts from a site's usual day with no covariates. Any forecaster can be explained so, and the effects add up.
"""

from dataclasses import dataclass, replace

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import FIELDS, POLLUTANTS, WEATHER
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.modelling.forecaster import Forecaster, Spec
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, CYCLES, SLOT_STEPS, masked_mean, window_steps
from dustcast_models.serving.issuing import issue_forecasts

_WIND = ("wind_speed", "wind_direction")
_COVARIATES = {
    "wind": _WIND,
    "traffic": FIELDS["traffic"],
    "other_weather": tuple(name for name in WEATHER if name not in (*_WIND, "humidity")),
    "humidity": ("humidity",),
    "other_pollutants": POLLUTANTS,
}
GROUPS = ("daily_pattern", "recent_pm", *_COVARIATES)


@dataclass(frozen=True)
class Explanation:
    """`usual` (the mean of the site's last 14 days) and the `effects` add up to `expected`, in the target's unit.

    `usual` is [targets] and the others [targets, leads], NaN for a target that the site lacks. The group `recent_pm`
    stands for the recent values of the targets, whichever pollutants they are.
    """

    model: str
    targets: tuple[str, ...]
    leads: tuple[int, ...]
    usual: Floats
    expected: Floats
    effects: dict[str, Floats]

    def ranked(self, target: str, lead_minutes: int) -> list[tuple[str, float]]:
        """The groups that moved one forecast, the largest effect first."""
        place = self.targets.index(target), self.leads.index(lead_minutes)
        moved = [(group, float(effect[place])) for group, effect in self.effects.items() if abs(effect[place]) > 1e-3]
        return sorted(moved, key=lambda pair: -abs(pair[1]))


def explain(model: Forecaster | None, spec: Spec, panel: Panel, row: int, column: int) -> Explanation:
    """For the forecast that `issue_forecasts` makes at one origin of a fused panel."""
    measured = panel.between(0, column + 1).take([row])
    reach = LOOKBACK[spec.step_minutes].targets + 2 * panel.grid.steps_per_day
    measured = measured.between(measured.length - reach, measured.length)
    cleaned = health.clean(measured)
    steps, stages = window_steps(spec.step_minutes), len(GROUPS)
    values = {name: np.repeat(measured.channel(name), stages, axis=0) for name in measured.values}
    for group, names in _COVARIATES.items():
        for name in values.keys() & set(names) - set(spec.targets):
            values[name][: GROUPS.index(group)] = np.nan
    usual = np.full(len(spec.targets), np.nan, dtype=np.float32)
    for number, target in enumerate(spec.targets):
        windows = (source.recent(target, steps)[0] for source in (cleaned, measured))
        window = next((window for window in windows if not np.isnan(window).all()), None)
        if window is not None:
            usual[number] = np.nanmean(window.clip(0))
            values[target][0, -steps:] = _usual_days(window, spec.step_minutes)[-measured.length :]
    variants = replace(measured, sites=GROUPS, values=values)
    origins = Origins(np.arange(stages), np.full(stages, measured.length - 1))
    issued = issue_forecasts(model, spec, variants, origins, np.full((stages, len(usual)), np.inf, dtype=np.float32))
    expected = issued.forecast.expected
    effects = np.diff(expected, axis=0, prepend=np.broadcast_to(usual[:, None], expected[:1].shape))
    by_group = dict(zip(GROUPS, effects, strict=True))
    return Explanation(issued.models[-1], spec.targets, tuple(spec.leads), usual, expected[-1], by_group)


def _usual_days(window: Floats, step_minutes: int) -> Floats:
    """The window with each value replaced by the mean for its time of day. Gaps stay, so the same model serves."""
    by_time = window.reshape(CYCLES, CYCLE_SLOTS[step_minutes] * SLOT_STEPS[step_minutes]).T
    means = masked_mean(np.nan_to_num(by_time), (~np.isnan(by_time)).astype(np.float32))
    return np.where(np.isnan(window), window, np.tile(means, CYCLES))
