"""Reasons not to send a truck, each judged for the time at which it would arrive."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from dustcast.planning.alert import Hold
from dustcast.planning.signals import Signal
from dustcast.planning.weather import PERSISTS_SECONDS
from dustcast.settings.dispatch import Equipment
from dustcast.settings.site import SiteSettings

# A hold that is in force lifts only this far past its limit, so that weather near the limit does not flap.
_THAW_CELSIUS = 1.0
_LULL_SHARE = 0.8


class ProposedPass(NamedTuple):
    arrival: float
    signal: Signal
    rules: SiteSettings
    in_force: Collection[Hold] = ()

    @property
    def soon(self) -> bool:
        return self.arrival <= self.signal.end + self.signal.step + PERSISTS_SECONDS


def frost(proposed: ProposedPass) -> bool:
    """Freezing is likely between the arrival and the road's drying."""
    signal, temperatures = proposed.signal, proposed.signal.weather.temperatures
    wet_from = proposed.arrival - signal.end
    # Ice that is there now will not have gone by the time a truck that leaves now arrives.
    leaves_now = wet_from <= 60 * proposed.rules.travel_minutes + 2 * signal.step
    first = 0 if leaves_now else min(int(wet_from // signal.step) + 1, len(temperatures) - 1)
    last = int((wet_from + 60 * proposed.rules.drying_minutes) // signal.step) + 1
    limit = proposed.rules.frost_celsius + (_THAW_CELSIUS if "frost" in proposed.in_force else 0)
    return bool(min(temperatures[first : max(last, first) + 1].tolist()) <= limit)


def rain(proposed: ProposedPass) -> bool:
    return proposed.arrival < proposed.signal.weather.wet_until


def fog(proposed: ProposedPass) -> bool:
    return proposed.signal.weather.foggy and proposed.soon


def wind(proposed: ProposedPass) -> bool:
    return "water_truck" not in proposed.rules.equipment and _too_windy_for_mist(proposed)


_WEATHER: dict[Hold, Callable[[ProposedPass], bool]] = {"frost": frost, "rain": rain, "fog": fog, "wind": wind}


def weather_holds(proposed: ProposedPass) -> list[Hold]:
    return [name for name, rule in _WEATHER.items() if name in proposed.rules.weather_holds and rule(proposed)]


def choose_equipment(proposed: ProposedPass) -> Equipment:
    """The site's first choice, unless that is mist in a wind and a water truck can go instead."""
    rules = proposed.rules
    if "water_truck" in rules.equipment and "wind" in rules.weather_holds and _too_windy_for_mist(proposed):
        return "water_truck"
    return rules.equipment[0]


def _too_windy_for_mist(proposed: ProposedPass) -> bool:
    limit = proposed.rules.wind_limit * (_LULL_SHARE if "wind" in proposed.in_force else 1)
    return proposed.soon and proposed.signal.weather.wind_speed >= limit
