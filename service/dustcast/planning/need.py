"""What a wet road would be worth in each coming quarter-hour, at many moments at once.

The unit is the threshold-hour: air at twice its threshold for an hour, or 50% over it for two hours, is 1.
"""

from collections.abc import Mapping

import numpy as np

from dustcast.planning.decision_points import DecisionPoints
from dustcast.planning.sensors import Sensor
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.modelling.distribution import exceedance, log_offset
from dustcast_models.modelling.neighbours import neighbours_level

QUARTER_SECONDS = 900
# Excess counts up to four times the threshold, so that one wild hour does not outweigh a day.
MOST_EXCESS = 3
# An episode begins when the air goes over a threshold after so long under it.
CALM_SECONDS = 2 * 3600

# Multiples of the threshold, between which the chance of being over is integrated.
_EDGES = np.array([1, 1.25, 1.6, 2.1, 2.9, 1 + MOST_EXCESS], dtype=np.float32)
_LEVELS = np.r_[np.float32(1), (_EDGES[:-1] + _EDGES[1:]) / 2]
# Dust that is kept down is worth more than dust that is washed out, so a road that is wet at an onset earns this.
_ONSET_WORTH = 0.25
# With no forecast the latest level is taken to persist, with these as its three quantiles.
_PERSISTING = np.array([0.8, 1, 1.2], dtype=np.float32)[:, None, None]


def expected_need(points: DecisionPoints, sensors: Mapping[str, Sensor], moments: Ints) -> Floats:
    """[moments, quarter-hours from each one's own bucket to the end of the forecast]"""
    step = points.panel.grid.step_seconds
    calm, quarters = max(CALM_SECONDS // step, 1), step // QUARTER_SECONDS
    chances = np.zeros((len(_LEVELS), len(moments), points.leads), dtype=np.float32)
    was_over = np.zeros((len(moments), calm), dtype=bool)
    for name, sensor in sensors.items():
        limit = _limits(points, name)[moments, None]
        offset = np.float32(log_offset(name))
        low, middle, high = np.log(_quantiles(points, name, sensor, moments) + offset)
        # Pollutants rise together, so the likeliest to be over stands for them all.
        chances = np.fmax(chances, exceedance(low, middle, high, np.log(_LEVELS[:, None, None] * limit + offset)))
        was_over |= points.windows(sensor.values, calm)[moments] > limit
    over = np.hstack([was_over, chances[0]])
    lately_over = np.max([over[:, first : first + points.leads] for first in range(calm)], axis=0)
    excess = np.tensordot(np.diff(_EDGES), chances[1:], 1)
    need = (excess * np.float32(QUARTER_SECONDS / 3600)).repeat(quarters, axis=1)
    need[:, ::quarters] += np.float32(_ONSET_WORTH * quarters) * chances[0] * (1 - lately_over)
    return need


def local_shares(points: DecisionPoints, sensors: Mapping[str, Sensor]) -> Floats:
    """How much of each moment's worst pollutant its neighbours do not have, from 0 to 1. NaN with no neighbours."""
    shares, worst = np.full(len(points.now), np.nan, dtype=np.float32), np.zeros(len(points.now))
    for name, sensor in sensors.items():
        ratio = sensor.level / _limits(points, name)
        worse = ratio > worst
        shares[worse] = 1 - points.latest(neighbours_level(points.panel, name))[worse] / sensor.level[worse]
        worst[worse] = ratio[worse]
    return shares.clip(0, 1)


def _limits(points: DecisionPoints, pollutant: str) -> Floats:
    limits = points.setting(lambda site: site.fixed_threshold.get(pollutant, np.nan))  # type: ignore[call-overload]
    return limits.astype(np.float32)


def _quantiles(points: DecisionPoints, pollutant: str, sensor: Sensor, moments: Ints) -> Floats:
    """[3, moments, leads]. A forecast is only as good as the readings behind it, so it is NaN where the level is."""
    level = np.maximum(sensor.level[moments, None], 0)
    persisting = np.broadcast_to(_PERSISTING * level, (3, len(moments), points.leads))
    forecast = points.forecasts[pollutant][1:, moments] if pollutant in points.forecasts else persisting
    return np.where(np.isnan(forecast + level), persisting, forecast)
