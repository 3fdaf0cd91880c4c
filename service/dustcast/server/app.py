"""Puts the HTTP application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from dustcast.operations.runtime import Runtime
from dustcast.readings.hj212.listener import Listener, bind
from dustcast.readings.hj212.session import Reception
from dustcast.server.admin_key import usable_admin_key
from dustcast.web.api import (
    alerts,
    aqi,
    commissioning,
    deliveries,
    devices,
    export,
    forecasts,
    hj212,
    metrics,
    models,
    passes,
    probes,
    readings,
    routes,
    sites,
    skill,
    trucks,
    weather,
)
from dustcast.web.api.ingest_middleware import IngestMiddleware
from dustcast.web.console.routes import router as console
from dustcast.web.errors import handle_errors, problems

# In the order of the API's documentation. Commissioning's DELETE matches any path under /sites, so it follows alerts.
_KEYED = (
    *(readings, devices, hj212, weather, sites, forecasts, aqi),
    *(alerts, passes, routes, trucks, deliveries),
    *(models, skill, commissioning, export, metrics),
)
_KEYED_ERRORS = problems(
    {
        401: "The key is missing, unknown or revoked.",
        403: "The key's role does not allow this.",
        422: "The request is not valid; `detail` says why.",
        503: "Redis, the archive or a worker is unavailable. See Retry-After.",
    }
)


def create_app(runtime: Runtime) -> ASGIApp:
    app = FastAPIOffline(
        title="dustcast",
        summary="Readings in; dust forecasts and dispatch alerts out.",
        version=version("dustcast"),
        license_info={"name": "Apache-2.0", "identifier": "Apache-2.0"},
        lifespan=_lifespan,
        redoc_url=None,
        # The page would send the address of the service to a validator on the internet.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.runtime = runtime
    handle_errors(app)
    for module in _KEYED:
        app.include_router(module.router, responses=_KEYED_ERRORS)
    app.include_router(probes.router)
    app.include_router(console, include_in_schema=False)
    return IngestMiddleware(app, runtime)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    runtime: Runtime = app.state.runtime
    await asyncio.to_thread(runtime.current.reload)
    app.state.intake = runtime.new_intake()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(app.state.intake.close)
        tasks = await stack.enter_async_context(runtime.new_supervisor())
        tasks.repeat("following the settings", partial(_follow_settings, runtime), 1)
        if monitors := runtime.settings.hj212:
            listening = stack.enter_context(bind(monitors, runtime.settings.host))
            reception = Reception(app.state.intake, runtime.monitors, runtime.current, runtime.clock)
            tasks.keep_task("the HJ 212 listener", Listener(monitors, listening, reception).run)
        if runtime.settings.mqtt:
            # The library is an extra.
            from dustcast.readings.mqtt import Subscriber

            limit = runtime.settings.limits.body_bytes
            subscriber = Subscriber(runtime.settings.mqtt, limit, runtime.leases, app.state.intake, tasks.stopping)
            tasks.keep("the MQTT subscriber", subscriber.run)
        yield


def _follow_settings(runtime: Runtime) -> None:
    runtime.current.reload()
    runtime.keys.set_admin(usable_admin_key(runtime))
