import os
import signal
import sys
import time

import pytest
from pydantic import SecretStr

from dustcast.operations.runtime import Runtime
from dustcast.settings.load import load_settings
from dustcast_models.errors import DustcastError
from tests.support.deployment import Served, descendants, webhook_table
from tests.support.receiver import Receiver
from tests.support.service import ADMIN_KEY, eventually, serving


@pytest.fixture
def check(tmp_path, command):
    def run(text, *options, **variables):
        (tmp_path / "c.toml").write_text(text)
        return command("config", "check", tmp_path / "c.toml", *options, **variables)

    return run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[defaults]\nahead_minutes = 60", "defaults.ahead_minutes: this setting has been removed, so delete it"),
        ("[sites.a]\ntrafic_from = ['b']", "sites.a.trafic_from: unknown key; did you mean traffic_from?"),
        ("[defaults]\nunits = {o3 = 'psi'}\n[sites.a]", "defaults.units: 'psi' is not a unit of o3"),
        ("[sites.a]\nfields = {PM2_5 = 'pm25'}", 'the other way round, pm25 = "PM2_5"'),
        ("[sites.a]\nfields = {site = 'id'}", "can only be in [defaults]"),
        ("[sites.a]\ncumulative = ['speed']", "'speed' is not a count"),
        ("[sites.a]\ncalibration = [{channel = 'volume', offset = 1}]", "no `offset`"),
        ("[sites.a]\nexclusions = [{from = 2026-02-01, to = 2026-01-01}]", "`from` must be before its `to`"),
        ("[sites.a]\ncalibration = [{channel = 'o3', from = 202603}]", "write a whole date"),
        ("[sites.a]\naliases = ['x']\n[sites.b]\naliases = ['x']", "'x' is also one of 'b'"),
        ("[sites.a]\ntraffic_from = ['']", "cannot be blank"),
        ("[sites.a]\nretired = true", "dustcast sites retire"),
        ("[defaults]\ntrust_serial = true", "this is for one site"),
        ("[mqtt]\nurl = 'mqtt://me:hunter2@127.0.0.1'", "not in the url"),
        ("[mqtt]\nurl = 'mqtt://127.0.0.1'\ntopics = {'a/#/b' = 'air'}", "# the last"),
        ("[tls]\ncertificate = 'no.pem'\nkey = 'no.key'", "/no.pem and "),
        ("admin_key = 'hunter2'", "admin_key: it must have at least 12 characters"),
        ("[sites.a\n", "line 1"),
    ],
)
def test_a_mistake_is_named_once(check, text, words):
    with pytest.raises(DustcastError) as raised:
        check(text)
    assert words in str(raised.value)
    assert len(str(raised.value).splitlines()) <= 2
    assert "hunter2" not in str(raised.value)


def test_a_sound_file_passes_in_silence(check):
    text = "[defaults]\ntimezone = 'UTC'\n[sites.a]\ntraffic_from = ['radar']\n"
    result = check(text + "calibration = [{channel = 'pm25', scale = 0.5, from = 2026-03-01}]", "--strict")
    assert (result.exit_code, result.stderr) == (0, "")


def test_doubtful_ids_and_variables_are_warned_of(service, check):
    service.post([{"site": "moon-bay", "pm25": 1}, {"site": "park", "pm25": 1}])
    service.post({"site": "west-bridge", "volume": 1}, "traffic")
    text = "[sites.moon_bay]\n[sites.park]\ntraffic_from = ['west-brige', 'park']\nno_spray_hours = ['07:00-10:00']"
    result = check(text, "--strict", DUSTCAST_ADMIN_KYE="hunter2", DUSTCAST_LIMITS_SITES="5")
    assert result.exit_code == 1
    for words in ("mean moon-bay?", "mean west-bridge?", "'park' has sent no traffic", "no_spray_hours is read in UTC"):
        assert words in result.stderr
    assert "mean DUSTCAST_ADMIN_KEY?" in result.stderr
    assert "mean DUSTCAST_LIMITS__SITES?" in result.stderr
    assert "hunter2" not in result.output


def test_a_new_admin_key_replaces_the_old_one_without_a_restart(tmp_path, redis_url):
    config = tmp_path / "c.toml"
    config.write_text(f"admin_key = '{ADMIN_KEY}'")
    runtime = Runtime(load_settings(config, data_dir=tmp_path, redis_url=SecretStr(redis_url)), config=config)
    with serving(runtime) as service:

        def works(key):
            return service.http.get("/v1/sites", headers={"Authorization": f"Bearer {key}"}).is_success

        assert works(ADMIN_KEY)
        config.write_text("admin_key = 'another long key'")
        eventually(lambda: works("another long key"))
        assert not works(ADMIN_KEY)
        config.write_text("port = 1")
        eventually(lambda: not works("another long key"))
        assert works(runtime.admin_key_file.read_text().strip())
        # A worker that starts again must not take up what the API cannot.
        assert runtime.current.table == {}


def test_a_running_service_takes_up_good_edits_and_outlives_bad_ones(tmp_path):
    base = "[model]\nauto_train = false\n"
    with Receiver() as receiver, Served(tmp_path, base) as served:
        served.ready().post([{"site": "a", "time": time.time() - 300 * n, "pm25": 10 + n % 3} for n in range(36)])
        served.cycle()

        def level():
            return round(served.buckets("a")[4]["pm25"])

        def settings_ok():
            return "dustcast_settings_ok 1" in served.http.get("/metrics").text

        good = f"{base}{webhook_table(receiver)}[sites.a]\ncalibration = [{{channel = 'pm25', scale = 8}}]\n"
        served.config.write_text(good)
        eventually(lambda: level() == 88)
        served.cycle()
        receiver.wait(1)
        assert receiver.events()[0]["data"]["action"] == "dispatch"
        for bad in (good + "[sites", good + "timezone = 'Mars'", ""):
            served.config.write_text(bad)
            eventually(lambda: not settings_ok())
            served.cycle()
            assert level() == 88
            served.config.write_text(good)
            eventually(settings_ok)
        served.config.write_text(good + "[sites")
        # The worker comes back with the webhook, which it did not start with and which the file no longer gives.
        [worker] = [pid for pid, line in descendants(served.popen.pid).items() if line.startswith(sys.executable)]
        os.kill(worker, signal.SIGKILL)
        eventually(lambda: "the worker" in served.http.get("/readyz").json()["failing"])
        served.http.put("/v1/sites/a/maintenance", json={"on": True}).raise_for_status()
        eventually(lambda: receiver.events()[-1]["data"]["holds"] == ["maintenance"])
        assert receiver.secret not in served.log.read_text()
