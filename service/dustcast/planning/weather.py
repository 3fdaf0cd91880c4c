"""What the weather will be when a truck arrives, by the newest measurements and the newest weather forecast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dustcast.planning.decision_points import DecisionPoints
from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins
from dustcast_models.data.reading_flags import PARTICLES
from dustcast_models.health.past import age, shifted, value_at_latest

# A weather reading, or a trend in it, says little about a time further off than this.
PERSISTS_SECONDS = 3 * 3600
_TREND_SECONDS = 2 * 3600
_FOG_LINGERS_SECONDS = 3600
# A site that is colder than its forecast is taken to stay so, by less and less, for this long.
_CHILL_SECONDS = 12 * 3600
_CHANNELS = ("temperature", "wind_speed", "rainfall")
_READ = (*_CHANNELS, "humidity", *PARTICLES)


class Coming(NamedTuple):
    """A weather forecast in slots of `seconds`, the first of which begins at `start`. NaN is a slot that it lacks."""

    start: int
    seconds: int
    temperatures: Floats
    wind_speeds: Floats
    rain_mm: Floats

    def during(self, values: Floats, start: float, end: float) -> list[float]:
        """The known values of the slots that the period touches."""
        first, stop = int((start - self.start) // self.seconds), -int((self.start - end) // self.seconds)
        return [value for value in values[max(first, 0) : max(stop, first + 1, 0)].tolist() if value == value]

    def fallen(self, start: float, end: float) -> float:
        """The rain of the period, in mm."""
        first, last = ((time - self.start) / self.seconds for time in (start, end))
        slots = enumerate(self.rain_mm.tolist())
        return sum(mm * max(min(last, slot + 1) - max(first, slot), 0) for slot, mm in slots if mm > 0)


class Weather(NamedTuple):
    """One moment's weather. What is neither measured nor forecast is NaN, which raises no hold."""

    end: int  # of the latest closed bucket, which may be later than the latest with a pollutant
    temperatures: Floats  # by the measurements: that bucket, then each bucket of the next day
    wet_until: float
    foggy: bool
    wind_speed: float
    coming: Coming | None


class WeatherTable:
    """The weather of some moments, worked out for all of them at once."""

    def __init__(self, points: DecisionPoints, moments: Ints) -> None:
        self._places = {moment: place for place, moment in enumerate(moments.tolist())}
        points = points.pick(moments, _READ)
        panel, self._grid = points.panel, points.panel.grid
        newest = np.minimum(self._grid.index(points.now) - 1 - panel.first, panel.length - 1)
        self._points = replace(points, at=Origins(points.at.rows, newest))
        measured = {name: panel.values[name] for name in _CHANNELS if name in panel.values}
        self._sound = health.clean(replace(panel, values=measured))
        self._persists = PERSISTS_SECONDS // self._grid.step_seconds
        self._ends = self._points.ends.tolist()
        self._temperatures = self._temperatures_ahead()
        self._wet_until = self._road_dries().tolist()
        lingers = _FOG_LINGERS_SECONDS // self._grid.step_seconds
        self._foggy = (points.latest(age(health.likely_fog(panel))) <= lingers).tolist()
        self._wind_speed = self._points.latest(self._bridged("wind_speed")).tolist()
        self._coming = self._forecast() if panel.weather.sources else None

    def __getitem__(self, moment: int) -> Weather:
        place, coming = self._places[moment], None
        if self._coming:
            starts, fields = self._coming
            coming = Coming(starts[place], self._sound.weather.slot_seconds, *(field[place] for field in fields))
        measured = self._temperatures[place], self._wet_until[place], self._foggy[place], self._wind_speed[place]
        return Weather(self._ends[place], *measured, coming)

    def _bridged(self, channel: str) -> Floats:
        """The latest sound value. It lasts through a short silence, and for as long as newer values are doubted."""
        values = self._sound.channel(channel)
        if channel not in self._sound.values:
            return values
        reporting = age(~np.isnan(self._points.panel.channel(channel))) <= self._persists
        latest = value_at_latest(values, ~np.isnan(values), self._grid.steps_per_day)
        return np.where(reporting, latest, np.float32(np.nan))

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
        yesterday = points.windows(self._sound.channel("temperature"), day)
        yesterday = value_at_latest(yesterday, ~np.isnan(yesterday), self._persists)
        first = np.take_along_axis(yesterday, np.isnan(yesterday[:, : self._persists + 1]).argmin(axis=1)[:, None], 1)
        repeat = yesterday + (present - first)
        ahead = np.where((steps <= self._persists) | np.isnan(repeat), np.fmin(trend, repeat), repeat)
        temperatures = np.column_stack([present, ahead])
        # A doubted value sets no trend, but if it shows frost, the road may be frozen all the same.
        reported = points.latest(points.panel.channel("temperature"))[:, None]
        soon = temperatures[:, : self._persists + 1]
        np.fmin(soon, np.where(reported == present, np.nan, reported), out=soon)
        return temperatures

    def _road_dries(self) -> np.ndarray:
        points, day = self._points, self._grid.steps_per_day
        if "rainfall" not in points.panel.values:
            return np.zeros(len(points.now))
        minutes = points.setting(lambda site: site.rain_hold_minutes)
        rates = points.windows(self._sound.channel("rainfall"), day)[:, ::-1]
        raining = (rates > 0) & (np.arange(day) <= points.steps(minutes)[:, None])
        fallen = np.where(raining, rates, 0).sum(axis=1) * self._grid.step_minutes
        since = raining.argmax(axis=1)
        dries = points.ends - since * self._grid.step_seconds + 60 * minutes
        # The small allowance keeps one tip of a 0.2 mm gauge from rounding to less.
        return np.where(fallen >= 0.999 * points.setting(lambda site: site.rain_mm), dries, 0)

    def _forecast(self) -> tuple[list[int], list[Floats]]:
        """When each moment's slots start, and the fields of `Coming`. It is the newest forecast issued by `now`."""
        points, weather = self._points, self._points.panel.weather
        now, slot = points.now.astype(np.int64), weather.slot_seconds
        behind = max(60 * max(site.rain_hold_minutes for site in points.alike.rules), 2 * 3600)
        ahead = DAY + 60 * max(site.drying_minutes for site in points.alike.rules)
        times = (now - behind)[:, None] // slot * slot + np.arange(0, behind + ahead + 2 * slot, slot)
        fields = weather.at(points.panel.sites, points.at.rows, now, times)
        temperatures = fields["temperature"] + self._chill(fields["temperature"], times)
        self._drop_guesses(temperatures, times)
        # Where there is a gauge, it knows better what has fallen so far.
        gauged = ~np.isnan(points.latest(self._sound.channel("rainfall")))[:, None]
        to_come = np.where(gauged, (times + slot - points.ends[:, None]).clip(0, slot), slot)
        return times[:, 0].tolist(), [temperatures, fields["wind_speed"], fields["rainfall"] * to_come / 60]

    def _chill(self, forecast: Floats, times: np.ndarray) -> Floats:
        """How much colder than forecast each slot may be, since the site is so now. A daily mean cannot tell."""
        ends = self._points.ends[:, None]
        if not self._persists:
            return np.zeros_like(forecast)
        present = self._points.latest(self._bridged("temperature"))[:, None]
        gap = np.fmin(present - self._in_slots(forecast, times, ends - 1), 0)
        return np.asarray(gap * (1 - (times - ends) / _CHILL_SECONDS).clip(0, 1), dtype=np.float32)

    def _drop_guesses(self, forecast: Floats, times: np.ndarray) -> None:
        """Beyond the time for which a measurement lasts, yesterday's curve only stands in for a forecast."""
        guesses = self._temperatures[:, self._persists + 1 :]
        steps = self._persists + 1 + np.arange(guesses.shape[1])
        ends = self._points.ends[:, None] + steps * self._grid.step_seconds
        guesses[~np.isnan(self._in_slots(forecast, times, ends - 1))] = np.nan

    def _in_slots(self, values: Floats, times: np.ndarray, wanted: np.ndarray) -> Floats:
        slots = (wanted - times[:, :1]) // self._sound.weather.slot_seconds
        return np.take_along_axis(values, slots.clip(0, values.shape[1] - 1), axis=1)
