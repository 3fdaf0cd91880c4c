"""Readings in, forecasts and signed alerts out, through the real command."""

import os
import signal
import stat
import threading
import time
from contextlib import suppress

import httpx
import pandas as pd
import pytest
import torch

from dustcast.operations.runtime import Runtime
from tests.support.deployment import Served, descendants, dustcast, webhook_table
from tests.support.receiver import Receiver, Reply
from tests.support.reference import assert_buckets_equal, expected_means
from tests.support.service import eventually

EVER = {"from": "2000-01-01T00:00:00Z"}


def dusty(site):
    now = int(time.time())
    return [{"site": site, "time": now - 60 * ago, "pm25": 70 + ago % 5} for ago in range(90)]


def test_the_first_start_makes_a_key_and_sigterm_archives_everything(tmp_path):
    with Served(tmp_path, DUSTCAST_ADMIN_KEY="") as service:
        assert service.ready().http.get("/readyz").json()["device"] in ("cpu", "cuda")
        key_file = service.data_dir / "admin.key"
        key = key_file.read_text().strip()
        assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
        assert service.post(dusty("a")).status_code == 401
        service.http.headers["Authorization"] = f"Bearer {key}"
        assert service.post(dusty("a")).json()["accepted"] == 90
        second = dustcast("serve", "--port", 0, cwd=tmp_path)
        assert (second.returncode, "another dustcast is using" in second.stderr) == (1, True)

        children = descendants(service.popen.pid)
        [redis] = [pid for pid, command in children.items() if "-server" in command and not command.startswith("sh")]
        os.kill(redis, signal.SIGKILL)
        refused = service.post(dusty("b"))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        eventually(lambda: service.post(dusty("b")).is_success)

        service.popen.terminate()
        assert service.popen.wait(60) == 0
    assert str(key_file) in service.log.read_text()
    assert key not in service.log.read_text()
    assert len(Runtime.for_command(None, service.data_dir).history.readings("air", ["a", "b"])) == 180


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_fails_at_start(tmp_path):
    failed = dustcast("serve", "--port", 0, cwd=tmp_path, env=os.environ | {"DUSTCAST_DEVICE": "cuda"})
    assert (failed.returncode, "GPU" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    # The key does not wait for the worker.
    assert (tmp_path / "dustcast-data/admin.key").read_text().startswith("dc_")


def test_kill_9_under_load_loses_no_reading_and_no_alert_and_a_backup_holds_both(tmp_path):
    acknowledged, now = [], int(time.time())

    def load(lane):
        with suppress(httpx.HTTPError):
            for start in range(0, 100_000, 20):
                batch = [{"site": "radar", "lane": lane, "time": now - start - n, "volume": 1} for n in range(20)]
                service.post(batch, "traffic").raise_for_status()
                acknowledged.extend(batch)

    with Receiver() as receiver, Served(tmp_path / "first", webhook_table(receiver)) as service:
        receiver.default = Reply(503)
        service.ready().post(dusty("a"))
        service.cycle()
        first_try = receiver.wait(1)[0]
        loaders = [threading.Thread(target=load, args=(lane,)) for lane in range(4)]
        for loader in loaders:
            loader.start()
        eventually(lambda: len(acknowledged) > 2000)
        for pid in [service.popen.pid, *descendants(service.popen.pid)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for loader in loaders:
            loader.join()
        service.kill()
        offline = Runtime.for_command(None, service.data_dir).history.readings("traffic", ["radar"])
        assert len(offline) >= len(acknowledged)
        tries = len(receiver.wait(1))
        receiver.default = Reply(200)

        service.start().ready()
        stored = sum(bucket["volume"] or 0 for bucket in service.buckets("radar", **EVER))
        assert len(acknowledged) <= stored <= len(acknowledged) + 4 * 20
        assert receiver.wait(tries + 1, 60)[-1].headers["webhook-id"] == first_try.headers["webhook-id"]
        [alert] = service.alerts()
        assert {event["data"]["id"] for event in receiver.events()} == {alert["id"]}

        service.post(dusty("not yet archived"))
        key = service.run("keys", "create", "--role", "read").strip()
        service.run("backup", tmp_path / "backup.zip")
        copy = Served(tmp_path / "second")
        copy.run("restore", tmp_path / "backup.zip")
        again = dustcast("restore", tmp_path / "backup.zip", cwd=copy.folder)
        assert "there is data here already" in again.stderr
        with copy:
            copy.ready().cycle()
            copy.http.headers["Authorization"] = f"Bearer {key}"
            for site in ("a", "radar", "not yet archived"):
                assert copy.buckets(site, **EVER) == service.buckets(site, **EVER)
            assert [each["id"] for each in copy.alerts(site="a")] == [alert["id"]]


def test_chorlton_from_readings_to_a_verified_webhook(shared, tmp_path):
    air = pd.read_parquet(shared / "data/chorlton/air.parquet")
    seconds = air.time.dt.as_unit("s").astype("int64")
    episode = int(pd.Timestamp("2021-03-01T17:30Z").timestamp())
    shifted = air.assign(time=seconds + int(time.time()) // 900 * 900 - episode)[seconds < episode]
    readings = shifted.astype(object).where(shifted.notna(), None).to_dict("records")
    fields = [name for name in ("pm25", "pm10", "no2", "temperature", "humidity") if name in air]
    model = "model = { auto_train = false, options = { max_steps = 20, members = 2, max_samples = 5000 } }\n"
    with Receiver() as receiver, Served(tmp_path, model + webhook_table(receiver)) as service:
        service.ready()
        for start in range(0, len(readings), 10_000):
            assert service.post(readings[start : start + 10_000]).json()["rejected"] == []
        service.run("train")
        service.cycle()
        for site in shifted.site.unique():
            own = [reading for reading in readings if reading["site"] == site]
            assert_buckets_equal(service.buckets(site, **EVER), expected_means(own, fields))
            forecast = service.site(site, "forecast").json()
            assert forecast["model"] == "e-tsmixer"
            assert {360, 600} <= {point["lead_minutes"] for point in forecast["points"]}
        receiver.wait(1)
        assert any(event["type"] == "alert.opened" and "fixed" in event["data"]["rules"] for event in receiver.events())
