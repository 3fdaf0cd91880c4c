"""Each site's latest forecast in Redis, and every issued one in the archive."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.store.archive import Archive, latest_rows, sequence_at
from dustcast.store.blobs import Blobs
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import SHARDS, Database, by_shard, shard_key, shard_of
from dustcast.store.leases import require_leases
from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import TIME, from_seconds
from dustcast_models.modelling.forecaster import FORECAST_FIELDS
from dustcast_models.serving.issuing import Issued

# Readings wait while Redis writes.
_SITES_A_WRITE = 1000
# A row is one site, origin and target; each field lists its values for leads of one step, two steps and so on.
_ARCHIVED = pa.schema(
    [("site", pa.string()), ("origin", TIME), ("target", pa.string()), ("model", pa.string())]
    + [("step_minutes", pa.int32())]
    + [(name, pa.list_(pa.float32())) for name in FORECAST_FIELDS]
)


class StoredForecast(msgspec.Struct, array_like=True):
    origin: int
    issued_at: float
    model: str
    step_minutes: int
    targets: tuple[str, ...]
    packed: bytes

    def __post_init__(self) -> None:
        if not self.targets or len(self.packed) % (4 * len(self.targets) * len(FORECAST_FIELDS)):
            raise ValueError("the values do not fit the targets")

    @property
    def values(self) -> Floats:
        """[targets, FORECAST_FIELDS, leads]; NaN for a target that the site does not measure."""
        return np.frombuffer(self.packed, np.float32).reshape(len(self.targets), len(FORECAST_FIELDS), -1)

    @property
    def leads(self) -> range:
        return range(self.step_minutes, self.step_minutes * self.values.shape[2] + 1, self.step_minutes)


_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.Decoder(StoredForecast).decode


class Forecasts:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db = db
        self.archive = Archive(blobs, "forecasts", _ARCHIVED, "origin", "forecast_days")

    def latest(self, site: str) -> StoredForecast | None:
        stored = self._db.client.hget(_key(shard_of(site)), site)
        return self._sound({site: stored}).get(site) if stored else None

    def all_latest(self, shards: Iterable[int] = range(SHARDS)) -> dict[str, StoredForecast]:
        hashes = (self._db.client.hgetall(_key(shard)) for shard in shards)
        return self._sound({site.decode(): stored for forecasts in hashes for site, stored in forecasts.items()})

    def publish(self, shard: int, panel: Panel, issued: Issued, now: float) -> None:
        forecast = issued.forecast
        values = np.stack([getattr(forecast, name) for name in FORECAST_FIELDS], axis=2, dtype=np.float32)
        origins = panel.ends[issued.origins.columns].tolist()
        rows, step = issued.origins.rows.tolist(), panel.grid.step_minutes
        packed = (
            (panel.sites[row], _encode(StoredForecast(origin, now, model, step, forecast.targets, block.tobytes())))
            for row, origin, model, block in zip(rows, origins, issued.models, values, strict=True)
        )
        while some := dict(islice(packed, _SITES_A_WRITE)):
            require_leases()
            self._db.client.hset(_key(shard), mapping=some)

    def record(self, shard: int, panel: Panel, issued: Issued, now: float) -> None:
        forecast = issued.forecast
        at, targets = np.nonzero(~np.isnan(forecast.expected[:, :, 0]))
        if not len(at):
            return
        offsets = pa.array(np.arange(len(at) + 1, dtype=np.int32) * len(forecast.leads))
        columns = [
            pa.array(panel.sites, pa.string()).take(issued.origins.rows[at]),
            from_seconds(panel.ends[issued.origins.columns[at]]),
            pa.array(forecast.targets).take(targets),
            pa.array(issued.models).take(at),
            np.full(len(at), panel.grid.step_minutes, np.int32),
            *(
                pa.ListArray.from_arrays(offsets, getattr(forecast, name)[at, targets].ravel())
                for name in FORECAST_FIELDS
            ),
        ]
        self.archive.append(shard, pa.table(columns, schema=_ARCHIVED), sequence_at(now))

    def issued(
        self,
        sites: Collection[str],
        start: float | None = None,
        end: float | None = None,
        leads: Collection[int] | None = None,
        fields: Sequence[str] = FORECAST_FIELDS,
    ) -> Iterator[pa.Table]:
        """Forecasts with origins in [start, end), a shard at a time, with a row for each lead, or each of `leads`."""
        columns = ["site", "origin", "target", "model", "step_minutes", *fields, "sequence"]
        for shard, members in by_shard(sites).items():
            table = latest_rows(self.archive.read(shard, members, start, end, columns), ["site", "origin", "target"])
            lengths, step = pc.list_value_length(table[fields[0]]).to_numpy(), table["step_minutes"].to_numpy()
            if leads is None:
                places = np.broadcast_to(np.arange(lengths.max(initial=0)), (len(table), lengths.max(initial=0)))
            else:
                places, spare = np.divmod(np.array(sorted(leads), int) - step[:, None], step[:, None])
                places[spare > 0] = -1
            held = (places >= 0) & (places < lengths[:, None])
            rows, places = np.nonzero(held)[0], places[held]
            kept = (np.cumsum(lengths) - lengths)[rows] + places
            flat = table.select(["site", "origin", "target", "model"]).take(rows)
            flat = flat.append_column("lead_minutes", pa.array((places + 1) * step[rows]))
            for name in fields:
                flat = flat.append_column(name, pc.list_flatten(table[name]).take(kept))
            yield flat

    def forget(self, site: str) -> None:
        self._db.client.hdel(_key(shard_of(site)), site)

    def _sound(self, stored: dict[str, bytes]) -> dict[str, StoredForecast]:
        found = {}
        for site, packed in stored.items():
            try:
                found[site] = _decode(packed)
            except (msgspec.DecodeError, UnicodeError):
                note_damaged_record(self._db, f"the forecast of site {site!r}")
                self.forget(site)
        return found


def _key(shard: int) -> str:
    return shard_key(shard, "forecasts")
