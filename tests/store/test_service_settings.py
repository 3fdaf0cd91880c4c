"""A command works with the service's settings, with or without --config and from any folder."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import load_settings
from dustcast.store.service_settings import FILE, SettingsNoter, command_settings
from dustcast_models.errors import DustcastError
from dustcast_models.simulation import District
from tests.support.service import NOON

CONFIG = """
data_dir = "data"
admin_key = "hush-hush-hush"
[[webhooks]]
kind = "slack"
url = "https://example.org/hush"
[sites.a]
hj212 = {mn = "010000A8900016F000169DC0", password = "hush42"}
calibration = [{channel = "pm25", scale = 0.5, from = 2020-01-01}]
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    for folder in ("etc", "elsewhere"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "etc/dustcast.toml").write_text(CONFIG)
    return tmp_path / "etc/dustcast.toml"


def served(config, **variables):
    """A service that was started with variables which the test's commands lack."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        runtime = Runtime(load_settings(config), config=config)
        runtime.make_data_dir()
        SettingsNoter(runtime.current)()
    return runtime


def test_an_export_has_the_services_step_and_calibration_however_it_is_asked_for(config):
    runtime = served(config, DUSTCAST_DEFAULTS__CALIBRATION='[{"channel": "pm25", "offset": 1000}]')
    air = District(size=2, lanes=0).readings(NOON - 3 * 3600, NOON)["air"]
    names = ["a" if site == air["site"][0].as_py() else "b" for site in air["site"].to_pylist()]
    runtime.import_readings([("air", air.set_column(0, "site", [names]))])
    config.write_text(CONFIG + "step_minutes = 60")
    runtime.current.reload()
    raw = air.to_pandas().assign(site=names).groupby("site").pm25.mean()

    def check(*options):
        CliRunner().invoke(build_app(), ["export", "buckets", "--out", "out.csv", *options], catch_exceptions=False)
        found = pd.read_csv("out.csv").groupby("site").pm25
        assert found.count().to_dict() == {"a": 3, "b": 12}
        assert found.mean().tolist() == pytest.approx([raw.a / 2, raw.b + 1000], rel=0.01)

    check("--config", "../etc/dustcast.toml")
    check("--data-dir", "../etc/data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DUSTCAST_DEFAULTS__CALIBRATION", '[{"channel": "pm25", "offset": 1000}]')
        SettingsNoter(runtime.current)()
    for spoil in (lambda: config.write_text("[sites"), config.unlink):
        spoil()
        check("--data-dir", "../etc/data")


def test_the_note_holds_no_secret_and_a_command_that_needs_one_is_refused(config):
    data = served(config, DUSTCAST_REDIS_URL="redis://:hush@127.0.0.1:9").settings.data_dir
    assert "hush" not in (data / FILE).read_text()
    command = Runtime.for_command(None, data)
    assert (len(command.settings.webhooks), command.keys.all()) == (1, [])
    with pytest.raises(DustcastError, match="the same DUSTCAST_REDIS_URL"):
        command.history.readings("air", ["a"])
    served(config, DUSTCAST_STORAGE_URL=str(data / "shared"))
    with pytest.raises(DustcastError, match="the same DUSTCAST_STORAGE_URL"):
        Runtime.for_command(config, None)


def test_another_file_is_taken_as_it_is(config):
    data = served(config, DUSTCAST_BANNER="Live").settings.data_dir
    (other := config.with_name("other.toml")).write_text("")
    assert [command_settings(each, data)[0].banner for each in (None, config, other)] == ["Live", "Live", None]


def test_every_path_in_the_file_is_taken_from_its_folder(config):
    config.write_text(
        "storage_url = 'shared'\ntls = {certificate = 'a', key = '/b'}\n"
        "mqtt = {url = 'mqtts://127.0.0.1', ca_file = 'c'}\nweather = {provider = 'open-meteo', private_key = 'd'}"
    )
    settings, folder = load_settings(config), config.parent
    assert settings.storage_url.get_secret_value() == str(folder / "shared")
    assert (settings.tls.certificate, str(settings.tls.key)) == (folder / "a", "/b")
    assert (settings.mqtt.ca_file, settings.weather.private_key) == (folder / "c", folder / "d")


def test_data_that_is_in_the_working_folder_is_not_left_behind(config, tmp_path):
    (tmp_path / "elsewhere/data/archive").mkdir(parents=True)
    with pytest.raises(DustcastError, match=f'write data_dir = "{tmp_path}/elsewhere/data"'):
        load_settings(config)
