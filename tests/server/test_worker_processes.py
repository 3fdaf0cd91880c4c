import os
import sys
import time
from pathlib import Path

import pytest

from dustcast.operations.runtime import Runtime
from dustcast.server.worker_processes import workers_for
from tests.support.deployment import Served, descendants
from tests.support.service import eventually


@pytest.mark.parametrize(
    ("sites", "cores", "workers"), [(0, 8, 1), (2499, 8, 1), (2500, 8, 2), (10**5, 2, 2), (10**5, 64, 4), (10**5, 1, 1)]
)
def test_workers_follow_the_sites_as_far_as_the_cores_allow(monkeypatch, sites, cores, workers):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    assert workers_for(sites) == workers


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core gets one worker")
def test_a_network_that_grows_gets_another_worker_which_ends_with_the_service(tmp_path):
    with Served(tmp_path, "model.auto_train = false") as served:
        stats = Runtime.for_command(None, served.ready().data_dir).stats
        assert len(stats.workers()) == 1
        served.post([{"site": f"s{number}", "time": time.time() - 900, "pm25": 10} for number in range(2500)])
        eventually(lambda: len(stats.workers()) == 2, 60)
        assert served.cycle()["forecast_sites"] == 2500
        below = descendants(served.popen.pid).items()
        workers = [pid for pid, command in below if command.startswith(sys.executable) and "server.worker" in command]
        served.popen.terminate()
        assert served.popen.wait(60) == 0
    assert [Path(f"/proc/{pid}").exists() for pid in workers] == [False, False]
