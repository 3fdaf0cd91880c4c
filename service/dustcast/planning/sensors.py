"""What each pollutant's sensor can be believed about, at many moments at once."""

from dataclasses import dataclass

import numpy as np

from dustcast.planning.decision_points import DecisionPoints, last_heard
from dustcast_models import health
from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.health.past import age, shifted, value_at_latest

# A sensor that has just misbehaved is not yet trusted with a truck.
DISTRUST_MINUTES = 60
_SLOWEST_REPORTS_SECONDS = 6 * 3600
_HOURLY_SILENCE_SECONDS = 3 * 3600


@dataclass(frozen=True)
class Sensor:
    """`values` is [sites, steps] with faults left out. The rest have one entry a moment."""

    values: Floats
    level: Floats  # the latest measured bucket; NaN if that is faulty or too old
    age: Ints  # how many buckets back it lies
    silent: Bools
    faults: dict[str, Bools]  # by kind, within the time of distrust
    good_until: Ints  # the end of the latest usable bucket

    @property
    def faulty(self) -> Bools:
        found: Bools = np.logical_or.reduce(list(self.faults.values()))
        return found


def read_sensor(points: DecisionPoints, pollutant: str) -> Sensor:
    panel, (rows, columns) = points.panel, points.at
    raw, kinds = panel.channel(pollutant), health.faults(panel, pollutant)
    values = np.where(np.logical_or.reduce(list(kinds.values())), np.float32(np.nan), raw)
    ages = age(~np.isnan(raw))
    since = points.latest(ages)
    heard, column = since <= columns, np.maximum(columns - since, 0)
    quiet_for = points.now - last_heard(panel, panel.ends[column])
    usual = np.minimum((_usual_gap(ages, rows, column) + 1) * panel.grid.step_seconds, _SLOWEST_REPORTS_SECONDS)
    # Until its third reading, a site that sets no step may turn out to be hourly.
    new = (np.count_nonzero(~np.isnan(raw), axis=1)[rows] < 3) & (panel.channel("air_count")[rows, column] == 1)
    usual = np.maximum(usual, new * points.setting(lambda site: site.step_follows_data) * _HOURLY_SILENCE_SECONDS)
    silent = heard & (quiet_for > np.maximum(points.setting(lambda site: site.stale_after_seconds), usual))
    level = np.where(heard & ~silent, values[rows, column], np.float32(np.nan))
    distrust = max(DISTRUST_MINUTES // panel.grid.step_minutes, 1)
    # A value that moves again is proof enough that the sensor is no longer stuck.
    faults = {
        kind: _within(points, mask, columns - column + (1 if kind == "stuck" else distrust)) & ~silent
        for kind, mask in kinds.items()
    }
    good_until = panel.grid.end(panel.first + _last_good(points, raw, values, faults["stuck"]))
    long_ago = _last_heard_earlier(points, pollutant, ~heard)
    return Sensor(
        values, level, columns - column, silent | (long_ago > 0), faults, np.where(heard, good_until, long_ago)
    )


def _last_good(points: DecisionPoints, raw: Floats, values: Floats, stuck: Bools) -> Ints:
    """The column before any trouble began. A stuck sensor failed when it stopped moving, not when that was noticed."""
    known, (rows, columns) = ~np.isnan(raw), points.at
    since = points.latest(age(~np.isnan(values)))
    if stuck.any():
        moved = known & (raw != shifted(value_at_latest(raw, known, raw.shape[1])))
        since = np.where(stuck, np.maximum(since, points.latest(age(moved)) + 1), since)
    last: Ints = np.maximum(columns - since, known.argmax(axis=1)[rows] - 1)
    return last


def _last_heard_earlier(points: DecisionPoints, pollutant: str, unheard: Bools) -> Ints:
    """For sites with no recent value: when their last one's bucket ended, or 0 if they never had one."""
    earlier, rows = points.earlier, np.unique(points.at.rows[unheard])
    ends = np.zeros(len(earlier.sites), dtype=np.int64)
    if len(rows) and earlier.length:
        known = ~np.isnan(earlier.channel(pollutant)[rows, ::-1])
        ends[rows] = np.where(known.any(axis=1), earlier.ends[::-1][known.argmax(axis=1)], 0)
    return np.where(unheard, ends[points.at.rows], 0)


def _usual_gap(ages: np.ndarray, rows: Ints, latest: Ints) -> Ints:
    """The shorter of the last two runs of empty buckets: a sensor that reports hourly is not silent in between."""
    last = ages[rows, np.maximum(latest - 1, 0)]
    earlier = latest - 2 - last
    before = ages[rows, np.maximum(earlier, 0)]
    return np.where(before <= earlier, np.minimum(last, before), 0)


def _within(points: DecisionPoints, events: Bools, steps: Ints) -> Bools:
    if not events.any():
        return np.zeros(len(steps), dtype=bool)
    recent: Bools = points.latest(age(events)) < steps
    return recent
