"""Chooses the step of a site that sets none, from the spacing of its latest air readings."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.history import History, Pending
from dustcast.settings.load import Settings
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.readings import seconds

_GAPS = 24
# By step in minutes: the shortest spacing, in seconds, that calls for it, and how many regular gaps prove that.
_SPACING = {15: 0, 60: 50 * 60, 1440: 22 * 3600}
_FEWEST_GAPS = {15: 2, 60: 2, 1440: 3}


def steps_in(settings: Settings, air: pa.Table) -> dict[str, int]:
    """The sites whose readings call for another step than they have.

    A weather mast keeps its short step, so that the sites that it feeds hear of a frost at once.
    """
    measuring = air["site"].filter(np.logical_or.reduce([air[name].is_valid().to_numpy() for name in POLLUTANTS]))
    following = [site for site in pc.unique(measuring).to_pylist() if settings.site(site).step_follows_data]
    air = air.select(["site", "time"]).filter(pc.field("site").isin(pa.array(following, pa.string())))
    lists = air.group_by("site", use_threads=False).aggregate([("time", "list")])
    found = {
        site: _step_of(np.unique(seconds(times.values)))
        for site, times in zip(lists["site"].to_pylist(), lists["time_list"], strict=True)
    }
    return {site: step for site, step in found.items() if step and step != settings.site(site).step_minutes}


def new_steps(history: History, pending: Pending) -> dict[str, int]:
    """Likewise in the service. Only the sites whose new readings are oddly spaced have their history read."""
    settings, found = pending.settings, dict[str, int]()
    doubts = list(_doubts(pending, [table for kind, table in history.changes(pending, None) if kind == "air"]))
    for minutes in {minutes for _, minutes, _ in doubts}:
        latest = {site: time for site, own, time in doubts if own == minutes}
        start = min(latest.values()) - 3 * _GAPS * 60 * minutes
        found |= steps_in(settings, history.readings("air", latest, start))
    return found


def _doubts(pending: Pending, arrived: list[pa.Table]) -> Iterable[tuple[str, int, float]]:
    """A site, the longer of the two steps in question, and the time of its latest reading."""
    if not arrived:
        return
    spans = pa.concat_tables(arrived).group_by("site", use_threads=False)
    spans = spans.aggregate([("time", "min"), ("time", "max"), ("time", "count")])
    sites, first, last = spans["site"].to_pylist(), seconds(spans["time_min"]), seconds(spans["time_max"])
    before = np.array([pending.checkpoint.latest.get(site, {}).get("air", np.inf) for site in sites])
    gaps = spans["time_count"].to_numpy() - (before >= first)
    spacing = (last - np.minimum(first, before)) / np.maximum(gaps, 1)
    alike, called_for = pending.settings.alike(sites), _step_for(spacing)
    steps, following = alike.each(lambda own: own.step_minutes), alike.each(lambda own: own.step_follows_data, bool)
    for row in np.flatnonzero((gaps > 0) & (called_for != steps) & following):
        yield sites[row], int(max(called_for[row], steps[row])), int(last[row])


def _step_of(times: np.ndarray) -> int | None:
    """None if the readings are too few or too irregular to say."""
    gaps = np.diff(times[-_GAPS - 1 :])
    if not len(gaps):
        return None
    usual = np.quantile(gaps, 0.5, method="lower")
    step = int(_step_for(usual))
    regular = np.count_nonzero(np.abs(gaps - usual) <= 0.1 * usual) if step > 15 else len(gaps)
    return step if regular >= max(_FEWEST_GAPS[step], 0.6 * len(gaps)) else None


def _step_for(spacing: np.ndarray) -> np.ndarray:
    return np.asarray(np.take(list(_SPACING), np.digitize(spacing, list(_SPACING.values())) - 1))
