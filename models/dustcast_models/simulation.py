"""A simulated district, for demos, tests and benchmarks. Nothing here is a measurement.

Every value is a function of the seed, the site's number and the instant, so spans can be made in any order and a
live feed continues a history. Dust follows the traffic of the last three hours and the pressure of eight hours
before, and is thinned by wind and rain. Cold fronts clear it, and `weather_forecasts` foresees them imperfectly:
there is something for a model to learn.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dustcast_models.data.channels import Kind
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import conform, from_floats, from_seconds
from dustcast_models.data.smoothing import smooth
from dustcast_models.data.weather import WEATHER_ROWS

HOUR = 3600
_NAMES = (
    "harbour-road", "west-bridge", "quarry-lane", "market-street", "ring-road-north", "school-avenue",
    "cement-works", "station-square", "river-park", "airport-link", "old-town-gate", "freight-yard",
)  # fmt: skip
_CENTRE = (31.30, 120.62)
# One front in each such period. It is felt for so many hours before and after it, and moves south at this speed.
_FRONT_PERIOD, _FRONT_HOURS, _FRONT_KM_AN_HOUR = 4 * DAY, 18, 12
_ISSUE_SECONDS, _FORECAST_HOURS = 3 * HOUR, 36
_VEHICLE_SHARES = {"cars": 0.72, "trucks": 0.11, "buses": 0.04, "motorcycles": 0.08, "bicycles": 0.05}


@dataclass(frozen=True)
class Episode:
    """Dust that builds for 20 minutes from `start`, holds, and is gone after `hours`.

    `peak` is the PM2.5 that it adds; PM10 gains three times as much. `sites` of None means all of them. With `dry`,
    no rain falls from half a day before it until it is over, and no front comes by chance.
    """

    start: float
    hours: float = 4
    peak: float = 70
    sites: tuple[str, ...] | None = None
    dry: bool = True


@dataclass(frozen=True)
class District:
    """`haze` scales the regional pollution: at 1 a few spells a month pass 40 µg/m³, and at 0 none does.

    `fronts` are the times at which cold fronts pass the centre. By default one comes about every four days.
    """

    size: int = 6
    seed: int = 0
    timezone: str = "UTC"
    lanes: int = 2
    haze: float = 1.0
    episodes: tuple[Episode, ...] = ()
    fronts: tuple[float, ...] | None = None
    sensor_noise: float = 1.0

    @cached_property
    def sites(self) -> tuple[str, ...]:
        return tuple(_NAMES[number] if number < len(_NAMES) else f"site-{number:05}" for number in range(self.size))

    @cached_property
    def positions(self) -> dict[str, tuple[float, float]]:
        """Latitude and longitude, on a loose spiral about 1.5 km apart."""
        numbers = np.arange(self.size)
        radius, angle = 0.009 * np.sqrt(numbers + 0.5), numbers * 2.4 + 0.5 * self._trait("angle")[:, 0]
        places = np.stack([radius * np.sin(angle), 1.5 * radius * np.cos(angle)], axis=1) + _CENTRE
        return {site: (north, east) for site, (north, east) in zip(self.sites, places.round(5).tolist(), strict=True)}

    def readings(self, start: float, stop: float, every: int = 60) -> dict[Kind, pa.Table]:
        """Each site's and lane's readings at the multiples of `every` seconds in [start, stop), oldest first."""
        times = np.arange(np.ceil(start / every), np.ceil(stop / every)).astype(np.int64) * every
        lanes = [self._table(times, self._lane(times, lane, every), "traffic", lane) for lane in range(self.lanes)]
        traffic = pa.concat_tables(lanes).sort_by("time") if lanes else conform(pa.table({}), "traffic")
        return {"air": self._table(times, self._air(times), "air"), "traffic": traffic}

    def panel(self, start: float, stop: float, step_minutes: int = 15) -> Panel:
        """The span as buckets, smoothed from three readings each."""
        grid = Grid(step_minutes, self.timezone)
        buckets = smooth(self.readings(start, stop, min(grid.step_seconds // 3, HOUR)), grid)
        return Panel.from_buckets(buckets, grid, self.sites)

    def weather_forecasts(self, start: float, stop: float) -> pa.Table:
        """The district's forecasts that are issued in [start, stop), one every three hours, as WEATHER_ROWS.

        Each is the weather to come, too early or too late and too high or too low, by more at longer leads.
        """
        issues = np.arange(np.ceil(start / _ISSUE_SECONDS), np.ceil(stop / _ISSUE_SECONDS)).astype(np.int64)
        issued = np.repeat(issues * _ISSUE_SECONDS, _FORECAST_HOURS)
        lead = np.tile(np.arange(_FORECAST_HOURS), len(issues))

        def error(name: str) -> np.ndarray:
            return np.asarray(self._noise(f"forecast {name}", issued, local=False)[0] * (0.3 + lead / 24))

        foreseen = issued + ((lead + 0.5 + 2.5 * error("timing")) * HOUR).astype(np.int64)
        air = replace(self, size=1, sensor_noise=0)._air(foreseen)
        fields = {
            "temperature": air["temperature"] + 2 * error("warmth"),
            "humidity": (air["humidity"] + 10 * error("damp")).clip(0, 100),
            "pressure": air["pressure"] + 0.15 * error("pressure"),
            "wind_speed": air["wind_speed"] * np.exp(0.3 * error("wind")),
            "wind_direction": (air["wind_direction"] + 30 * error("veer")) % 360,
            "rainfall": air["rainfall"] * np.exp(0.7 * error("rain")),
        }
        columns = {"issued_at": from_seconds(issued), "time": from_seconds(issued + lead * HOUR)}
        columns |= {name: from_floats(values.ravel().round(3)) for name, values in fields.items()}
        return pa.concat_tables([WEATHER_ROWS.empty_table(), pa.table(columns)], promote_options="default")

    def _table(self, times: np.ndarray, values: dict[str, np.ndarray], kind: Kind, lane: int = 0) -> pa.Table:
        shape = (self.size, len(times))
        columns = {name: from_floats(np.broadcast_to(held, shape).T.ravel().round(2)) for name, held in values.items()}
        columns["site"] = pa.array(self.sites, pa.string()).take(np.tile(np.arange(self.size), len(times)))
        columns["time"] = from_seconds(np.repeat(times, self.size))
        columns["lane"] = pa.repeat(str(lane + 1), self.size * len(times))
        return conform(pa.table(columns), kind)

    def _air(self, times: np.ndarray) -> dict[str, np.ndarray]:
        hour = Grid(timezone=self.timezone).hour_of_day(times)
        warmth, sun = np.cos((hour - 15) * np.pi / 12), np.sin((hour - 6) * np.pi / 12).clip(0)
        rain, (ahead, behind) = self._rain(times), self._front(times)
        wet = np.mean([self._rain(times - hours * HOUR).clip(0, 0.02) for hours in range(4)], axis=0) / 0.02
        clear = (0.8 + 0.2 * self._wander("cloud", times, 5)) * (1 - 0.6 * wet)
        wind = (2.4 + 0.7 * warmth + 1.5 * self._wander("wind", times, 9)) * (1 + 0.15 * self._trait("shelter"))
        wind = wind + 4.5 * behind
        veer = (200 + 150 * self._wander("veer", times, 20)) * (1 - behind**0.5) + 355 * behind**0.5
        fumes = sum(share * self._flow(times - hours * HOUR) for hours, share in enumerate((0.2, 0.35, 0.3, 0.15)))
        road = fumes * (1 + 0.35 * self._trait("dustiness")) * (1 - 0.7 * wet) * 3.2 / (1.2 + wind)
        stagnant = self._wander("pressure", times - 8 * HOUR, 30)
        regional = (8 + self.haze * (4 + 34 * (0.5 + 0.5 * stagnant) ** 4) * (1 + 0.5 * ahead)) * (1 - 0.5 * wet)
        regional = regional * (1 - 0.7 * behind) * (1 + 0.12 * self._wander("patches", times, 2, local=True))
        dust = self._episode_dust(times)
        pm25 = (regional + 11 * road + dust) * self._jitter("pm25", times, 0.07)
        return {
            "pm25": pm25,
            "pm10": 1.25 * pm25 + (3 + 21 * road + 1.75 * dust) * self._jitter("pm10", times, 0.2),
            "no2": (9 + 0.4 * regional + 34 * road) * self._jitter("no2", times, 0.1),
            "so2": (3 + 0.2 * regional) * self._jitter("so2", times, 0.15),
            "o3": (38 + 60 * sun * clear - 12 * road) * self._jitter("o3", times, 0.06),
            "co": (0.3 + 0.008 * regional + 0.4 * road) * self._jitter("co", times, 0.1),
            "temperature": (19 + 4 * warmth + 3 * self._wander("warm", times, 40) - 2 * wet - 3 * behind)
            * self._jitter("temperature", times, 0.01),
            "humidity": (56 - 12 * warmth + 6 * self._wander("damp", times, 14) + 20 * wet - 15 * behind)
            * self._jitter("humidity", times, 0.015),
            "pressure": (101.3 + 1.1 * self._wander("pressure", times, 30) + 0.3 * (behind - ahead))
            * self._jitter("gauge", times, 0.0002),
            "wind_speed": wind * self._jitter("gusts", times, 0.25),
            "wind_direction": veer * self._jitter("vane", times, 0.05) % 360,
            "illumination": 95_000 * sun * clear * self._jitter("light", times, 0.04),
            "radiation": 820 * sun * clear * self._jitter("light", times, 0.04),
            "rainfall": rain,
        }

    def _lane(self, times: np.ndarray, lane: int, every: int) -> dict[str, np.ndarray]:
        flow = self._flow(times) * (1 - 0.12 * (lane % 3))
        per_minute = 22 * flow * self._jitter(f"volume {lane}", times, 0.25)
        counts = {
            name: np.floor(per_minute * every / 60 * share + 0.5 + 0.5 * self._noise(f"{name} {lane}", times))
            for name, share in _VEHICLE_SHARES.items()
        }
        speed = (62 - 24 * flow**2).clip(8) * self._jitter(f"speed {lane}", times, 0.06)
        gap = 60 / per_minute
        return counts | {
            "volume": np.sum(list(counts.values()), axis=0),
            "speed": speed,
            "occupancy": (100 * 6.5 / (gap * speed / 3.6)).clip(0, 95),
            "headway_time": gap,
            "headway_distance": gap * speed / 3.6,
            "fleet_length": (per_minute * flow / 3).round(),
        }

    def _flow(self, times: np.ndarray) -> np.ndarray:
        """Traffic as a share of a weekday's rush hour."""
        clock = Grid(timezone=self.timezone).wall_clock(times)
        hour, weekend = clock % DAY / HOUR, (clock // DAY + 3) % 7 >= 5
        morning, midday, evening = (
            np.exp(-(((hour - centre) / width) ** 2)) for centre, width in ((8, 1.3), (13.5, 5.5), (17.8, 1.6))
        )
        shape = 0.07 + 0.45 * midday + np.where(weekend, 0.2, 0.68) * (morning + 0.95 * evening)
        return np.asarray(shape * (1 + 0.2 * self._trait("busy") + 0.15 * self._wander("queue", times, 3, local=True)))

    def _front(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From 0 to 1: the still air that gathers haze ahead of a front, and the north wind behind it."""
        north_km = 111 * (np.array([north for north, _ in self.positions.values()])[:, None] - _CENTRE[0])
        passages = np.array([-np.inf, *self._passages(times), np.inf])
        nearest = passages[np.searchsorted((passages[1:] + passages[:-1]) / 2, times)] if passages[2:].size else np.inf
        hours = (times - nearest) / HOUR + (north_km / _FRONT_KM_AN_HOUR).clip(-1, 1)
        near, passed = (1 - np.abs(hours) / _FRONT_HOURS).clip(0), (hours / 0.7).clip(0, 1)
        return near * (1 - passed), near * passed

    def _passages(self, times: np.ndarray) -> list[float]:
        if self.fronts is not None:
            return sorted(self.fronts)
        periods = np.unique(times // _FRONT_PERIOD)
        passages = (periods + 0.5 + 0.3 * self._noise("passage", periods, local=False)[0]) * _FRONT_PERIOD
        calm = [(episode.start, episode.hours * HOUR) for episode in self.episodes if episode.dry]
        return [at for at in passages.tolist() if not any(-DAY < at - start < length + DAY for start, length in calm)]

    def _rain(self, times: np.ndarray) -> np.ndarray:
        rain = 0.3 * (self._wander("front", times, 16) + 0.35 * self._wander("shower", times, 2) - 0.85).clip(0)
        for episode in (episode for episode in self.episodes if episode.dry):
            rain = rain * ((times < episode.start - 12 * HOUR) | (times > episode.start + (episode.hours + 2) * HOUR))
        return np.asarray(rain)

    def _episode_dust(self, times: np.ndarray) -> np.ndarray:
        dust = np.zeros((self.size, len(times)))
        for episode in self.episodes:
            age = (times - episode.start) / HOUR
            shape = np.minimum(3 * age, 3 * (1 - age / episode.hours)).clip(0, 1)
            dust[slice(None) if episode.sites is None else np.isin(self.sites, episode.sites)] += episode.peak * shape
        return np.asarray(dust * (1 + 0.12 * self._wander("plume", times, 0.7, local=True)))

    def _trait(self, name: str) -> np.ndarray:
        return self._noise(name, np.zeros(1))

    def _jitter(self, name: str, times: np.ndarray, spread: float) -> np.ndarray:
        return np.asarray(1 + self.sensor_noise * spread * self._noise(name, times))

    def _wander(self, name: str, times: np.ndarray, hours: float, local: bool = False) -> np.ndarray:
        """A smooth curve between -1 and 1, through a random point every `hours`."""
        knot, past = np.divmod(times / (hours * HOUR), 1)
        eased = past * past * (3 - 2 * past)
        return np.asarray(self._noise(name, knot, local) * (1 - eased) + self._noise(name, knot + 1, local) * eased)

    def _noise(self, name: str, counters: np.ndarray, local: bool = True) -> np.ndarray:
        """[sites or 1, counters], uniform in -1 to 1. A hash (SplitMix64), since a generator's draws need an order."""
        rows = np.arange(self.size if local else 1, dtype=np.uint64)[:, None]
        stream = (rows << np.uint64(32)) + np.uint64(zlib.crc32(f"{self.seed} {name}".encode()))
        bits = _mix(_mix(stream) + counters.astype(np.int64).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15))
        return np.asarray(bits.view(np.int64) / 2.0**63)


def _mix(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
