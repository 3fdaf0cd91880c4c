"""A panel with a signal that any forecaster should find, and options that make every model quick to train."""

import numpy as np

from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Spec

_TINY = {
    "max_samples": 500,
    "max_shown": 5120,
    "trial_shown": 64,
    "batch_size": 64,
    "learning_rate": 2e-2,
    "window": 12,
    "hidden": 16,
    "width": 8,
    "layers": 1,
    "particles": 2,
    "rounds": 1,
    "trees": 40,
    "outlier_trees": 5,
    "max_p": 4,
    "max_q": 0,
}


def tiny_options(name):
    if name == "e-tsmixer":
        return {"max_steps": 20, "members": 1, "max_samples": 1000}
    known = getattr(create_forecaster(name, Spec()), "options", {})
    return {option: value for option, value in _TINY.items() if option in known}


def planted_panel(step_minutes, steps, cycle=True, seed=0):
    """Three sites at different levels, with gaps. PM follows the day (the week, for daily data) under some noise."""
    random, grid = np.random.default_rng(seed), Grid(step_minutes)
    first = int(grid.index(1_700_006_400))
    phase = 2 * np.pi * (first + np.arange(steps)) / (grid.steps_per_day if step_minutes < 1440 else 7)
    # Quarter-hours need a quicker swing too, or repeating the last value would be hard to beat.
    swing = np.sin(phase) + (np.sin(8 * phase) if step_minutes == 15 else 0)
    pm25 = np.array([[25], [33], [41]]) + 8 * cycle * swing + random.normal(0, 0.7, (3, steps))
    values = {
        "pm25": pm25,
        "pm10": 2 * pm25 + random.normal(0, 1, pm25.shape),
        "temperature": 15 + 5 * np.cos(phase) + random.normal(0, 0.5, pm25.shape),
        "wind_direction": random.uniform(0, 360, pm25.shape),
    }
    for series in values.values():
        series[random.random(series.shape) < 0.01] = np.nan
        series[0, steps // 3 : steps // 3 + 40] = np.nan
    values["temperature"][2] = np.nan
    values["air_count"] = np.ones(pm25.shape)
    return Panel(("a", "b", "c"), grid, first, steps, {name: held.astype(np.float32) for name, held in values.items()})
