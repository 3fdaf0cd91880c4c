"""Keeps the demo away from everything real: its own folder, Redis, configuration and webhook receiver."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from standardwebhooks import Webhook, WebhookVerificationError

from dustcast.demo.scenario import Scenario
from dustcast.operations.runtime import Runtime
from dustcast.server.serve import listening
from dustcast.settings.load import Settings, load_settings
from dustcast.settings.webhooks import new_secret
from dustcast_models.errors import DustcastError

_KEPT_SETTINGS = ("host", "port", "admin_key")


@contextmanager
def sandbox(scenario: Scenario, user: Settings, webhook: dict[str, str], parent: Path | None) -> Iterator[Runtime]:
    """The folder is new, and is removed afterwards. The process's DUSTCAST_* variables are removed for good."""
    # The worker would read them for itself.
    for name in [name for name in os.environ if name.upper().startswith("DUSTCAST_")]:
        del os.environ[name]
    os.environ["no_proxy"] = "*"
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix="dustcast-demo-", dir=parent)
    except OSError as error:
        raise DustcastError(f"cannot make the demo's folder: {error}") from None
    with temporary as folder:
        model = scenario.config.get("model", {}) | {"auto_train": False}
        own = {"banner": scenario.banner, "webhooks": [webhook], "device": user.device, "model": model}
        config = Path(folder, "demo.toml")
        config.write_text(toml_text(scenario.config | own), encoding="utf-8")
        kept = {name: getattr(user, name) for name in _KEPT_SETTINGS}
        yield Runtime(load_settings(config, data_dir=Path(folder, "data"), **kept), config=config)


@contextmanager
def receiving(on_event: Callable[[dict[str, Any]], None]) -> Iterator[dict[str, str]]:
    """A receiver such as a city would run, which takes only what is rightly signed. Gives its `[[webhooks]]` table."""
    secret = new_secret()
    app = FastAPI(openapi_url=None)

    @app.post("/alerts")
    async def receive(request: Request) -> Response:
        try:
            on_event(Webhook(secret).verify(await request.body(), dict(request.headers)))
        except WebhookVerificationError:
            return Response(status_code=401)
        return Response(status_code=204)

    with listening(app, "127.0.0.1", 0) as address:
        yield {"name": "demo-receiver", "url": f"{address}/alerts", "secret": secret}


def toml_text(config: dict[str, Any]) -> str:
    return "\n".join(_pairs(config))


def _pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items() if value is not None]


def _toml(value: object) -> str:
    """Apart from inline tables, TOML writes these values as JSON does."""
    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
