"""What the weather will be when a truck arrives, as far as a site's own readings tell."""

from typing import NamedTuple

import numpy as np

from dustcast.planning.decision_points import DecisionPoints
from dustcast_models import health
from dustcast_models.data.arrays import Floats
from dustcast_models.health.past import age, shifted, value_at_latest

# A weather reading, or a trend in it, says little about a time further off than this.
PERSISTS_SECONDS = 3 * 3600
_TREND_SECONDS = 2 * 3600
_FOG_LINGERS_SECONDS = 3600


class Weather(NamedTuple):
    """One moment's weather. What is not measured is NaN, which raises no hold."""

    temperatures: Floats  # the moment's own bucket, then each bucket of the next day
    wet_until: float
    foggy: bool
    wind_speed: float


class WeatherTable:
    def __init__(self, points: DecisionPoints) -> None:
        self._points = points
        self._grid = points.panel.grid
        self._persists = PERSISTS_SECONDS // self._grid.step_seconds
        self._temperatures = self._temperatures_ahead()
        self._wet_until = self._road_dries().tolist()
        lingers = _FOG_LINGERS_SECONDS // self._grid.step_seconds
        self._foggy = (points.latest(age(health.likely_fog(points.panel))) <= lingers).tolist()
        self._wind_speed = points.latest(self._bridged("wind_speed")).tolist()

    def __getitem__(self, moment: int) -> Weather:
        return Weather(
            self._temperatures[moment], self._wet_until[moment], self._foggy[moment], self._wind_speed[moment]
        )

    def _bridged(self, channel: str) -> Floats:
        values = self._points.panel.channel(channel)
        if channel not in self._points.panel.values:
            return values
        return value_at_latest(values, ~np.isnan(values), self._persists)

    def _temperatures_ahead(self) -> Floats:
        """The colder of two guesses: the present cooling goes on for a while, or the day repeats yesterday's curve."""
        points, day = self._points, self._grid.steps_per_day
        if "temperature" not in points.panel.values:
            return np.full((len(points.now), 1), np.nan, dtype=np.float32)
        bridged = self._bridged("temperature")
        present = points.latest(bridged)[:, None]
        back = max(_TREND_SECONDS // self._grid.step_seconds, 1)
        cooling = np.fmin((present - points.latest(shifted(bridged, back))[:, None]) / back, 0)
        steps = np.arange(1, day + 1, dtype=np.float32)
        trend = present + cooling * np.minimum(steps, self._persists)
        # Only one day is read, as that is all that the live windows hold.
        yesterday = points.windows(points.panel.channel("temperature"), day)
        yesterday = value_at_latest(yesterday, ~np.isnan(yesterday), self._persists)
        first = np.take_along_axis(yesterday, np.isnan(yesterday[:, : self._persists + 1]).argmin(axis=1)[:, None], 1)
        repeat = yesterday + (present - first)
        ahead = np.where((steps <= self._persists) | np.isnan(repeat), np.fmin(trend, repeat), repeat)
        return np.column_stack([present, ahead])

    def _road_dries(self) -> np.ndarray:
        points, day = self._points, self._grid.steps_per_day
        if "rainfall" not in points.panel.values:
            return np.zeros(len(points.now))
        minutes = points.setting(lambda site: site.rain_hold_minutes)
        rates = points.windows(points.panel.channel("rainfall"), day)[:, ::-1]
        raining = (rates > 0) & (np.arange(day) <= points.steps(minutes)[:, None])
        fallen = np.where(raining, rates, 0).sum(axis=1) * self._grid.step_minutes
        since = raining.argmax(axis=1)
        dries = points.ends - since * self._grid.step_seconds + 60 * minutes
        # The small allowance keeps one tip of a 0.2 mm gauge from rounding to less.
        return np.where(fallen >= 0.999 * points.setting(lambda site: site.rain_mm), dries, 0)
