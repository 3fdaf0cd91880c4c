"""Drivers' links. The secret follows `#`, which a browser sends to no server and puts in no Referer."""

from dustcast.operations.routes import fleet_of
from dustcast.operations.runtime import Runtime
from dustcast.settings.webhooks import WebhookSettings

PAGE = "/drive"


def chats_of(runtime: Runtime, truck: str) -> list[WebhookSettings]:
    return [webhook for webhook in runtime.settings.webhooks if webhook.truck == truck]


def console_link(runtime: Runtime, truck: str, seen_at: str, *, make: bool = False) -> str | None:
    """The one that dispatchers hand out. `seen_at` is the service's address, for want of `public_url`."""
    fleet_of(runtime, truck)
    keys, seed = runtime.keys, runtime.admin_key() or ""
    key = keys.link(truck, "", seed)
    if key is None and make:
        key = keys.create_link(truck, "", seed, runtime.clock())
    return key and _address(str(runtime.settings.public_url or seen_at), key)


def chat_link(runtime: Runtime, truck: str, chat: WebhookSettings) -> str:
    keys, seed = runtime.keys, chat.url.get_secret_value()
    key = keys.link(truck, chat.label, seed) or keys.create_link(truck, chat.label, seed, runtime.clock())
    return _address(str(runtime.settings.public_url), key)


def revoke(runtime: Runtime, truck: str) -> None:
    """Ends every link of the truck. Its chat is sent a new one."""
    runtime.keys.revoke(*(access.id for access in runtime.keys.all() if access.link and access.truck == truck))


def _address(service: str, key: str) -> str:
    return f"{service.rstrip('/')}{PAGE}#{key}"
