import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.certificates import make_certificate
from tests.support.servers import Process, RedisServer, free_port, is_listening
from tests.support.service import NOON, eventually, runtime_for, serving

publish = pytest.importorskip("paho.mqtt.publish")
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


class Broker(Process):
    def __init__(self, folder, more=""):
        self.port = free_port()
        self.settings = {"url": f"mqtt://127.0.0.1:{self.port}"}
        super().__init__([MOSQUITTO, "-v", "-c", "mosquitto.conf"], folder)
        config = f"user root\nper_listener_settings true\nlistener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        (folder / "mosquitto.conf").write_text(config)

    def start(self):
        super().start()
        eventually(lambda: is_listening(self.port))
        return self

    def send(self, topic, *payloads, retain=False):
        texts = [each if isinstance(each, bytes) else json.dumps(each) for each in payloads]
        publish.multiple([(topic, text, 1, retain) for text in texts], "127.0.0.1", self.port)

    def logged(self, words):
        return self.log.read_text().count(words)

    def await_subscriptions(self, count):
        eventually(lambda: self.logged("Sending SUBACK to dustcast") >= count)

    @property
    def acknowledged(self):
        return self.logged("Received PUBACK from dustcast")


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as running:
        yield running


def readings(count, first=0):
    return [{"site": "a", "time": NOON - 900 + number, "pm25": 5} for number in range(first, first + count)]


def stored(runtime, site="a"):
    return len(runtime.history.readings("air", [site]))


def test_each_format_is_taken_and_poison_blocks_nothing(make_service, broker):
    topics = {"dustcast/air": "air", "city/{site}/traffic": "traffic", "airgradient/readings/{site}": "airgradient"}
    broker.send("dustcast/air", {"site": "stale", "pm25": 1}, retain=True)
    service = make_service(mqtt=broker.settings | {"topics": topics}, defaults={"fields": {"site": "id"}})
    broker.await_subscriptions(1)
    broker.send("dustcast/air", b"\xff{", b"", [], {"site": "a", "pm25": -999}, *readings(60), readings(5, 60))
    broker.send("city/bridge/traffic", {"lane": 1, "volume": 3, "id": "another"}, 7)
    broker.send("airgradient/readings/aabb", {"pm02": 8})
    eventually(lambda: broker.acknowledged == 69)
    assert stored(service.runtime) == 65
    assert service.runtime.roster.all().keys() == {"a", "bridge", "aabb"}
    eventually(lambda: "MQTT topic" in service.http.get("/v1/rejections").text)
    assert "dustcast_mqtt_connected 1" in service.http.get("/metrics").text


def test_nothing_is_acknowledged_until_it_is_durable(tmp_path, broker, caplog):
    with RedisServer(tmp_path / "redis") as redis:
        runtime = runtime_for(tmp_path / "data", redis.url, mqtt=broker.settings)
        with serving(runtime):
            broker.await_subscriptions(1)
            redis.client.config_set("maxmemory", 1)
            broker.send("dustcast/air", *readings(30))
            eventually(lambda: "could not be stored" in caplog.text)
        assert (broker.acknowledged, stored(runtime)) == (0, 0)
        broker.send("dustcast/air", *readings(10, 30))
        redis.client.config_set("maxmemory", 0)
        with serving(runtime):
            eventually(lambda: broker.acknowledged == 40)
            assert stored(runtime) == 40
            redis.kill()
            broker.send("dustcast/air", *readings(5, 40))
            redis.start()
            eventually(lambda: broker.acknowledged == 45)
            assert stored(runtime) == 45


def test_a_message_without_a_time_that_is_delivered_again_counts_once(make_runtime, broker, monkeypatch):
    runtime = make_runtime(mqtt=broker.settings, limits={"body_bytes": 1000})
    with monkeypatch.context() as patch:
        patch.setattr("paho.mqtt.client.Client.ack", lambda *_: None)
        with serving(runtime):
            broker.await_subscriptions(1)
            broker.send("dustcast/air", *[{"site": "a", "pm25": 1}] * 3)
            eventually(lambda: stored(runtime) == 3)
    runtime.clock.now += 5
    with serving(runtime) as service:
        broker.send("dustcast/air", readings(100))
        eventually(lambda: broker.acknowledged == 4 and "body_bytes" in service.http.get("/v1/rejections").text)
        assert stored(runtime) == 3


def test_processes_take_turns_and_come_back_after_the_broker_does(make_runtime, broker):
    runtime, timeless = make_runtime(mqtt=broker.settings), [{"site": "a", "pm25": 1}] * 10
    with ExitStack() as first:
        first.enter_context(serving(make_runtime(mqtt=broker.settings)))
        broker.await_subscriptions(1)
        runtime.clock.now += 5
        with serving(runtime):
            broker.send("dustcast/air", *timeless)
            eventually(lambda: broker.acknowledged == 10)
            first.close()
            broker.send("dustcast/air", *timeless)
            eventually(lambda: broker.acknowledged == 20)
            broker.kill()
            broker.start().await_subscriptions(3)
            broker.send("dustcast/air", *timeless)
            eventually(lambda: broker.acknowledged == 30)
            assert (stored(runtime), broker.logged("Sending SUBACK to dustcast")) == (30, 3)


def test_a_broker_with_tls_and_a_login(make_service, tmp_path, caplog):
    certificate, key, _ = make_certificate(tmp_path)
    port, logins = free_port(), tmp_path / "logins"
    subprocess.run(["mosquitto_passwd", "-c", "-b", logins, "city", "right-secret"], check=True)
    guarded = f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\npassword_file {logins}\n"
    settings = {"url": f"mqtts://127.0.0.1:{port}", "ca_file": certificate, "username": "city"}
    with Broker(tmp_path / "broker", guarded) as broker:
        make_service(mqtt=settings | {"password": "wrong-secret"})
        eventually(lambda: "refused the connection: Not authorized" in caplog.text)
        service = make_service(mqtt=settings | {"password": "right-secret"})
        broker.await_subscriptions(1)
        broker.send("dustcast/air", *readings(1))
        eventually(lambda: stored(service.runtime))
    assert "-secret" not in caplog.text
