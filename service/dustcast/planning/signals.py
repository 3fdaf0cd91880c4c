"""All that the rules find at one moment. The arrays are worked out for every moment; quiet ones cost nothing more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dustcast.planning.alert import Basis
from dustcast.planning.crossings import Crossing, find_crossings
from dustcast.planning.decision_points import DecisionPoints
from dustcast.planning.need import NO_NEED, Need, find_needs
from dustcast.planning.sensors import Sensor, read_sensor
from dustcast.planning.weather import Weather, WeatherTable
from dustcast.settings.dispatch import Rule
from dustcast_models.data.arrays import Bools
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.reading_flags import PARTICLES

SILENT = "silent"


class High(NamedTuple):
    """A highest value. `excess` is its ratio to the pollutant's threshold."""

    excess: float
    value: float
    time: float
    pollutant: str
    threshold: float


class Onset(NamedTuple):
    basis: Basis
    time: float
    rule: Rule
    pollutant: str


@dataclass(slots=True)
class Signal:
    end: int  # of the moment's own bucket
    step: int
    warm: bool  # lately or soon too near to firing for a measured episode to end
    forecast_warm: bool  # near to firing at any lead
    onset: Onset | None
    crossed: list[tuple[Rule, str]]
    measured: High | None
    forecast: High | None
    usable: list[str]  # the pollutants that have a believable latest value
    trouble: dict[str, list[str]]  # what is wrong with each troubled pollutant's sensor
    trouble_since: float
    weather: Weather
    need: Need
    local_share: float | None  # of the dust, from 0 to 1; None with no neighbours

    def trusts(self, pollutant: str) -> bool:
        """One optical cell measures both sizes of particle, so a fault in either taints both."""
        fouled = any(kind != SILENT for name in PARTICLES for kind in self.trouble.get(name, ()))
        return pollutant in self.usable and pollutant not in self.trouble and not (fouled and pollutant in PARTICLES)


class Signals:
    """`eventful` marks the moments at which an alert could open. Only those and the `wanted` ones can be read."""

    def __init__(self, points: DecisionPoints, wanted: Bools | bool = True) -> None:
        watched = {pollutant for site in points.alike.rules for pollutant in site.fixed_threshold}
        sensors: dict[str, Sensor] = {
            name: read_sensor(points, name) for name in POLLUTANTS if name in watched & set(points.panel.values)
        }
        crossings = [found for name, sensor in sensors.items() for found in find_crossings(points, name, sensor)]
        self._step = points.panel.grid.step_seconds
        self._ends = points.ends.tolist()
        firing = np.zeros((len(points.now), 1 + points.leads), dtype=bool)
        measured_warm = np.zeros(len(points.now), dtype=bool)
        forecast_warm = np.zeros((len(points.now), points.leads), dtype=bool)
        for crossing in crossings:
            firing |= crossing.firing
            measured_warm |= crossing.measured_warm
            forecast_warm |= crossing.forecast_warm
        self.eventful = np.asarray(firing.any(axis=1))
        # A forecast's timing wanders, so it must show a longer clean spell than the measurements have.
        clean_spell = points.steps(points.setting(lambda site: site.clear_after_minutes))
        soon = np.arange(points.leads) < 2 * clean_spell[:, None]
        self._warm = (measured_warm | firing[:, 0] | (forecast_warm & soon).any(axis=1)).tolist()
        self._forecast_warm = np.asarray(forecast_warm.any(axis=1)).tolist()
        dusty = np.logical_or(self._warm, self._forecast_warm) | self.eventful
        self._crossings = [_Listed(crossing) for crossing in crossings]
        self._usable = {name: (~np.isnan(sensor.level)).tolist() for name, sensor in sensors.items()}
        self._trouble: dict[int, dict[str, list[str]]] = {}
        self._trouble_since: dict[int, float] = {}
        for name, sensor in sensors.items():
            cared_for = points.setting(lambda site, name=name: name in site.fixed_threshold) > 0  # type: ignore[misc]
            for kind, found in ({SILENT: sensor.silent} | sensor.faults).items():
                troubled = np.flatnonzero(found & cared_for)
                self.eventful[troubled] = True
                for moment, since in zip(troubled.tolist(), sensor.good_until[troubled].tolist(), strict=True):
                    self._trouble.setdefault(moment, {}).setdefault(name, []).append(kind)
                    self._trouble_since[moment] = min(since, self._trouble_since.get(moment, since))
        self.readable = np.flatnonzero(self.eventful | wanted)
        self._needs = find_needs(points, sensors, self.readable[dusty[self.readable]])
        if len(self.readable):
            self._weather = WeatherTable(points, self.readable)

    def __getitem__(self, moment: int) -> Signal:
        end, step = self._ends[moment], self._step
        fired = [crossing for crossing in self._crossings if crossing.first[moment] >= 0]
        onsets, measured, forecast = [], [], []
        for crossing in fired:
            name, limit, first = crossing.pollutant, crossing.threshold[moment], crossing.first[moment]
            if first == 0:
                value = crossing.measured_peak[moment]
                measured.append(High(value / limit, value, end + crossing.measured_place[moment] * step, name, limit))
                onsets.append(Onset("measured", end + (crossing.began[moment] - 1) * step, crossing.rule, name))
            else:
                onsets.append(Onset("forecast", end + (first - 1) * step, crossing.rule, name))
            if (value := crossing.forecast_peak[moment]) > 0:
                forecast.append(High(value / limit, value, end + crossing.forecast_place[moment] * step, name, limit))
        return Signal(
            end,
            step,
            self._warm[moment],
            self._forecast_warm[moment],
            min(onsets, key=lambda onset: (onset.time, onset.rule != "fixed"), default=None),
            [(crossing.rule, crossing.pollutant) for crossing in fired],
            max(measured, default=None),
            max(forecast, default=None),
            [name for name, usable in self._usable.items() if usable[moment]],
            self._trouble.get(moment, {}),
            self._trouble_since.get(moment, end),
            self._weather[moment],
            *self._needs.get(moment, (NO_NEED, None)),
        )


class _Listed:
    """A crossing as lists, which are many times quicker than arrays to read one item at a time."""

    def __init__(self, crossing: Crossing) -> None:
        self.rule, self.pollutant = crossing.rule, crossing.pollutant
        self.first: list[int] = np.where(crossing.firing.any(axis=1), crossing.firing.argmax(axis=1), -1).tolist()
        self.began: list[int] = crossing.began.tolist()
        self.threshold: list[float] = crossing.threshold.tolist()
        self.measured_peak: list[float] = crossing.measured_peak.astype(np.float64).round(2).tolist()
        self.measured_place: list[int] = crossing.measured_place.tolist()
        self.forecast_peak: list[float] = crossing.forecast_peak.astype(np.float64).round(2).tolist()
        self.forecast_place: list[int] = crossing.forecast_place.tolist()
