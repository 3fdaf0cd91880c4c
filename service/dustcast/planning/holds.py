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
        """Whether what is measured now may still be so at the arrival."""
        return self.arrival <= self.signal.weather.end + self.signal.step + PERSISTS_SECONDS

    @property
    def leaves_now(self) -> bool:
        return self.arrival - self.signal.weather.end <= 60 * self.rules.travel_minutes + 2 * self.signal.step

    @property
    def dry_at(self) -> float:
        return self.arrival + 60 * self.rules.drying_minutes


def frost(proposed: ProposedPass) -> bool:
    """The measurements or the forecast make freezing likely between the arrival and the road's drying."""
    weather, step = proposed.signal.weather, proposed.signal.step
    first, last = (int((time - weather.end) // step) + 1 for time in (proposed.arrival, proposed.dry_at))
    # Ice that is there now will not have gone by the time a truck that leaves now arrives.
    first = 0 if proposed.leaves_now else min(first, len(weather.temperatures) - 1)
    temperatures = weather.temperatures[first : max(last, first) + 1].tolist()
    if coming := weather.coming:
        temperatures += coming.during(coming.temperatures, proposed.arrival, proposed.dry_at)
    limit = proposed.rules.frost_celsius + (_THAW_CELSIUS if "frost" in proposed.in_force else 0)
    return any(temperature <= limit for temperature in temperatures)


def rain(proposed: ProposedPass) -> bool:
    """Rain will have wetted the road by the arrival, or will wet it before it would have dried."""
    weather, rules = proposed.signal.weather, proposed.rules
    if proposed.arrival < weather.wet_until:
        return True
    limit = rules.rain_mm * (_LULL_SHARE if "rain" in proposed.in_force else 0.999)
    since = proposed.arrival - 60 * rules.rain_hold_minutes
    return weather.coming is not None and weather.coming.fallen(since, proposed.dry_at) >= limit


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
    weather, done_at = proposed.signal.weather, proposed.arrival + 60 * proposed.rules.work_minutes
    speeds = weather.coming.during(weather.coming.wind_speeds, proposed.arrival, done_at) if weather.coming else []
    if proposed.leaves_now or (proposed.soon and not speeds):
        speeds.append(weather.wind_speed)
    limit = proposed.rules.wind_limit * (_LULL_SHARE if "wind" in proposed.in_force else 1)
    return any(speed >= limit for speed in speeds)
