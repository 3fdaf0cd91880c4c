"""Simulated air in which peaks fade by themselves, and passes that follow the peaks."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Panel

START = 20_000 * DAY


def network(seed=0, sites=6, days=60, step=60):
    """A regional level, and at each site a daily rhythm and dust of its own."""
    random, grid = np.random.default_rng(seed), Grid(step, "UTC")
    length, hours = days * grid.steps_per_day, step / 60

    def wander(rows, kept, size):
        return lfilter([size * hours**0.5], [1, -(kept**hours)], random.standard_normal((rows, length)))

    rhythm = 0.2 * np.sin(2 * np.pi * np.arange(length) / grid.steps_per_day + random.uniform(0, 6, (sites, 1)))
    pm10 = 90 * np.exp(wander(1, 0.9, 0.1) + wander(sites, 0.6, 0.2) + rhythm)
    names = tuple(f"s{row}" for row in range(sites))
    return Panel(names, grid, START // grid.step_seconds, length, {"pm10": pm10.astype(np.float32)})


def reacting(panel, rows=(0, 1, 2), level=120):
    """A truck arrives half an hour after a dusty bucket, if the road is dry by then."""
    log = {}
    for row in rows:
        times = log[panel.sites[row]] = []
        for time in panel.ends[panel.channel("pm10")[row] > level] + 1800.0:
            if not times or time >= times[-1] + 3 * 3600:
                times.append(time)
    return log


def watered(panel, log, factor=lambda hours: np.where(hours < 3, 0.8, 1)):
    """`factor` takes the hours since the latest pass."""
    pm10, moments = panel.channel("pm10").copy(), panel.ends - np.arange(150, panel.grid.step_seconds, 300)[:, None]
    for site, times in log.items():
        since = moments - np.r_[0, times][np.searchsorted(times, moments)]
        pm10[panel.sites.index(site)] *= factor(since / 3600).mean(axis=0)
    return replace(panel, values={"pm10": pm10})
