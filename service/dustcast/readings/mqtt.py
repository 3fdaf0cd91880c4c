"""Takes readings from an MQTT broker, and acknowledges each message once it is durable or can never be."""

import asyncio
import logging
import queue
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client import Gauge

from dustcast.core.errors import RequestError, TooLarge, Unavailable
from dustcast.core.identity import BadValue
from dustcast.readings.admission import Sender
from dustcast.readings.bodies import body_of
from dustcast.readings.devices.submit import submit_payload
from dustcast.readings.intake import Attempt, Intake
from dustcast.readings.parsing import parse_json
from dustcast.settings.devices import MqttSettings
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.leases import BusyError, Leases
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

CONNECTED = Gauge("dustcast_mqtt_connected", "1 in the process that is subscribed to the MQTT broker.")

# Stands in for a payload that is past the limit, which is not kept while it waits its turn.
_TOO_LARGE = b"\0too large"
_BROKER = Sender("mqtt")
_RETRY_SECONDS = 1
_MOST_WAITING = 10_000
_AT_ONCE = 500
# Of `limits.body_bytes`.
_MOST_WAITING_BODIES = 16


@dataclass
class _Delivery:
    message: MQTTMessage
    done: bool = False
    tried: bool = False


class Subscriber:
    """Every API process runs one. A lease lets one at a time hold the broker's session, which outlives them all."""

    def __init__(
        self, settings: MqttSettings, body_bytes: int, leases: Leases, intake: Intake, stopping: threading.Event
    ) -> None:
        self._settings, self._body_bytes, self._leases, self._intake = settings, body_bytes, leases, intake
        self._filters = {topic: topic.replace("{site}", "+") for topic in settings.topics}
        self._loop = asyncio.get_running_loop()
        self._stopping = stopping

    def run(self) -> None:
        """Returns when it is stopped, and raises when the connection fails or ends."""
        while not self._stopping.is_set():
            with suppress(BusyError), self._leases.hold(f"the MQTT session {self._settings.client_id}", wait=0):
                self._hold_session()
                if not self._stopping.is_set():
                    raise Unavailable(f"the connection to {self._settings.url} ended")
            self._stopping.wait(_RETRY_SECONDS)

    def _hold_session(self) -> None:
        """Returns when the connection ends. The broker sends again whatever was not acknowledged."""
        arrived: queue.Queue[MQTTMessage] = queue.Queue(_MOST_WAITING)
        ended = threading.Event()
        # Each is written by one thread alone.
        self._bytes_in = self._bytes_out = 0
        client = self._connect(arrived, ended)
        client.loop_start()
        waiting: deque[_Delivery] = deque()
        try:
            while not self._stopping.is_set() and not (ended.is_set() and arrived.empty() and not waiting):
                try:
                    while len(waiting) < _AT_ONCE:
                        waiting.append(_Delivery(arrived.get(block=not waiting, timeout=0.2)))
                except queue.Empty:
                    if not waiting:
                        continue
                asyncio.run_coroutine_threadsafe(self._store_all(waiting), self._loop).result()
                # The protocol wants acknowledgements in order of arrival.
                while waiting and waiting[0].done:
                    message = waiting.popleft().message
                    client.ack(message.mid, message.qos)
                    self._bytes_out += len(message.payload)
                if waiting:
                    self._stopping.wait(_RETRY_SECONDS)
        finally:
            client.disconnect()
            client.loop_stop()
            CONNECTED.set(0)

    def _connect(self, arrived: queue.Queue[MQTTMessage], ended: threading.Event) -> Client:
        settings = self._settings
        client = Client(
            CallbackAPIVersion.VERSION2,
            settings.client_id,
            clean_session=False,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
        if settings.secure:
            client.tls_set(str(settings.ca_file) if settings.ca_file else None)

        def on_connect(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            if reason.is_failure:
                log.error("the MQTT broker refused the connection: %s", reason)
                ended.set()
            else:
                # The library would confirm a QoS 2 message before handing it over.
                client.subscribe([(pattern, 1) for pattern in self._filters.values()])

        def on_subscribe(_client: Client, _data: Any, _mid: int, reasons: Any, _properties: Any) -> None:
            refused = [topic for topic, reason in zip(self._filters, reasons, strict=False) if reason.is_failure]
            if refused:
                log.error("the MQTT broker refused a subscription to %s", ", ".join(refused))
            log.info("subscribed to %s", settings.url)
            CONNECTED.set(not refused)

        def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
            if len(message.payload) > self._body_bytes:
                message.payload = _TOO_LARGE
            try:
                if self._bytes_in - self._bytes_out > _MOST_WAITING_BODIES * self._body_bytes:
                    raise queue.Full
                arrived.put_nowait(message)
                self._bytes_in += len(message.payload)
            except queue.Full:
                log.error("MQTT messages come faster than they can be stored; those with QoS 0 are being lost")
                if message.qos:
                    client.disconnect()

        def on_disconnect(*_: Any) -> None:
            CONNECTED.set(0)
            ended.set()

        client.on_connect, client.on_subscribe = on_connect, on_subscribe
        client.on_message, client.on_disconnect = on_message, on_disconnect
        client.connect(*settings.address, keepalive=30)
        return client

    async def _store_all(self, waiting: deque[_Delivery]) -> None:
        await asyncio.gather(*(self._attempt(delivery) for delivery in waiting if not delivery.done))

    async def _attempt(self, delivery: _Delivery) -> None:
        try:
            await self._store(delivery.message, delivery.tried)
        except (Unavailable, OSError, *REDIS_ERRORS) as error:
            log.error("an MQTT message could not be stored, and will be tried again: %s", error)
            delivery.tried = True
            return
        except Exception as error:
            if not isinstance(error, DustcastError):
                log.exception("an MQTT message could not be read")
            # Intake has already noted the readings that it refused.
            if not (isinstance(error, RequestError) and "rejected" in error.details):
                reason = f"MQTT topic {delivery.message.topic[:80]!r}: {error}"
                self._intake.refuse("air", None, BadValue("not_a_reading", reason))
        delivery.done = True

    async def _store(self, message: MQTTMessage, tried: bool) -> None:
        matching = (topic for topic, pattern in self._filters.items() if topic_matches_sub(pattern, message.topic))
        # A retained message comes again with every subscription, and with no time of its own would count as new.
        if message.retain or (topic := next(matching, None)) is None:
            return
        form, limit = self._settings.topics[topic], self._body_bytes
        site = dict(zip(topic.split("/"), message.topic.split("/"), strict=False)).get("{site}")
        if (body := bytes(message.payload)) == _TOO_LARGE:
            raise TooLarge(f"a message can be at most {limit:,} bytes (limits.body_bytes)")
        # The broker marks what it sends again, and numbers it as before.
        token = b"%d %b %b" % (message.mid, message.topic.encode(), body)
        attempt = Attempt(token, first=not (tried or message.dup)) if message.qos else None
        if form not in ("air", "traffic"):
            await submit_payload(self._intake, form, parse_json(body), _BROKER, site=site, attempt=attempt)
        else:
            sent = body_of(body, {"content-type": "application/json"}, limit)
            readings = sent if site is None else self._intake.for_site(site, sent.values())
            await self._intake.submit(form, readings, _BROKER, attempt)
