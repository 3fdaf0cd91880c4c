"""A month's alerts and passes."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from dustcast.analysis.monthly.month import Month
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import HOLDS, Hold
from dustcast.store.db import SHARDS
from dustcast_models.data.grid import DAY

# Under the other holds no pass was wanted, so none was held back.
_STOPPING_HOLDS: tuple[Hold, ...] = tuple(
    hold for hold in HOLDS if hold not in ("easing", "road_wet", "routine_round", "little_benefit", "next_cycle")
)


@dataclass(frozen=True)
class Work:
    """An alert counts in the month in which it opened, and a pass in that in which it was made. A job is no alert.

    `served` is whether anything shows that the service ran in the month. `begins` is when the whole record begins,
    if that was after the month's first day.
    """

    alerts: pd.DataFrame
    passes: pd.DataFrame
    served: bool
    begins: float | None

    @classmethod
    def read(cls, runtime: Runtime, month: Month, sites: Collection[str] | None) -> Self:
        alerts = runtime.alerts.table(month.start, month.end, sites).to_pandas()
        passes = pa.concat_tables(runtime.passes.tables(sites, month.start, month.end)).to_pandas()
        archives = runtime.forecasts.archive, runtime.alerts.past.archive, runtime.passes.past.archive
        forecasts, resolved, made = (
            [each for shard in range(SHARDS) for each in own.segments(shard)] for own in archives
        )
        traces = any(segment.overlaps(month.start, month.end) for segment in forecasts)
        # A segment of alerts may reach across months in which the service was stopped, so only its ends tell.
        traces |= any(month.start <= time < month.end for each in resolved for time in (each.earliest, each.latest))
        served = traces or not alerts.empty or bool((passes["purpose"] != "logged").any())
        firsts = [float(segment.earliest) for segment in (*forecasts, *resolved, *made)]
        firsts += [times.min().timestamp() for times in (alerts["opened_at"], passes["time"]) if len(times)]
        begins = min(firsts, default=0)
        return cls(
            alerts[~alerts["manual"]], passes, served, begins if month.start + DAY <= begins < month.end else None
        )

    @property
    def on_record(self) -> bool:
        """Otherwise nobody knows what the trucks did, which is not to say that they did nothing."""
        return self.served or not self.passes.empty

    @cached_property
    def dust_alerts(self) -> pd.DataFrame:
        return self.alerts[self.alerts["kind"] == "exceedance"]

    @cached_property
    def confirmed(self) -> pd.DataFrame:
        return self.passes[self.passes["state"] == "done"]

    @cached_property
    def unconfirmed(self) -> pd.DataFrame:
        return self.passes[self.passes["state"] == "unconfirmed"]

    @cached_property
    def not_made(self) -> pd.DataFrame:
        return self.passes[self.passes["state"].isin(("missed", "cancelled"))]

    @cached_property
    def holds(self) -> "pd.Series[str]":
        """Each hold that kept a truck from a dust alert, by the alert's row. Release 0.1 kept only the last."""
        alerts = self.dust_alerts
        holds = alerts["held"].where(alerts["held"].notna(), alerts["holds"]).explode()
        return holds[holds.isin(_STOPPING_HOLDS)]

    def trip_times(self, sites: Collection[str]) -> dict[str, list[float]]:
        """Of the passes at those sites that count as made, confirmed or not."""
        trips = self.passes[self.passes["state"].isin(("done", "unconfirmed")) & self.passes["site"].isin(sites)]
        return {str(site): own.tolist() for site, own in epoch_seconds(trips["time"]).groupby(trips["site"])}

    def minutes_to_take_up(self, kind: str) -> "pd.Series[float]":
        """By site."""
        alerts = self.alerts[self.alerts["kind"] == kind].set_index("site")
        return _minutes(alerts["acknowledged_at"] - alerts["opened_at"])

    def minutes_to_first_pass(self) -> "pd.Series[float]":
        first = self.dust_alerts.join(self.confirmed.groupby("alert")["done_at"].min(), on="id")
        return _minutes(first["done_at"] - first["opened_at"])

    def minutes_behind(self) -> "pd.Series[float]":
        """After the promised time. A person says when the work has ended, and a position when it began."""
        planned = self.confirmed[self.confirmed["purpose"] != "logged"]
        working = pd.to_timedelta(planned["work_minutes"].where(planned["evidence"] == "person", 0), unit="min")
        return _minutes(planned["done_at"] - working - planned["due_at"])


def cubic_metres(litres: ArrayLike) -> float:
    return float(np.nansum(np.asarray(litres, dtype=float))) / 1000


def distances(passes: pd.DataFrame) -> "pd.Series[float]":
    """Each one's kilometres, or NaN if it was on no route."""
    return passes["drive_km"] + passes["onward_km"].fillna(0)


def total_distance(kilometres: np.ndarray) -> float | None:
    """None if no route had any of the passes."""
    return None if len(kilometres) and np.isnan(kilometres).all() else float(np.nansum(kilometres))


def epoch_seconds(times: "pd.Series[pd.Timestamp]") -> "pd.Series[float]":
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _minutes(spans: "pd.Series[pd.Timedelta]") -> "pd.Series[float]":
    return (spans.dropna().dt.total_seconds() / 60).clip(lower=0)
