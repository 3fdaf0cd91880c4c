"""Stored readings, buckets, forecasts, alerts and passes as a stream of tables of bounded size."""

import itertools
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.errors import NotFound
from dustcast.core.words import ENGLISH, spoken
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import Alert
from dustcast.planning.messages import situation
from dustcast.readings.files.options import Exportable
from dustcast.store.db import by_shard
from dustcast.store.pass_archive import PassFilter
from dustcast.store.segments import Segment
from dustcast_models.data.readings import SCHEMAS, TIME
from dustcast_models.data.smoothing import BUCKETS
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

PART_ROWS = 500_000
_LEADS_A_FORECAST = 40
_ALERTS_A_PART = 5000

_SITE_NAME = pa.field("site_name", pa.string())
_BUCKETS = BUCKETS.remove(BUCKETS.get_field_index("marks"))
_FORECASTS = pa.schema(
    [("site", pa.string()), ("origin", TIME), ("target", pa.string()), ("lead_minutes", pa.int64()), ("valid_at", TIME)]
    + [(name, pa.float32()) for name in FORECAST_FIELDS]
    + [("model", pa.string())]
)
_ALERTS = pa.schema(
    [(name, pa.string()) for name in ("id", "site", "kind", "state", "reason", "message", "basis", "action", "urgency")]
    + [(name, pa.list_(pa.string())) for name in ("pollutants", "rules", "holds", "faults", "groups")]
    + [(name, TIME) for name in ("opened_at", "starts_at", "act_at", "acknowledged_at", "resolved_at", "peak_time")]
    + [("peak_value", pa.float64()), ("peak_pollutant", pa.string()), ("manual", pa.bool_()), ("assignee", pa.string())]
    + [("trip_count", pa.int64()), ("water_litres", pa.int64()), ("trips", pa.string()), ("history", pa.string())]
)
_PASSES = pa.schema(
    [("site", pa.string()), ("time", TIME), ("truck", pa.string()), ("litres", pa.int64())]
    + [(name, pa.string()) for name in ("state", "evidence", "reason", "purpose", "equipment", "id", "alert")]
    + [(name, TIME) for name in ("planned_at", "due_at", "accepted_at", "done_at")]
    + [(name, pa.float64()) for name in ("drive_km", "onward_km")]
)


class Export(NamedTuple):
    schema: pa.Schema
    tables: Iterator[pa.Table]


def export(
    runtime: Runtime,
    what: Exportable,
    sites: Collection[str] = (),
    start: float | None = None,
    end: float | None = None,
) -> Export:
    """With no `sites`, of every site. The first part is read at once, so that most failures precede any output."""
    if start is not None and end is not None and start > end:
        raise DustcastError("`from` is after `to`")
    known = runtime.history.latest(list(by_shard(sites))) if sites else runtime.history.latest()
    for site in sorted(set(sites) - known.keys() - runtime.settings.sites.keys()):
        # Passes are also made where nothing is measured.
        if what != "passes" or not runtime.passes.page(PassFilter([site]), 1):
            raise NotFound(f"there is no site {site!r}")
    if what == "passes":
        schema, tables = _PASSES, _passes(runtime, set(sites) or None, start, end)
    elif what == "alerts":
        schema, tables = _ALERTS, _alerts(runtime, set(sites) or None, start, end)
    else:
        schema = _BUCKETS if what == "buckets" else _FORECASTS if what == "forecasts" else SCHEMAS[what]
        order = [(name, "ascending") for name in schema.names if name in ("site", "time", "end", "origin", "target")]
        parts = _history(runtime, what, sorted(set(sites) or known), start, end)
        names = schema.names
        tables = (part.select(names).sort_by(order) for part in parts if len(part))
    # Raw readings keep to the columns that an import reads.
    if what not in ("air", "traffic"):
        schema, tables = schema.append(_SITE_NAME), map(partial(with_site_names, runtime.settings.name), tables)
    return Export(schema, itertools.chain(list(itertools.islice(tables, 1)), tables))


def with_site_names(name_of: Callable[[str], str], table: pa.Table) -> pa.Table:
    sites = table["site"].combine_chunks().dictionary_encode()
    names = pa.array(map(name_of, sites.dictionary.to_pylist()), pa.string())
    return table.append_column(_SITE_NAME, names.take(sites.indices))


def _history(
    runtime: Runtime, what: Exportable, sites: list[str], start: float | None, end: float | None
) -> Iterator[pa.Table]:
    history, most = runtime.history, PART_ROWS
    read: Callable[[list[str], float | None, float | None], pa.Table]
    if what in ("air", "traffic"):
        archives, read = [history.raw[what]], partial(history.readings, what)
    elif what == "buckets":
        archives, read, most = [history.smoothed, *history.raw.values()], history.buckets, 4 * PART_ROWS
    else:
        archives, read, most = [runtime.forecasts.archive], partial(_forecasts, runtime), PART_ROWS // _LEADS_A_FORECAST
    for shard, members in by_shard(sites).items():
        cuts = _cuts([segment for archive in archives for segment in archive.segments(shard)], most)
        inside = [cut for cut in cuts if (start is None or start < cut) and (end is None or cut < end)]
        for low, high in itertools.pairwise([start, *inside, end]):
            yield read(members, low, high)


def _cuts(segments: Sequence[Segment], most: int) -> list[float]:
    """Times that divide the segments' rows into parts of about `most`, taking each segment's as evenly spread."""
    if not segments:
        return []
    first, last, rows = np.array([(each.earliest, each.latest + 1, each.rows) for each in segments], dtype=float).T
    edges, places = np.unique(np.concatenate([first, last]), return_inverse=True)
    rates = np.cumsum(np.bincount(places, np.concatenate([rows, -rows]) / np.tile(last - first, 2)))
    before = np.concatenate([[0], np.cumsum(np.maximum(rates[:-1], 0) * np.diff(edges))])
    return [float(cut) for cut in np.unique(np.interp(np.arange(most, rows.sum(), most), before, edges).round())]


def _forecasts(runtime: Runtime, sites: list[str], start: float | None, end: float | None) -> pa.Table:
    table = pa.concat_tables(runtime.forecasts.issued(sites, start, end))
    leads = pc.multiply(table["lead_minutes"].cast(pa.int64()), 60).cast(pa.duration("s"))
    return table.append_column("valid_at", pc.add(table["origin"], leads))


def _alerts(runtime: Runtime, sites: set[str] | None, start: float | None, end: float | None) -> Iterator[pa.Table]:
    alerts = runtime.alerts.between(start, end, sites)
    for first in range(0, len(alerts), _ALERTS_A_PART):
        yield pa.Table.from_pylist([_alert_row(alert) for alert in alerts[first : first + _ALERTS_A_PART]], _ALERTS)


def _passes(runtime: Runtime, sites: set[str] | None, start: float | None, end: float | None) -> Iterator[pa.Table]:
    for table in runtime.passes.tables(sites, start, end):
        yield table.select(_PASSES.names).sort_by([("site", "ascending"), ("time", "ascending")])


def _alert_row(alert: Alert) -> dict[str, object]:
    row = alert.model_dump(exclude={"trips", "history"})
    if spoken() != ENGLISH:
        row["message"] = situation(alert)
    lists = alert.model_dump(mode="json", include={"trips", "history"})
    row |= {f"peak_{name}": value for name, value in (row["peak"] or {}).items()}
    row |= {name: json.dumps(items, ensure_ascii=False) for name, items in lists.items()}
    return row | {"trip_count": len(alert.trips), "water_litres": sum(trip.water_litres for trip in alert.trips)}
