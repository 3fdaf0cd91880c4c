"""A site's measured buckets, as plain values that are quick to encode."""

from typing import Any

import numpy as np

from dustcast.buckets.panels import panel_of_site, site_buckets
from dustcast.core.clock import iso
from dustcast.core.errors import Invalid
from dustcast.core.render.json_values import json_numbers, json_times
from dustcast.core.times import MAX_AHEAD_SECONDS
from dustcast.operations.runtime import Runtime
from dustcast_models import health
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import seconds

MAX_BUCKETS = 40_000


def series_of(runtime: Runtime, site: str, start: float | None, end: float | None) -> dict[str, object]:
    if start is not None and end is not None and start > end:
        raise Invalid("`from` is after `to`")
    grid, horizon = runtime.settings.site(site).grid, runtime.clock() + MAX_AHEAD_SECONDS
    stop = int(grid.index(np.ceil(horizon if end is None else min(end, horizon)) - 1)) + 1
    first = stop - 97 if start is None else int(grid.index(start))
    # Flags look back a day.
    context = DAY // grid.step_seconds
    buckets = site_buckets(runtime.history, site, range(max(first - context, 0), max(stop, first, 0)))
    # Only one page is laid out, however far apart the buckets are.
    held = np.unique(grid.index(seconds(buckets["end"]) - 1))
    span, more = range(0), False
    if len(wanted := held[held >= first]):
        span = range(held[held >= wanted[0] - context][0], min(wanted[-1] + 1, wanted[0] + MAX_BUCKETS))
        more = wanted[-1] >= span.stop
    panel = panel_of_site(runtime.settings, buckets, site, span)
    filled = np.flatnonzero((panel.channel("air_count")[0] > 0) | (panel.channel("traffic_count")[0] > 0))
    filled = filled[filled >= first - panel.first]
    low, high = (int(filled[0]), int(filled[-1]) + 1) if len(filled) else (0, 0)
    shown = slice(low, panel.length if more else high)
    return {
        "site": site,
        "site_name": runtime.settings.name(site),
        "step_minutes": grid.step_minutes,
        "buckets": _buckets(panel, shown) if high else [],
        "next": iso(int(panel.ends[shown.stop - 1])) if more else None,
    }


def _buckets(panel: Panel, shown: slice) -> list[dict[str, object]]:
    ends = json_times(panel.ends[shown])
    flags: list[list[str]] = [[] for _ in ends]
    for name, raised in health.flags(panel).items():
        for position in np.flatnonzero(raised[0, shown]):
            flags[position].append(name)
    columns: dict[str, list[Any]] = {"end": ends}
    for tally in ("air_count", "traffic_count"):
        columns[tally] = np.nan_to_num(panel.channel(tally)[0, shown]).astype(int).tolist()
    columns["flags"] = flags
    columns |= {name: json_numbers(panel.channel(name)[0, shown]) for name in CHANNELS}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
