"""Fills the hours that history has no weather forecast for, from Open-Meteo's archive of earlier runs."""

import asyncio
import logging
import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.forecasting.weather.cells import Cell
from dustcast.forecasting.weather.fetching import ProviderError, fetch, provider_client
from dustcast.forecasting.weather.polling import GAP_SECONDS
from dustcast.forecasting.weather.providers import open_meteo
from dustcast.forecasting.weather.rows import provider_rows
from dustcast.settings.weather import WeatherSettings
from dustcast.store.weather import WeatherArchive
from dustcast_models.data.arrays import Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import from_seconds, seconds
from dustcast_models.modelling.forecaster import Progress

log = logging.getLogger(__name__)

# For one training, which the next goes on from. They keep within the free plan, and within a training's time.
_MOST_REQUESTS, _MOST_SECONDS = 1000, 600
# Rain is read from the hour after, so a request reaches into the next day.
_SPAN_SECONDS = (open_meteo.PAST_DAYS_A_REQUEST - 1) * DAY

Gap = tuple[Cell, Ints]
"""A cell, and the starts of the hours that one request can give it."""


def fill_past(
    archive: WeatherArchive,
    weather: WeatherSettings,
    cells: Sequence[Cell],
    span: tuple[float, float],
    now: float,
    progress: Progress,
) -> None:
    """The archive itself shows what is lacking, so this can be repeated. If the provider fails, it stops and logs."""
    first, end = max(span[0], open_meteo.PAST_BEGINS), min(span[1], now)
    hours = np.arange(first // 3600, end // 3600, dtype=np.int64) * 3600
    gaps = [gap for cell in cells for gap in _gaps(archive, cell, hours)] if len(hours) else []
    newest_first = sorted(gaps, key=lambda gap: -gap[1][0])[:_MOST_REQUESTS]
    try:
        if gaps:
            asyncio.run(_fill(archive, weather, newest_first, now, progress))
    except ProviderError as error:
        log.warning("earlier weather forecasts could not be fetched, so training goes on without the rest: %s", error)


def _gaps(archive: WeatherArchive, cell: Cell, hours: Ints) -> list[Gap]:
    held = archive.read([cell.name], hours[0], hours[-1] + 3600).filter(pc.field("site") == cell.name)
    lacking = np.setdiff1d(hours, seconds(held["time"]) // 3600 * 3600)
    return [(cell, lacking[lacking // _SPAN_SECONDS == span]) for span in np.unique(lacking // _SPAN_SECONDS)]


async def _fill(
    archive: WeatherArchive, weather: WeatherSettings, gaps: Sequence[Gap], now: float, progress: Progress
) -> None:
    tables, deadline = list[pa.Table](), time.monotonic() + _MOST_SECONDS
    try:
        async with provider_client(weather) as client:
            for done, (cell, hours) in enumerate(gaps):
                progress("Fetching earlier weather forecasts", done / len(gaps))
                await asyncio.sleep(GAP_SECONDS if done else 0)
                question = open_meteo.ask_past(weather, cell, int(hours[0]), int(hours[-1]) + 3600)
                answer = await fetch(client, weather, question, open_meteo.read, now)
                dated = [
                    hour | {"issued_at": hour["time"] - open_meteo.PAST_KNOWN_SECONDS}
                    for hour in answer.hours or ()
                    if type(hour["time"]) is int
                ]
                tables.append(provider_rows(dated, cell.name, now).filter(pc.field("time").isin(from_seconds(hours))))
                if time.monotonic() > deadline:
                    break
        progress("Fetching earlier weather forecasts", 1)
    finally:
        if tables:
            archive.add(pa.concat_tables(tables), now)
