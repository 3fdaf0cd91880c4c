import numpy as np
import pytest

from benchmarks.sensor_health import load
from dustcast_models import health


def test_really_failed_sensors_are_caught(shared):
    panel = load(shared / "data" / "austin-faulty")
    assert (panel.channel("pm25") > 1000).sum() > 1000
    assert np.nanmax(health.clean(panel).channel("pm25")) < 300


@pytest.mark.parametrize("name", ["austin", "beijing", "bochum", "chorlton", "jaipur", "stockholm"])
def test_healthy_sensors_are_seldom_faulty(shared, name):
    panel = load(shared / "data" / name)
    flags = health.flags(panel)
    assert np.any([flags[kind] for kind in health.FAULTS], axis=0)[panel.channel("air_count") > 0].mean() < 0.005
