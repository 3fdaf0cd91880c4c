"""A simulated street whose dust follows the day, lingers, and is cleared by wind that a forecaster can see coming."""

from dataclasses import replace

import numpy as np

from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.serving.issuing import issue_forecasts

QUICK = {"max_steps": 40, "members": 1, "max_samples": 3000}


def street(days=30, step=15, sites=3, seed=0):
    random, grid = np.random.default_rng(seed), Grid(step)
    steps, hour = days * grid.steps_per_day, max(60 // step, 1)
    first = int(grid.index(1_700_006_400))

    def wander(hours):
        keep = np.exp(-1 / (hours * hour))
        values = random.normal(0, 1, (sites, steps))
        for column in range(1, steps):
            values[:, column] = keep * values[:, column - 1] + np.sqrt(1 - keep**2) * values[:, column]
        return values

    wind, daily = wander(4), np.sin(2 * np.pi * np.arange(steps) / (grid.steps_per_day if step < 1440 else 7))
    cleared = np.roll(wind, 6 * hour, axis=1)
    pm25 = 25 * np.exp(0.35 * daily + 0.25 * wander(18) - 0.3 * cleared + random.normal(0, 0.06, (sites, steps)))
    values = {
        "pm25": pm25,
        "pm10": 2.2 * pm25 * np.exp(random.normal(0, 0.08, pm25.shape)),
        "wind_speed": 3 * np.exp(0.4 * wind),
        "wind_direction": 180 + 40 * wander(5).clip(-4, 4),
        "temperature": 15 + 4 * daily + wander(10),
        "humidity": 55 + 5 * wander(10),
        "volume": 200 + 100 * daily + 10 * wander(2),
    }
    return Panel(tuple("abcdefgh"[:sites]), grid, first, steps, {k: v.astype(np.float32) for k, v in values.items()})


def changed(panel, where, value=np.nan, names=None):
    values = {name: held.copy() for name, held in panel.values.items()}
    for name in names or values:
        values[name][where] = value
    return replace(panel, values=values)


def without(panel, *names):
    return replace(panel, values={name: held for name, held in panel.values.items() if name not in names})


def trained(panel, **spec):
    model = create_forecaster("e-tsmixer", Spec(panel.grid.step_minutes, **{"options": QUICK} | spec))
    model.fit([panel])
    return model


def at(panel, columns):
    rows, columns = np.meshgrid(np.arange(len(panel.sites)), columns, indexing="ij")
    return Origins(rows.ravel(), columns.ravel())


def issue(model, panel, origins=None, spec=None, threshold=40):
    spec = spec or (model.spec if model else Spec(panel.grid.step_minutes))
    origins = origins or at(panel, [panel.length - 1])
    thresholds = np.full((len(origins.rows), len(spec.targets)), threshold, dtype=np.float32)
    return issue_forecasts(model, spec, panel, origins, thresholds)


def assert_sound(forecast, where=np.s_[:]):
    expected, cautious, q10, q50, q90, p_exceed = fields = [part[where] for part in forecast.stacked()]
    assert np.isfinite(fields).all()
    assert (q10 >= 0).all() and (q10 <= q50).all() and (q50 <= q90).all()
    assert (cautious >= expected * 0.999).all() and (p_exceed >= 0).all() and (p_exceed <= 1).all()
