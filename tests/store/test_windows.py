import numpy as np
import pyarrow as pa
import pytest

from dustcast.store import window_layout
from dustcast.store.db import shard_key, shard_of
from dustcast.store.window_layout import kept_span
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import from_seconds
from dustcast_models.data.smoothing import bucket_table
from tests.support.service import NOON
from tests.support.stored import chunk

SITES = [site for number in range(200) if shard_of(site := f"s{number}") == 0][:5]
GRID = Grid()


def lay(runtime, buckets, now):
    runtime.windows.write(0, runtime.windows.layout(0), [buckets], runtime.settings, 1, now)


@pytest.mark.parametrize("seed", range(3))
def test_the_windows_hold_the_latest_of_each_bucket_as_sites_and_channels_come_and_time_passes(make_runtime, seed):
    random, runtime, now, written = np.random.default_rng(seed), make_runtime(), NOON, {}
    for turn in range(12):
        now += int(random.integers(0, 2 * DAY))
        sites, names = SITES[: 1 + turn // 2], ["pm25", "no2", "volume"][: 1 + turn // 4]
        numbers = GRID.last_closed(now) + 1 - random.integers(0, random.choice([30, 300, 1600]), 80)
        keys = list({(str(random.choice(sites)), int(number)) for number in numbers})
        values = {name: np.where(random.random(len(keys)) < 0.2, np.nan, random.random(len(keys))) for name in names}
        ends = from_seconds(GRID.end([number for _, number in keys]))
        buckets = bucket_table(pa.table({"site": [site for site, _ in keys], "end": ends}), values)
        lay(runtime, buckets, now)
        written |= dict(zip(keys, buckets.to_pylist(), strict=True))
        every = pa.Table.from_pylist(list(written.values()), buckets.schema)
        for long, read in ((True, ["pm25"]), (False, names)):
            [panel] = runtime.windows.read(0, now, long=long)
            expected = Panel.from_buckets(every, GRID, panel.sites, kept_span(GRID, now, long=long))
            for name in read:
                np.testing.assert_array_equal(panel.channel(name), expected.channel(name))


def test_blocks_that_have_passed_out_of_the_windows_are_deleted(make_runtime):
    runtime = make_runtime()
    for day in range(0, 100, 20):
        keys = pa.table({"site": SITES[:1], "end": from_seconds([NOON + day * DAY])})
        lay(runtime, bucket_table(keys, {"pm25": np.ones(1), "no2": np.ones(1)}), NOON + day * DAY)
        assert len(set(runtime.db.client.hkeys(shard_key(0, "windows"))) - {b"layout", b"complete"}) == 2


def test_windows_that_are_filled_in_parts_hold_what_the_archive_does(make_runtime, monkeypatch):
    monkeypatch.setattr(window_layout, "_BUCKETS_A_PART", 400)
    runtime, random = make_runtime(), np.random.default_rng(0)
    times = [np.arange(NOON - days * DAY, NOON, 900) for days in (1, 5, 20)]
    runtime.import_readings(
        [chunk(own, random.random(len(own)), site, no2=5.0) for site, own in zip(SITES, times, strict=False)]
    )
    runtime.bucket_updater.update(0, runtime.clock())
    for long, name in ((True, "pm25"), (False, "no2")):
        [panel] = runtime.windows.read(0, runtime.clock(), long=long)
        expected = Panel.from_buckets(runtime.history.measured(SITES), GRID, panel.sites, panel.span)
        assert sorted(panel.sites) == sorted(SITES[:3])
        np.testing.assert_array_equal(panel.channel(name), expected.channel(name))
