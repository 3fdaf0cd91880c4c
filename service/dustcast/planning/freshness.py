"""Whether a site, a bucket or a forecast is recent enough to be believed."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Bools, Ints
from dustcast_models.data.channels import Kind

Status = Literal["ok", "stale", "maintenance"]


def is_stale(settings: SiteSettings, latest: Mapping[Kind, float], now: float) -> bool:
    return not is_recent(settings, heard_at(latest), now)


def heard_at(latest: Mapping[Kind, float]) -> float:
    """A radar that still reports does not make up for a silent air sensor under the same id."""
    return latest.get("air") or latest.get("traffic", 0)


def status_of(settings: SiteSettings, latest: Mapping[Kind, float], now: float) -> Status:
    if settings.maintenance:
        return "maintenance"
    return "stale" if is_stale(settings, latest, now) else "ok"


def is_recent(settings: SiteSettings, time: float, now: float) -> bool:
    """Whether a bucket that ended then still describes the present."""
    return now - time <= settings.stale_after_seconds


def are_recent(rules: Sequence[SiteSettings], rows: Ints, times: np.ndarray, now: float | np.ndarray) -> Bools:
    """`is_recent` for many buckets at once, each of the site at its place in `rows`."""
    return np.asarray(now - times <= np.array([own.stale_after_seconds for own in rules])[rows])


def is_usable(settings: SiteSettings, origin: float, step_minutes: int, now: float) -> bool:
    """Whether a forecast may be acted on: its origin is recent, and the site has not changed its step since."""
    return step_minutes == settings.step_minutes and is_recent(settings, origin, now)
