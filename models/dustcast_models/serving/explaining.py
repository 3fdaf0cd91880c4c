"""Which groups of inputs moved a forecast, found by giving them back to the model one after another.

It starts from a site's usual day with no covariates. Any forecaster can be explained so, and the effects add up.
"""

from dataclasses import dataclass, replace

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import FIELDS, POLLUTANTS, WEATHER
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.data.weather import NO_WEATHER, WEATHER_FIELDS
from dustcast_models.modelling.forecaster import Forecaster, Spec
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, CYCLES, SLOT_STEPS, masked_mean, window_steps
from dustcast_models.serving.causes import Cause, Outside
from dustcast_models.serving.issuing import Issued, issue_forecasts

_WIND = ("wind_speed", "wind_direction")
_COVARIATES = {
    "wind": _WIND,
    "traffic": FIELDS["traffic"],
    "other_weather": tuple(name for name in WEATHER if name not in (*_WIND, "humidity")),
    "humidity": ("humidity",),
    "other_pollutants": POLLUTANTS,
}
_OWN = ("daily_pattern", "recent_pm", *_COVARIATES)
# With the fields of the weather forecast that are known by then.
_OUTSIDE = {
    "neighbours": (),
    "wind_forecast": _WIND,
    "rain_forecast": (*_WIND, "rainfall"),
    "other_forecast": WEATHER_FIELDS,
}
GROUPS = (*_OWN, *_OUTSIDE)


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
    outside: Outside

    def ranked(self, target: str, lead_minutes: int) -> list[tuple[str, float]]:
        """The groups that moved one forecast, the largest effect first."""
        place = self.targets.index(target), self.leads.index(lead_minutes)
        moved = [(group, float(effect[place])) for group, effect in self.effects.items() if abs(effect[place]) > 1e-3]
        return sorted(moved, key=lambda pair: -abs(pair[1]))

    def cause(self, group: str, target: str, lead_minutes: int) -> Cause | None:
        """What stands out in the neighbours or the weather forecast, for those groups."""
        effect = self.effects[group][self.targets.index(target), self.leads.index(lead_minutes)]
        return self.outside.cause(group, target, lead_minutes, bool(effect > 0))


def explain(model: Forecaster | None, spec: Spec, panel: Panel, row: int, column: int) -> Explanation:
    """For the forecast that `issue_forecasts` makes at one origin of a fused panel."""
    measured = panel.between(0, column + 1).take([row])
    reach = LOOKBACK[spec.step_minutes].targets + 2 * panel.grid.steps_per_day
    measured = measured.between(measured.length - reach, measured.length)
    cleaned = health.clean(measured)
    steps, stages = window_steps(spec.step_minutes), len(_OWN)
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
    variants = [replace(measured, sites=_OWN, values=values, weather=NO_WEATHER, neighbours=None)]
    variants += [replace(measured, weather=measured.weather.only(fields)) for fields in _OUTSIDE.values()]
    issued = [_issue_latest(model, spec, variant) for variant in variants]
    expected = np.concatenate([each.forecast.expected for each in issued])
    effects = np.diff(expected, axis=0, prepend=np.broadcast_to(usual[:, None], expected[:1].shape))
    by_group, outside = dict(zip(GROUPS, effects, strict=True)), Outside.read(measured, spec)
    return Explanation(issued[-1].models[0], spec.targets, tuple(spec.leads), usual, expected[-1], by_group, outside)


def _issue_latest(model: Forecaster | None, spec: Spec, panel: Panel) -> Issued:
    count = len(panel.sites)
    origins = Origins(np.arange(count), np.full(count, panel.length - 1))
    return issue_forecasts(model, spec, panel, origins, np.full((count, len(spec.targets)), np.inf, dtype=np.float32))


def _usual_days(window: Floats, step_minutes: int) -> Floats:
    """The window with each value replaced by the mean for its time of day. Gaps stay, so the same model serves."""
    by_time = window.reshape(CYCLES, CYCLE_SLOTS[step_minutes] * SLOT_STEPS[step_minutes]).T
    means = masked_mean(np.nan_to_num(by_time), (~np.isnan(by_time)).astype(np.float32))
    return np.where(np.isnan(window), window, np.tile(means, CYCLES))
