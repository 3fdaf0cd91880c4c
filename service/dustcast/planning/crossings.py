"""Where the fixed and dynamic thresholds are crossed, at many moments at once."""

from dataclasses import dataclass

import numpy as np

from dustcast.planning.decision_points import DecisionPoints
from dustcast.planning.sensors import Sensor
from dustcast.planning.thresholds import DYNAMIC_POLLUTANT, dynamic_threshold, growth
from dustcast.settings.dispatch import Rule
from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.health.past import shifted


@dataclass(frozen=True)
class Crossing:
    """One rule on one pollutant. Places count buckets from the moment's own, which is 0; the past is negative."""

    rule: Rule
    pollutant: str
    firing: Bools  # [moments, 1 + leads]: the latest measured bucket, then each lead
    measured_warm: Bools  # too near to firing, too lately, for an episode to end
    forecast_warm: Bools  # [moments, leads]: firing, or near to it
    began: Ints  # the place at which the measured crossing began
    measured_peak: Floats
    measured_place: Ints
    forecast_peak: Floats  # over the leads that fire; -inf if none does
    forecast_place: Ints
    threshold: np.ndarray


def find_crossings(points: DecisionPoints, pollutant: str, sensor: Sensor) -> list[Crossing]:
    ahead = points.cautious.get(pollutant, np.full((len(sensor.level), points.leads), np.nan, dtype=np.float32))
    # A forecast is only as good as the readings behind it.
    ahead = np.where(np.isnan(sensor.level)[:, None], np.float32(np.nan), ahead)
    limit = points.setting(lambda site: site.threshold(pollutant))
    found = [_fixed(points, pollutant, sensor, ahead, limit)]
    if pollutant == DYNAMIC_POLLUTANT:
        found.append(_dynamic(points, sensor, ahead, limit))
    return found


def _fixed(points: DecisionPoints, pollutant: str, sensor: Sensor, ahead: Floats, limit: np.ndarray) -> Crossing:
    # Buckets are single precision, so a value equal to the threshold must be compared as one.
    bar = np.where(points.setting(lambda site: "fixed" in site.rules), limit, np.inf).astype(np.float32)[:, None]
    past = points.windows(sensor.values, points.panel.grid.steps_per_day)
    firing = np.column_stack([sensor.level, ahead]) > bar
    lower = bar * points.setting(lambda site: site.clear_ratio).astype(np.float32)[:, None]
    warm = _any((past > lower) & _settling(points, past.shape[1])), ahead > lower
    run = (past > bar) & ~np.logical_or.accumulate((past <= bar)[:, ::-1], axis=1)[:, ::-1]
    top = np.where(run, past, -np.inf)
    own = past.shape[1] - 1
    began = np.where(run.any(axis=1), run.argmax(axis=1) - own, -sensor.age)
    measured = np.fmax(top.max(axis=1), sensor.level), np.where(run.any(axis=1), top.argmax(axis=1) - own, began)
    return Crossing("fixed", pollutant, firing, *warm, began, *measured, *_forecast_peak(ahead, firing), limit)


def _dynamic(points: DecisionPoints, sensor: Sensor, ahead: Floats, limit: np.ndarray) -> Crossing:
    day, values = points.panel.grid.steps_per_day, sensor.values
    theta = np.empty_like(values)
    for parameters, rows in points.alike.rows_by(lambda own: (own.dynamic_n, own.dynamic_k, own.dynamic_min)).items():
        theta[rows] = dynamic_threshold(values[rows], *parameters)
    floors = points.alike.each(lambda site: site.dynamic_level if "dynamic" in site.rules else np.inf, np.float32)
    plumes = (growth(values, shifted(values)) > theta) & (values > floors[:, None])
    recent_plumes = points.windows(plumes.astype(np.float32), day) > 0
    plume = plumes[points.at.rows, points.at.columns - sensor.age] & ~np.isnan(sensor.level)

    rise = growth(ahead, points.windows(values, day)[:, : points.leads])
    bar, floor = points.latest(theta)[:, None], floors[points.at.rows, None]
    firing = np.column_stack([plume, (rise > bar) & (ahead > floor)])
    ratio = points.setting(lambda site: site.clear_ratio)[:, None]
    near = (rise > bar * ratio) & (ahead > floor * ratio)
    warm = _any(recent_plumes & _settling(points, day)), near
    place, peak = -sensor.age, _forecast_peak(ahead, firing)
    return Crossing("dynamic", DYNAMIC_POLLUTANT, firing, *warm, place, sensor.level, place, *peak, limit)


def _settling(points: DecisionPoints, width: int) -> Bools:
    """[moments, width]: the latest buckets, which must all be clean before an episode ends."""
    recent: Bools = (
        np.arange(width)[::-1] < points.steps(points.setting(lambda site: site.clear_after_minutes))[:, None]
    )
    return recent


def _forecast_peak(ahead: Floats, firing: Bools) -> tuple[Floats, Ints]:
    fired = np.where(firing[:, 1:], ahead, np.float32(-np.inf))
    return fired.max(axis=1), fired.argmax(axis=1) + 1


def _any(cells: Bools) -> Bools:
    return np.asarray(cells.any(axis=1))
