"""Keeps each cell's forecast current. It runs beside the cycles, which only ever read the archive."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import httpx
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.clock import Clock, utc
from dustcast.forecasting.weather.cells import Cell, cells_of
from dustcast.forecasting.weather.fetching import ProviderError, fetch, provider_client
from dustcast.forecasting.weather.providers import PROVIDERS
from dustcast.forecasting.weather.providers.adapter import HOURS_AHEAD
from dustcast.forecasting.weather.rows import provider_rows
from dustcast.settings.load import Settings
from dustcast.settings.weather import WeatherSettings
from dustcast.store.leases import BusyError, Leases
from dustcast.store.stats import Stats
from dustcast.store.weather import CellPoll, Polls, ProviderState, WeatherArchive
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

GAP_SECONDS = 0.25
"""Between two requests. Polling and filling the past together then stay under Open-Meteo's 600 a minute."""

# A turn is short, so that a worker can stop at once.
_TURN_SECONDS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 3600


@dataclass
class Poller:
    archive: WeatherArchive
    polls: Polls
    stats: Stats
    leases: Leases
    settings: Callable[[], Settings]
    clock: Clock
    _mapped: tuple[Settings, list[Cell]] | None = None

    def poll(self) -> None:
        """Fetches some of what is due. Any number of processes may call this at any time."""
        if not (weather := self.settings().weather):
            return
        with suppress(BusyError), self.leases.hold("the weather poll", wait=0):
            state, now, digest = self.polls.provider(), self.clock(), _digest(weather)
            # No pause is sat out that was set for another key or provider, or by a clock that has since gone back.
            if state.settings != digest or state.asked_at > now + _LONGEST_PAUSE_SECONDS:
                self.polls.forget()
                state = ProviderState(digest)
            known, cells = self.polls.cells(), self.cells()
            polls = {cell: known.get(cell.name, CellPoll()) for cell in cells}
            due = sorted((cell for cell in cells if polls[cell].due <= now), key=lambda cell: polls[cell].due)
            if due and state.paused_until <= now:
                asyncio.run(self._take_turn(weather, state, [(cell, polls[cell]) for cell in due]))

    def cells(self) -> list[Cell]:
        settings = self.settings()
        if self._mapped is None or self._mapped[0] is not settings:
            # No site has the empty id, so it stands for the defaults.
            sites = ["", *(site for site, own in settings.sites.items() if not own.retired)]
            self._mapped = settings, cells_of(settings, sites)
        return self._mapped[1]

    async def _take_turn(
        self, weather: WeatherSettings, state: ProviderState, due: Sequence[tuple[Cell, CellPoll]]
    ) -> None:
        began, tables, asked = time.monotonic(), list[pa.Table](), dict[str, CellPoll]()
        async with provider_client(weather) as client:
            for cell, poll in due:
                await asyncio.sleep(GAP_SECONDS if asked else 0)
                asked[cell.name], state.asked_at = poll, self.clock()
                try:
                    tables += await self._ask(client, weather, cell, poll)
                except DustcastError as error:
                    self._back_off(state, poll, error)
                    break
                state.failures, state.error, state.succeeded_at = 0, "", self.clock()
                self.stats.add({("weather_requests", "ok"): 1})
                if time.monotonic() - began > _TURN_SECONDS:
                    break
        try:
            if tables:
                self.archive.add(pa.concat_tables(tables), self.clock())
        except OSError:
            # The requests count against the provider's limits all the same, so they are not repeated at once.
            state.failures, state.error = state.failures + 1, "its forecasts could not be written to the archive"
            asked = {name: CellPoll(poll.due) for name, poll in asked.items()}
            raise
        finally:
            self.polls.save(state, asked)

    async def _ask(
        self, client: httpx.AsyncClient, weather: WeatherSettings, cell: Cell, poll: CellPoll
    ) -> list[pa.Table]:
        """Gives the new forecast, if there is one, and moves `poll` on."""
        adapter, tables = PROVIDERS[weather.provider], []
        question = adapter.ask(weather, cell, self.clock())
        answer = await fetch(client, weather, question, adapter.read, self.clock(), poll.last_modified)
        # It counts as issued when it arrived, which is when a cycle could first have used it.
        now = self.clock()
        if answer.hours is not None:
            rows = provider_rows([hour | {"issued_at": now} for hour in answer.hours], cell.name, now)
            coming = (pc.field("time") > utc(now - 3600)) & (pc.field("time") < utc(now + HOURS_AHEAD * 3600))
            tables.append(rows.filter(coming))
            if not len(tables[0]):
                raise ProviderError("the reply holds no usable forecast of the coming hours")
        affordable = len(self.cells()) * DAY / (weather.daily_requests or adapter.daily_requests)
        poll.due = now + max(60 * weather.poll_minutes, affordable, answer.fresh_seconds)
        poll.last_modified = answer.last_modified
        return tables

    def _back_off(self, state: ProviderState, poll: CellPoll, error: DustcastError) -> None:
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(state.failures, 10), _LONGEST_PAUSE_SECONDS)
        state.failures, state.error = state.failures + 1, str(error)
        # The cell goes to the back of the queue, so that one which the provider refuses holds up no other.
        state.paused_until = poll.due = self.clock() + max(pause, error.pause if type(error) is ProviderError else 0)
        self.stats.add({("weather_requests", "failed"): 1})
        log.warning("no weather forecast could be fetched: %s", error)


def _digest(weather: WeatherSettings) -> str:
    key = weather.api_key.get_secret_value() if weather.api_key else ""
    return hashlib.sha256(f"{weather.model_dump_json()} {key}".encode()).hexdigest()[:16]
