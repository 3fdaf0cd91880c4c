"""What there was to see in the neighbours and the weather forecast, when either moved a forecast."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.forecasters.etsmixer.air_around import AROUND, read_around
from dustcast_models.forecasters.etsmixer.inputs import CLOCK
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.neighbours import SIGNALS, signals_of

Kind = Literal[
    "wind",
    "light_wind",
    "rain",
    "rising_upwind",
    "falling_upwind",
    "dirtier_upwind",
    "cleaner_upwind",
    "rising_nearby",
    "falling_nearby",
    "dirtier_nearby",
    "cleaner_nearby",
]
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")

# Force 3 on the Beaufort scale, in m/s; and 0.1 mm an hour, in mm/min.
_BREEZE, _RAIN = 3.4, 0.1 / 60
# On the log scale, so about 5%.
_NOTABLE = 0.05
_HOUR = 3600
# A forecast's timing is loose, so weather that is due a little after a lead already moves it.
_SLACK_HOURS = 3


class Cause(NamedTuple):
    """`since` is when weather sets in, or None if it has from the origin on. `direction` is one of COMPASS."""

    kind: Kind
    since: int | None = None
    direction: str | None = None


@dataclass(frozen=True)
class Outside:
    """One origin's weather forecast for each hour from `starts`; and for each target, the air around the site."""

    origin: int
    starts: Ints
    weather: dict[str, Floats]
    air: dict[str, dict[str, float]]

    @classmethod
    def read(cls, panel: Panel, spec: Spec) -> Self:
        """From the last column of a panel of one site."""
        origins, origin = Origins(np.array([0]), np.array([panel.length - 1])), int(panel.ends[-1])
        into_hour = int(panel.grid.wall_clock(origin)) % _HOUR
        starts = np.arange(-into_hour, spec.leads[-1] * 60 + _SLACK_HOURS * _HOUR, _HOUR)
        weather = {name: values[0] for name, values in panel.weather_at(origins, starts.clip(0)).items()}
        air = {}
        if panel.neighbours is not None:
            around = read_around(panel, origins, spec.targets, np.zeros((1, CLOCK), dtype=np.float32))[0]
            for target, terms in zip(spec.targets, around.tolist(), strict=True):
                _, nearest = panel.neighbours.near(panel.sites, origins.rows, panel.ends[-1:], signals_of(target))
                air[target] = dict(zip(AROUND, terms, strict=True), trend=float(nearest[0, SIGNALS.index("hours")]))
        return cls(origin, origin + starts, weather, air)

    def cause(self, group: str, target: str, lead_minutes: int, raised: bool) -> Cause | None:
        """For a group of inputs that raised or lowered a forecast; None if nothing in it stands out."""
        due = self.starts < self.origin + lead_minutes * 60 + _SLACK_HOURS * _HOUR
        if group == "neighbours" and target in self.air:
            return _of_air(self.air[target], raised)
        if group == "wind_forecast":
            return self._of_wind(np.where(due, self.weather["wind_speed"], np.nan), raised)
        if group == "rain_forecast" and (wet := due & (self.weather["rainfall"] >= _RAIN)).any():
            return Cause("rain", self._since(wet))
        return None

    def _of_wind(self, speeds: Floats, raised: bool) -> Cause | None:
        light, strong = speeds < _BREEZE, speeds >= max(_BREEZE, 0.75 * float(np.fmax.reduce(speeds, initial=0)))
        if strong.any() and not (raised and light.any()):
            angle = self.weather["wind_direction"][strong.argmax()]
            return Cause("wind", self._since(strong), None if np.isnan(angle) else COMPASS[round(angle / 45) % 8])
        return Cause("light_wind", self._since(light)) if raised and light.any() else None

    def _since(self, hours: Bools) -> int | None:
        return None if hours[0] else int(self.starts[hours.argmax()])


def _of_air(air: dict[str, float], raised: bool) -> Cause | None:
    """The gaps and gradients are from the site's own air, and `trend` is the neighbours' own over three hours."""
    sign = 1 if raised else -1
    upwind, trend, gap = air["region_upwind hours"], air["trend"], air["nearest hours"]
    signs: list[tuple[Kind, Kind, float]] = [
        ("rising_upwind", "falling_upwind", min(sign * upwind, sign * (upwind + trend))),
        ("dirtier_upwind", "cleaner_upwind", sign * air["region_upwind level"]),
        ("rising_nearby", "falling_nearby", min(sign * gap, sign * trend)),
        ("dirtier_nearby", "cleaner_nearby", sign * air["nearest level"]),
    ]
    return next((Cause(up if raised else down) for up, down, size in signs if size > _NOTABLE), None)
