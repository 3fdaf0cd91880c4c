"""Air that follows the clock, and a forecaster that learns exactly that, in no time and without torch."""

import numpy as np
import pyarrow as pa
from typer.testing import CliRunner

from dustcast.buckets.history_panels import panels_from_history
from dustcast.cli import build_app
from dustcast.store.model_records import Choices
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import conform, from_seconds
from dustcast_models.forecasters.storage import read_arrays, write_arrays
from dustcast_models.modelling.distribution import banded_forecast
from dustcast_models.modelling.forecaster import Forecaster, no_progress
from tests.support.service import NOON


class Clockwork(Forecaster):
    """The mean of the last three days at each hour, plus the option `offset`. With `nan`, it fails above that level."""

    name = "clockwork"

    def fit(self, panels, progress=no_progress):
        [panel] = panels
        hours, values = (panel.ends - 1) % DAY // 3600, panel.channel("pm25")
        recent = panel.ends > panel.ends[-1] - 3 * DAY
        self.by_hour = np.array([np.nanmean(values[:, recent & (hours == hour)]) for hour in range(24)])
        self.learnt = ("pm25",)

    def predict(self, panel, origins, thresholds):
        hours = (panel.ends[origins.columns][:, None] + 60 * np.array(self.spec.leads) - 1) % DAY // 3600
        point = self.by_hour[hours] + self.spec.options.get("offset", 0)
        point[panel.channel("pm25")[origins] > self.spec.options.get("nan", np.inf)] = np.nan
        point = np.repeat(point[:, None], len(self.spec.targets), axis=1).astype(np.float32)
        return banded_forecast(self.spec, point, np.full_like(point, 0.1), thresholds)

    def save(self, folder):
        write_arrays(folder, {"by_hour": self.by_hour})

    def restore(self, folder):
        self.by_hour = read_arrays(folder)["by_hour"]


def air(start, stop, site="a", level=22, swing=12, every=900):
    """From `start` to `stop` days after NOON."""
    times = np.arange(NOON + round(start * DAY), NOON + round(stop * DAY), every)
    noise = np.random.default_rng(times[0]).normal(0, 0.5, len(times))
    pm25 = level + swing * np.sin(2 * np.pi * (times // 3600) / 24) + noise * bool(swing)
    return conform(pa.table({"site": [site] * len(times), "time": from_seconds(times), "pm25": pm25}), "air")


def live(runtime, start, stop, **shape):
    """Stores that air, and moves the clock to its end."""
    runtime.clock.now = NOON + round(stop * DAY) + 30
    runtime.import_readings([("air", air(start, stop, **shape))])


def trained(runtime, **options):
    return runtime.trainer.train(
        panels_from_history(runtime.history, runtime.clock()), Choices(model="clockwork", options=options)
    )


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))
