"""Thirty simulated days. `--cycles-a-day 96` runs every cycle."""

import pytest

from dustcast.server.job_handlers import JobHandlers
from dustcast.server.upkeep import tidy
from dustcast.store.db import shard_of
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District, Episode
from tests.support.service import NOON


@pytest.mark.timeout(3600)
def test_keys_memory_and_files_level_off(make_service, pytestconfig):
    service = make_service(retention=dict.fromkeys(["raw_days", "bucket_days", "forecast_days", "alert_days"], 16))
    runtime, gap = service.runtime, DAY // pytestconfig.getoption("cycles_a_day")
    district = District(size=1, haze=0, episodes=tuple(Episode(NOON + day * DAY - 7200) for day in range(31)))
    shard, stages, levels = shard_of(district.sites[0]), JobHandlers(runtime, "cpu"), {}
    for now in range(NOON + gap, NOON + 30 * DAY + 1, gap):
        service.clock.now = now + 30
        for kind, table in district.readings(now - gap, now, every=300).items():
            rows = [row | {"time": row["time"].isoformat()} for row in table.to_pylist()]
            service.post(rows, kind).raise_for_status()
        assert "result" in stages.run("settle", {"shard": shard})
        assert "result" in stages.run("forecast", {"shard": shard, "now": service.clock()})
        if now % 3600 == 0:
            tidy(runtime, shard, service.clock())
        if (now - NOON) % DAY == 0:
            # The outbox is left out because nothing delivers here.
            keys = [key for key in runtime.db.client.scan_iter() if b"outbox" not in key]
            files = [path.stat().st_size for path in runtime.settings.data_dir.rglob("*.parquet")]
            memory = sum(runtime.db.client.memory_usage(key, samples=0) for key in keys)
            levels[(now - NOON) // DAY] = {
                "keys": len(keys),
                "memory": memory,
                "files": len(files),
                "bytes": sum(files),
            }
    assert len(service.alerts(kind="exceedance")) >= 10
    for what in levels[30]:
        earlier, later = (max(levels[day][what] for day in days) for days in (range(17, 24), range(24, 31)))
        assert later <= 1.15 * earlier, what
