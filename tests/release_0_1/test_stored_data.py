"""Today's code opens what release 0.1 stored. It may add fields, but every one that 0.1 gave keeps its value."""

import json
import tarfile
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.store.private_redis import private_redis
from tests.release_0_1.replies import HERE, reply_to, settings_for, summary
from tests.support.receiver import Receiver
from tests.support.service import FakeClock, runtime_for, serving

EXPECTED = json.loads((HERE / "expected.json").read_text(encoding="utf-8"))
ALERTS, KEYS, REPLIES = EXPECTED["alerts"], EXPECTED["keys"], EXPECTED["replies"]


def assert_kept(found, given, where="", tolerance=1e-5):
    if isinstance(given, dict):
        assert isinstance(found, dict), where
        for name, value in given.items():
            assert name in found, f"{where}: {name} is gone"
            assert_kept(found[name], value, f"{where}: {name}", tolerance)
    elif isinstance(given, list):
        assert isinstance(found, list), where
        assert len(found) == len(given), where
        for number, (ours, theirs) in enumerate(zip(found, given, strict=True)):
            assert_kept(ours, theirs, f"{where}[{number}]", tolerance)
    elif isinstance(given, float):
        assert found == pytest.approx(given, rel=tolerance, abs=tolerance), where
    else:
        assert found == given, where


def run(*arguments):
    done = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def bearer(key):
    return {"Authorization": f"Bearer {KEYS[key]}"}


@pytest.fixture(params=["data folder", "backup"])
def data_dir(request, tmp_path):
    if request.param == "backup":
        run("restore", HERE / "backup.zip", "--data-dir", tmp_path / "data")
    else:
        with tarfile.open(HERE / "data.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
    return tmp_path / "data"


@contextmanager
def opened(data_dir):
    """The service at the moment when the data was stored, and its webhook's receiver."""
    with private_redis(data_dir), Receiver() as depot:
        runtime = runtime_for(data_dir, None, FakeClock(EXPECTED["now"]), **settings_for(depot))
        with serving(runtime) as service:
            service.http.headers.update(bearer("admin"))
            yield service, depot


def test_the_api_gives_what_it_gave(data_dir):
    with opened(data_dir) as (service, _):
        for replies in REPLIES.values():
            for path, given in replies.items():
                assert_kept(reply_to(service.http, path), given, path)


def test_keys_keep_their_rights_and_the_old_name_of_a_site_still_leads_to_it(data_dir):
    with opened(data_dir) as (service, _):
        http, now = service.http, service.clock()

        def send(site, key):
            return http.post("/v1/readings/air", json={"site": site, "time": now, "pm25": 7}, headers=bearer(key))

        def acknowledge(key):
            return http.post(f"/v1/alerts/{ALERTS['open']}/acknowledge", headers=bearer(key))

        assert http.get("/v1/alerts", headers=bearer("revoked")).status_code == 401
        assert http.get("/v1/alerts", headers=bearer("read")).status_code == 200
        assert acknowledge("read").status_code == 403
        assert acknowledge("operator").json()["history"][-1]["by"] == "the operator key"
        assert send("harbour-road", "gateway").is_success
        assert send("west-bridge", "gateway").status_code == 403

        before = service.buckets("market-square")[-1]["air_count"]
        send("market-street", "admin").raise_for_status()
        assert service.buckets("market-square")[-1]["air_count"] == before + 1


def test_a_worker_delivers_what_was_queued_and_forecasts_with_the_stored_model(data_dir):
    with opened(data_dir) as (service, depot):
        service.start_worker()
        depot.wait(len(EXPECTED["messages"]))
        heard = {request.id: event for request, event in zip(depot.requests, depot.events(), strict=True)}
        assert heard.keys() == EXPECTED["messages"].keys()
        assert_kept(heard, EXPECTED["messages"], "messages")

        service.clock.now = EXPECTED["later"]
        service.cycle()
        forecast = reply_to(service.http, "/v1/sites/harbour-road/forecast")
        assert_kept(forecast, EXPECTED["later_forecast"], "the next forecast", tolerance=0.01)
        for name in ("open", "acknowledged", "by_hand"):
            assert service.http.get(f"/v1/alerts/{ALERTS[name]}").json()["resolved_at"] is None


def test_a_command_finds_the_readings_that_only_redis_holds(data_dir, tmp_path):
    run("export", "air", "--out", tmp_path / "air.csv", "--data-dir", data_dir)
    assert_kept(summary((tmp_path / "air.csv").read_text(encoding="utf-8")), REPLIES["readings"]["/v1/export/air"])


def test_plans_and_trips_have_become_passes_that_can_be_worked(data_dir):
    with opened(data_dir) as (service, _):
        passes = service.http.get("/v1/passes").json()["passes"]
        alerts = REPLIES["alerts"]["/v1/alerts"]["alerts"]
        planned = {(alert["id"], time) for alert in alerts if alert["plan"] for time in alert["plan"]["passes"]}
        assert {(own["alert"], own["planned_at"]) for own in passes if own["state"] == "planned"} == planned
        [done] = [own for own in passes if own["state"] != "planned"]
        assert (done["alert"], done["state"], done["evidence"]) == (ALERTS["acknowledged"], "done", "person")

        first = next(own for own in passes if own["alert"] == ALERTS["by_hand"])
        assert service.http.post(f"/v1/passes/{first['id']}/complete").json()["state"] == "done"
        assert service.http.get(f"/v1/alerts/{ALERTS['by_hand']}").json()["act_at"] == "2026-03-01T15:45:00Z"
