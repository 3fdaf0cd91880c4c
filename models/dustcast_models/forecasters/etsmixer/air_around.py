"""How the air around a site differs from its own, on the log scale, and what the wind is bringing."""

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.weather import wind_vector
from dustcast_models.modelling.neighbours import FRESHENING, SIGNALS, WIND, signals_of

# Each is a term for every signal. The first three are gaps from the site's own value, and the others are gradients.
_KINDS = (
    *("nearest", "town", "region", "town_upwind", "region_upwind"),
    *("town_east", "region_east", "town_north", "region_north", "contrast"),
)
_MAIN = ("nearest level", "region level", "region hours", "region_upwind level", "region_upwind hours")
# Clean air arrives more suddenly than dirty air, and air mixes more by day and in wind.
_VARIANTS = ("if cleaner", "by wind", "by clock", "by other clock")
_PLAIN = tuple(f"{kind} {signal}" for kind in _KINDS for signal in SIGNALS)
# One anemometer is noisy and may be sheltered, and a front reaches one side of a region first.
_WINDS = (*WIND, "freshening nearest", "freshening gap", "freshening region", "freshening east", "freshening north")
AROUND = ("known", *_PLAIN, *(f"{name} {variant}" for variant in _VARIANTS for name in _MAIN), *_WINDS)
_GRADIENT_SCALE = 3


def read_around(panel: Panel, origins: Origins, targets: tuple[str, ...], clock: Floats) -> Floats:
    """[origins, targets, AROUND], all 0 where a site has no sound neighbour. `clock` is that of `Past`."""
    count = len(origins.rows)
    if panel.neighbours is None:
        return np.zeros((count, len(targets), len(AROUND)), dtype=np.float32)
    place = panel.sites, origins.rows, panel.ends[origins.columns]
    signals = [*(signal for target in targets for signal in signals_of(target)), FRESHENING]
    own, nearest = panel.neighbours.near(*place, [*signals, *WIND])
    east, north = _wind(panel, origins, own[:, -2:], nearest[:, -2:]).T[..., None, None]
    gaps, fresh = (nearest - own)[:, None, :-2].clip(-1, 1), nearest[:, -3:-2]
    wide = panel.neighbours.wide(*place, signals, np.hstack([own[:, :-3], fresh]))
    wide[:, :, 1:] *= _GRADIENT_SCALE
    winds = np.hstack([0.3 * east[:, 0], 0.3 * north[:, 0], fresh, gaps[..., -1], wide[:, -1, :, -1]])
    gaps, (means, to_east, to_north) = gaps[..., :-1], wide[..., :-1].transpose(2, 0, 1, 3)
    contrast = np.hypot(to_east[:, 1:], to_north[:, 1:])
    kinds = np.concatenate([gaps, means, to_east * east + to_north * north, to_east, to_north, contrast], axis=1)
    plain = kinds.reshape(count, len(_KINDS), len(targets), -1).swapaxes(1, 2).reshape(count, len(targets), -1)
    known = ~np.isnan(plain[..., :1]) | (np.abs(plain[..., 1:]) > 0).any(axis=2, keepdims=True)
    plain = np.nan_to_num(plain).clip(-2, 2)
    main, speed = plain[..., [_PLAIN.index(name) for name in _MAIN]], np.hypot(east, north)
    factors = np.where(speed > 0, speed - 1, 0), 2 * clock[:, None, :1], 2 * clock[:, None, 2:3]
    terms = [0.3 * known, plain, np.minimum(main, 0), *(main * factor for factor in factors)]
    return np.concatenate([*terms, np.nan_to_num(winds)[:, None].clip(-2, 2) * known], axis=2, dtype=np.float32)


def _wind(panel: Panel, origins: Origins, own: Floats, nearest: Floats) -> Floats:
    """[origins, 2]. The neighbours' is steadier than one vane, and the forecast stands in where nothing is measured."""
    wind = np.where(np.isnan(nearest), own, nearest)
    lacking = np.flatnonzero(np.isnan(wind[:, 0]))
    forecast = panel.weather_at(origins.pick(lacking), np.zeros(1, dtype=np.int64))
    wind[lacking] = np.hstack(wind_vector(forecast["wind_speed"], forecast["wind_direction"]))
    return np.nan_to_num(wind).clip(-3, 3)
