"""Delivery on a real Redis, with made-up events."""

import json
from contextlib import ExitStack

from dustcast.delivery import records
from dustcast.delivery.loop import deliver_forever
from dustcast.delivery.sample import sample_event
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.store.db import shard_of
from dustcast.store.outbox import encode_event, events_key
from tests.support.receiver import Receiver
from tests.support.service import eventually

HOLD = {"action": "hold", "holds": ("frost",), "plan": None, "act_at": None}
ENDED = {"state": "resolved", "reason": "cleared", "plan": None, "act_at": None}
FAULT = {"kind": "maintenance", "action": None, "plan": None, "peak": None, "faults": ("stuck",)}
_SAMPLE = sample_event(1_800_000_000, SiteSettings(work_minutes=20))


def event(site, revision=1, level=64, **changes):
    changes = {"peak": _SAMPLE.data.peak.model_copy(update={"value": level})} | changes
    alert_id = f"a{site.encode().hex()[-60:]}"
    alert = _SAMPLE.data.model_copy(update={"id": alert_id, "site": site, "revision": revision} | changes)
    change = "resolved" if alert.state == "resolved" else "opened" if revision == 1 else "updated"
    return _SAMPLE.model_copy(update={"type": f"alert.{change}", "data": alert})


class PostOffice(ExitStack):
    def __init__(self, folder, redis_url=None):
        super().__init__()
        self.folder = folder
        self.runtime = Runtime(Settings(data_dir=folder, redis_url=redis_url))
        self.outbox = self.runtime.outbox

    def receiver(self, *replies, **options):
        return self.enter_context(Receiver(*replies, **options))

    def configure(self, *webhooks):
        self.runtime.settings = Settings(data_dir=self.folder, webhooks=webhooks)

    def config_file(self, folder, *webhooks):
        self.configure(*webhooks)
        tables = [[f"{key} = {json.dumps(value)}" for key, value in webhook.items()] for webhook in webhooks]
        lines = [f"data_dir = {json.dumps(str(self.folder))}", *("\n".join(["[[webhooks]]", *t]) for t in tables)]
        (folder / "dustcast.toml").write_text("\n".join(lines))
        return folder / "dustcast.toml"

    def start(self, *webhooks):
        """Starts one more worker, and returns the function that stops it."""
        if webhooks:
            self.configure(*webhooks)
        tasks = self.enter_context(self.runtime.new_supervisor())
        tasks.keep("delivery", lambda: deliver_forever(self.outbox, self.runtime.current, tasks))
        return tasks.stop

    def announce(self, *events):
        pipeline = self.runtime.db.client.pipeline(transaction=False)
        for each in events:
            pipeline.xadd(events_key(shard_of(each.data.site)), {"event": encode_event(each)})
        pipeline.execute()

    def keys(self, pattern="*"):
        return list(self.runtime.db.client.scan_iter(pattern))

    def status(self):
        return self.outbox.status([webhook.label for webhook in self.runtime.settings.webhooks])

    def drain(self):
        def empty():
            status = self.status()
            return not status.unrouted and not any(queue.depth for queue in status.queues.values())

        eventually(empty)

    def failures(self):
        return records.failures(self.outbox, self.runtime.settings.webhooks, None, 100_000)

    def resend(self, *ids, name=None, to=None):
        return records.resend(self.outbox, self.runtime.settings.webhooks, ids, name, to)
