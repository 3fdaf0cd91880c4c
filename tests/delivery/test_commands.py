from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.store.private_redis import private_redis
from tests.delivery.post_office import PostOffice, event
from tests.support.receiver import Reply


@pytest.fixture(scope="module")
def webhooks():
    app = build_app()
    return lambda *arguments: CliRunner().invoke(app, ["webhooks", *map(str, arguments)])


def test_a_sample_is_signed_with_a_new_secret_and_a_refusal_is_reported(webhooks, tmp_path):
    with PostOffice(tmp_path / "never used") as office:
        good, bad = office.receiver(), office.receiver(default=Reply(401))
        good.secret = webhooks("secret").output.strip()
        config = office.config_file(tmp_path, good.webhook(name="good"), bad.webhook(name="bad"))
        result = webhooks("sample", "--config", config)
        assert (result.exit_code, result.output) == (1, "good: delivered\nbad: HTTP 401\n")
        assert good.events()[0]["data"]["site"] == "sample"
        assert webhooks("sample", "--config", config, "--webhook", "good").exit_code == 0
        assert "there are good, bad" in str(webhooks("sample", "--config", config, "--webhook", "x").exception)
        assert "no data folder" in str(webhooks("failed", "--config", config).exception)


def test_a_sample_follows_the_configured_zone_and_threshold(webhooks, tmp_path):
    with PostOffice(tmp_path) as office:
        receiver = office.receiver()
        config = office.config_file(tmp_path, receiver.webhook())
        config.write_text(config.read_text() + "\n[defaults]\ntimezone = 'Asia/Shanghai'\nfixed_threshold.pm25 = 75")
        assert webhooks("sample", "--config", config).exit_code == 0
        alert = receiver.events()[0]["data"]
    local = datetime.fromisoformat(alert["act_at"]).astimezone(ZoneInfo("Asia/Shanghai"))
    assert alert["peak"]["value"] > alert["peak"]["threshold"] == 75
    assert f"{local:%H:%M}" in alert["message"]


def test_failures_are_listed_and_resent_while_the_service_is_stopped(webhooks, tmp_path):
    with PostOffice(tmp_path) as office:
        receiver = office.receiver(Reply(410))
        config = office.config_file(tmp_path, receiver.webhook(name="depot"))
        with private_redis(tmp_path):
            stop = office.start()
            office.announce(event("a"))
            office.drain()
            assert "410" in webhooks("list", "--config", config).output
            stop()
        listed = webhooks("failed", "--config", config).output
        assert listed.startswith(f"{event('a').id}  depot")
        assert "HTTP 410" in listed
        assert "Queued 1" in webhooks("resend", event("a").id, "--config", config).output
        with private_redis(tmp_path):
            stop = office.start()
            assert receiver.wait(2)[1].id == event("a").id
            stop()
