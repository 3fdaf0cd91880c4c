"""What a wet road would be worth in each coming quarter-hour, at many moments at once.

The unit is the threshold-hour: air at twice its threshold for an hour, or 50% over it for two hours, is 1.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dustcast.planning.decision_points import DecisionPoints
from dustcast.planning.sensors import Sensor
from dustcast.settings.site import SiteSettings
from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.panel import Panel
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
# Dust that is kept down is worth more than dust that is washed out, so an onset on a wet road earns a credit. It grows
# with the site's usual excess, which tells how large its episodes are.
_ONSET_CREDIT, _ONSET_HOURS = 1, 2
_USUAL_DAYS = 14
_AIR = (*POLLUTANTS, "marks")
# After very steady readings, a forecast can be surer than any sensor is. This is on the log scale.
_LEAST_SPREAD = np.float32(0.1)
# With no forecast the latest level is taken to persist, with these as its three quantiles.
_PERSISTING = np.array([0.8, 1, 1.2], dtype=np.float32)[:, None, None]


class Need(NamedTuple):
    quarters: Floats  # what a wet road would be worth in each quarter-hour, from the moment's own bucket on
    usual_excess: float  # the mean over the last two weeks


NO_NEED = Need(np.zeros(1, dtype=np.float32), 0)


def find_needs(
    points: DecisionPoints, sensors: Mapping[str, Sensor], moments: Ints
) -> dict[int, tuple[Need, float | None]]:
    """Each moment's need, and the share of its dust that is local if it has neighbours."""
    if not len(moments):
        return {}
    usual = _usual_excess(points, moments)
    excess, onsets = _expected(points, sensors, moments)
    quarters = points.panel.grid.step_seconds // QUARTER_SECONDS
    worth = (excess * np.float32(QUARTER_SECONDS / 3600)).repeat(quarters, axis=1)
    # The chance of an onset is by the hour, and the road must be wet as its bucket begins.
    worth[:, ::quarters] += (_ONSET_CREDIT + _ONSET_HOURS * usual[:, None]) * onsets * quarters * QUARTER_SECONDS / 3600
    shares = [None if np.isnan(share) else share for share in _local_shares(points, sensors, moments).tolist()]
    return dict(zip(moments.tolist(), zip(map(Need, worth, usual.tolist()), shares, strict=True), strict=True))


def measured_excess(panel: Panel, rules: Sequence[SiteSettings]) -> Floats:
    """[sites, steps]: how far each bucket is over a fixed threshold, in multiples of it. Faulty values have none."""
    watched = {name for site in rules for name in site.fixed_threshold if name in panel.values}
    cleaned, ratios = health.clean_pollutants(panel, watched), np.ones((len(rules), panel.length), dtype=np.float32)
    for name in watched:
        limits = np.array([[site.fixed_threshold.get(name, np.nan)] for site in rules], dtype=np.float32)
        ratios = np.fmax(ratios, cleaned.channel(name) / limits)
    return np.minimum(ratios - 1, MOST_EXCESS)


def _usual_excess(points: DecisionPoints, moments: Ints) -> Floats:
    """Time with no value counts as clean."""
    sites, rows = np.unique(points.at.rows[moments], return_inverse=True)
    span, ends = _USUAL_DAYS * points.panel.grid.steps_per_day, points.earlier.length + points.at.columns[moments] + 1
    first = max(int(ends.min()) - span, 0)
    past = points.whole.only(_AIR).between(first, int(ends.max())).take(sites)
    rules = [points.alike.rules[number] for number in points.alike.of_row[sites]]
    so_far = np.pad(measured_excess(past, rules).cumsum(axis=1), ((0, 0), (1, 0)))
    return np.asarray((so_far[rows, ends - first] - so_far[rows, np.maximum(ends - first - span, 0)]) / span)


def _expected(points: DecisionPoints, sensors: Mapping[str, Sensor], moments: Ints) -> tuple[Floats, Floats]:
    """[moments, leads], twice: the expected excess, and the chance of being over after a calm."""
    calm = max(CALM_SECONDS // points.panel.grid.step_seconds, 1)
    chances = np.zeros((len(_LEVELS), len(moments), points.leads), dtype=np.float32)
    was_over = np.zeros((len(moments), calm), dtype=bool)
    for name, sensor in sensors.items():
        limit = _limits(points, name)[moments, None]
        offset = np.float32(log_offset(name))
        low, middle, high = np.log(_quantiles(points, name, sensor, moments) + offset)
        low, high = np.minimum(low, middle - _LEAST_SPREAD), np.maximum(high, middle + _LEAST_SPREAD)
        # Pollutants rise together, so the likeliest to be over stands for them all.
        chances = np.fmax(chances, exceedance(low, middle, high, np.log(_LEVELS[:, None, None] * limit + offset)))
        was_over |= points.windows(sensor.values, calm)[moments] > limit
    over = np.hstack([was_over, chances[0]])
    lately_over = np.max([over[:, first : first + points.leads] for first in range(calm)], axis=0)
    return np.tensordot(np.diff(_EDGES), chances[1:], 1), chances[0] * (1 - lately_over)


def _local_shares(points: DecisionPoints, sensors: Mapping[str, Sensor], moments: Ints) -> Floats:
    """How much of each moment's worst pollutant its neighbours do not have. NaN with no neighbours."""
    (sites, rows), columns = np.unique(points.at.rows[moments], return_inverse=True), points.at.columns[moments]
    part = points.panel.between(int(columns.min()), int(columns.max()) + 1).take(sites)
    shares, worst = np.full(len(moments), np.nan, dtype=np.float32), np.zeros(len(moments))
    for name, sensor in sensors.items():
        level = sensor.level[moments]
        ratio = level / _limits(points, name)[moments]
        if (worse := ratio > worst).any():
            shares[worse] = 1 - neighbours_level(part, name)[rows, columns - columns.min()][worse] / level[worse]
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
