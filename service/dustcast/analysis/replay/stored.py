"""A replay of some days of the stored history, as the console asks for it."""

from contextlib import suppress

from dustcast.analysis.replay.baselines import parse_schedule
from dustcast.analysis.replay.log import stored_log
from dustcast.analysis.replay.run import Replay, Request, run_replay
from dustcast.buckets.history_panels import NoReadingsError, panels_from_history
from dustcast.core.words import say
from dustcast.forecasting.surroundings import surround
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.past import Days
from dustcast.store.reports import Order
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

_FITTING_DAYS = 180


def replay_stored(runtime: Runtime, order: Order) -> Replay:
    """The model is fitted on the half year before the days, so the cost does not grow with the archive."""
    days, panels = Days(order.first, order.last, order.timezone), []
    with suppress(NoReadingsError):
        since = days.start - _FITTING_DAYS * DAY
        panels = panels_from_history(runtime.history, runtime.clock(), order.sites or None, since, days.end)
    if not any(
        ((panel.channel("air_count") > 0) & (panel.ends > days.start)).sum(axis=1).max() > 1 for panel in panels
    ):
        raise DustcastError(say("there are no air readings to replay in those days"))
    request = Request(
        start=days.start,
        schedule=parse_schedule(order.schedule) if order.schedule else None,
        stored_log=stored_log(runtime, order.sites, days.start, days.end),
        curves=order.curves,
    )
    return run_replay(runtime.settings, surround(runtime.settings, panels, runtime.weather), request)
