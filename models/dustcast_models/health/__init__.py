"""Sensor health. Every judgement of a bucket uses only that bucket and the day before it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from dustcast_models.data.arrays import Bools, Ints
from dustcast_models.data.channels import CHANNELS, POLLUTANTS
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES
from dustcast_models.data.smoothing import TALLIES
from dustcast_models.health.extremes import extremes, suspects
from dustcast_models.health.jumps import jumps, off_scale
from dustcast_models.health.lanes import partial_traffic
from dustcast_models.health.past import value_at_latest
from dustcast_models.health.stuck import stuck, stuck_humidity

FAULTS = ("stuck", "saturated", "spike")

_WEATHER = ("temperature", "pressure", "wind_speed", "rainfall")
# Only these need the day before what is read of them.
JUDGED_BY = frozenset({*POLLUTANTS, *_WEATHER, "humidity", *TALLIES})
_COUNTS = tuple(name for name, channel in CHANNELS.items() if channel.averaging == "sum")
# Droplets begin to swell optical readings at about 75% humidity.
_DRY_AIR, _NEAR_SATURATED = 75, 90
# Shorter than it takes to call humidity stuck, so stuck humidity is never fog.
_FOG_MINUTES = 12 * 60 - 1


def faults(panel: Panel, channel: str) -> dict[str, Bools]:
    """Each kind of fault by name, as [sites, steps]: the values that must send no truck and train no model."""
    return _faults(panel, [channel])


def flags(panel: Panel) -> dict[str, Bools]:
    """Every flag that a bucket can show, faults included, as [sites, steps]."""
    fine, coarse = panel.channel("pm25"), panel.channel("pm10")
    return _faults(panel, POLLUTANTS) | {
        "fog": likely_fog(panel),
        "implausible_ratio": fine > 1.5 * coarse + 10,
        "weather_fault": np.logical_or.reduce(list(_faults(panel, _WEATHER).values())),
        "humidity_stuck": humidity_stuck(panel),
        "partial": _widen(partial_traffic(panel), panel) if "lanes" in panel.values else _nothing(panel),
    }


def clean(panel: Panel) -> Panel:
    """The panel as models see it: faulty values and the counts of partly reported traffic are missing."""
    spoilt: dict[str, Bools] = {}
    for name, _, rows, mask in _findings(panel, (*POLLUTANTS, *_WEATHER)):
        width = panel.values[name].shape[1]
        spoilt.setdefault(name, np.zeros((len(panel.sites), width), dtype=bool))[rows] |= mask[
            :, mask.shape[1] - width :
        ]
    if "lanes" in panel.values:
        spoilt |= dict.fromkeys(panel.values.keys() & _COUNTS, partial_traffic(panel))
    values = dict(panel.values)
    for name, mask in spoilt.items():
        if mask.any():
            width = min(mask.shape[1], values[name].shape[1])
            values[name] = values[name].copy()
            values[name][:, -width:][mask[:, -width:]] = np.nan
    return replace(panel, values=values)


def clean_pollutants(panel: Panel, names: Iterable[str]) -> Panel:
    """As `clean` gives these, at the cost of only what they are judged by."""
    return clean(panel.only({*names, *PARTICLES, "marks"}))


def humidity_stuck(panel: Panel) -> Bools:
    """[sites, steps]: where humidity has not moved for half a day, and so says nothing of fog."""
    if "humidity" not in panel.values:
        return _nothing(panel)
    return _widen(stuck_humidity(panel.values["humidity"], panel.grid), panel)


def likely_fog(panel: Panel) -> Bools:
    """[sites, steps]: near-saturated air, with particles well above their level when it was last dry."""
    found = _nothing(panel)
    if "humidity" not in panel.values:
        return found
    width = panel.values["humidity"].shape[1]
    rows = np.flatnonzero((panel.values["humidity"] >= _NEAR_SATURATED).any(axis=1))
    humidity = panel.values["humidity"][rows]
    for name in panel.values.keys() & PARTICLES:
        level = panel.recent(name, width)[rows]
        dry = value_at_latest(level, (humidity < _DRY_AIR) & ~np.isnan(level), _FOG_MINUTES // panel.grid.step_minutes)
        found[rows, panel.length - width :] |= (humidity >= _NEAR_SATURATED) & (
            level >= np.maximum(1.5 * dry, dry + 10)
        )
    return found


def _faults(panel: Panel, channels: Iterable[str]) -> dict[str, Bools]:
    kinds = {kind: _nothing(panel) for kind in FAULTS}
    for _, kind, rows, mask in _findings(panel, channels):
        kinds[kind][rows, panel.length - mask.shape[1] :] |= mask
    return kinds


def _findings(panel: Panel, channels: Iterable[str]) -> Iterator[tuple[str, str, Ints | slice, Bools]]:
    """A channel, a kind of fault, some rows, and where in their latest buckets they have it."""
    present, every = panel.values.keys() & channels & {*POLLUTANTS, *_WEATHER}, slice(None)
    for name in present:
        yield name, "stuck", every, stuck(panel, name)
    for name in present.difference(PARTICLES):
        yield name, "saturated", every, off_scale(name, panel.values[name])
        yield name, "spike", every, jumps(name, panel.values[name], panel.grid)
    if (particles := present.intersection(PARTICLES)) and len(rows := suspects(panel)):
        found = extremes(panel, rows)
        yield from ((name, kind, rows, mask) for name in particles for kind, mask in found[name].items())


def _nothing(panel: Panel) -> Bools:
    return np.zeros((len(panel.sites), panel.length), dtype=bool)


def _widen(latest: Bools, panel: Panel) -> Bools:
    return latest if latest.shape[1] == panel.length else np.pad(latest, ((0, 0), (panel.length - latest.shape[1], 0)))
