import random
from unittest.mock import patch

import pyarrow as pa
import pytest

from dustcast.buckets.history import smooth_sites
from dustcast.store.archive import Archive
from dustcast.store.db import shard_of
from tests.support.service import NOON
from tests.support.stored import archived, chunk, values

SINCE_2000 = range(946_684_800, NOON)
SHARD = shard_of("a")
SITES = [site for number in range(200) if shard_of(site := f"s{number}") == SHARD][:4]


@pytest.mark.parametrize(("step", "count"), [(15, 200), (1440, 8)])
def test_scattered_readings_take_few_reads_and_give_the_buckets_of_one_pass(make_runtime, step, count):
    runtime = make_runtime(defaults={"step_minutes": step, "timezone": "Asia/Shanghai", "cumulative": ["volume"]})
    chance, sent = random.Random(step), {"air": [], "traffic": []}
    times = {site: chance.sample(SINCE_2000, count) for site in SITES}
    with patch.object(Archive, "load", autospec=True, side_effect=Archive.load) as load:
        for shift in (0, 700, 300):
            chunks = [chunk([at + shift for at in times[site]], shift, site) for site in SITES]
            chunks += [chunk([at + shift for at in times[site]], None, site, "traffic", volume=shift) for site in SITES]
            runtime.import_readings(chunks)
            runtime.bucket_updater.update(SHARD, NOON)
            for kind, table in chunks:
                sent[kind].append(table)
    assert load.call_count < 100
    whole = {kind: pa.concat_tables(tables) for kind, tables in sent.items()}
    expected, order = (
        smooth_sites(runtime.settings, whole, runtime.settings.defaults.grid),
        [("site", "ascending"), ("end", "ascending")],
    )
    for name in ("end", "pm25", "volume", "air_count"):
        assert runtime.history.measured(SITES).sort_by(order)[name].equals(expected.sort_by(order)[name]), name


def test_a_cycle_does_the_present_and_leaves_the_rest_of_a_large_import(make_runtime, monkeypatch):
    monkeypatch.setattr("dustcast.buckets.updating._ROWS_A_PASS", 1)
    runtime = make_runtime()
    for level, ago in enumerate((60, 1000, 86_400 * 400), 1):
        runtime.import_readings([chunk([NOON - ago], level)])
    assert runtime.bucket_updater.update_present(SHARD, NOON)
    [panel] = runtime.windows.read(SHARD, NOON)
    assert panel.recent("pm25", 2).tolist() == [[2, 1]]
    assert (len(runtime.history.pending(SHARD).unsmoothed), values(runtime)) == (2, [3, 2, 1])
    runtime.bucket_updater.update(SHARD, NOON)
    assert (bool(runtime.history.pending(SHARD)), values(runtime)) == (False, [3, 2, 1])


def test_a_series_over_decades_is_laid_out_a_page_at_a_time(service, monkeypatch):
    monkeypatch.setattr("dustcast.operations.sites.series.MAX_BUCKETS", 4)
    archived(service.runtime, [SINCE_2000[0], SINCE_2000[0] + 900, NOON - 60], [1, 2, 3])
    first = service.site("a", "series", **{"from": "2000-01-01T00:00:00Z"}).json()
    assert [bucket["pm25"] for bucket in first["buckets"]] == [1, 2, None, None]
    last = service.site("a", "series", **{"from": first["next"]}).json()
    assert ([bucket["pm25"] for bucket in last["buckets"]], last["next"]) == ([3], None)
