"""The part of a cycle that scores earlier forecasts against what has now been measured."""

from functools import partial

import numpy as np

from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.settings.load import Settings
from dustcast.store.skill import AWAITED, LEADS, PREDICTED, SUMS, SkillStore
from dustcast_models import health
from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.gaps import last_value
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.evaluation.metrics import error_terms

# How long a forecast waits for late readings, beyond one step.
_PATIENCE_SECONDS = DAY


def score_forecast(store: SkillStore, settings: Settings, given: ShardForecast) -> None:
    """Safe to repeat, to miss, and to run in several workers at once."""
    panel, issued = given.panel, given.issued
    rows, columns = issued.origins
    origins = np.zeros(len(panel.sites), dtype=np.int64)
    origins[rows] = panel.ends[columns]
    cleaned = _Cleaned(panel)
    judge = partial(_judge, settings, cleaned, given.now)
    fresh = _awaited(given, cleaned)
    store.advance(given.shard, panel.grid.step_minutes, panel.sites, origins, fresh, judge, given.now)
    failures = {panel.sites[rows[number]]: reason for number, reason in issued.failures.items()}
    store.note_failures(given.shard, panel.sites, failures)


class _Cleaned:
    """Judges sensor health only as far back as is asked for, which is seldom more than the last few buckets."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self._tail = panel.between(0, 0)

    def since(self, column: int) -> Panel:
        """The end of the panel, rightly cleaned from `column` on."""
        start = max(column - self.panel.grid.steps_per_day, 0)
        if self._tail.length < self.panel.length - start:
            self._tail = health.clean_pollutants(self.panel.between(start - 8, self.panel.length), POLLUTANTS)
        return self._tail


def _awaited(given: ShardForecast, cleaned: _Cleaned) -> np.ndarray:
    panel, forecast, (rows, columns) = given.panel, given.issued.forecast, given.issued.origins
    if not len(rows):
        return np.empty(0, AWAITED)
    tail = cleaned.since(int(columns.min()))
    in_tail = Origins(rows, columns - (tail.first - panel.first))
    latest = [last_value(tail.windows(target, in_tail, panel.grid.steps_per_day)) for target in forecast.targets]
    ahead = np.array([forecast.leads.index(lead) for lead in LEADS[panel.grid.step_minutes]])
    made = np.empty((len(rows), len(forecast.targets), len(ahead)), AWAITED)
    made["site"] = rows[:, None, None]
    made["target"] = np.array([POLLUTANTS.index(target) for target in forecast.targets])[:, None]
    made["lead"] = np.arange(len(ahead))
    made["valid"] = panel.grid.end(panel.first + columns[:, None] + ahead + 1)[:, None]
    made["persistence"] = np.maximum(np.stack(latest, axis=1), 0)[..., None]
    for name in PREDICTED:
        made[name] = getattr(forecast, name)[..., ahead]
    awaited: np.ndarray = made[~np.isnan(made["expected"] + made["persistence"])]
    return awaited


def _judge(settings: Settings, cleaned: _Cleaned, now: float, cases: np.ndarray) -> tuple[Bools, Floats]:
    panel = cleaned.panel
    columns = np.searchsorted(panel.ends, cases["valid"]).clip(max=panel.length - 1)
    arrived = (panel.ends[columns] == cases["valid"]) & ~np.isnan(_values(panel, cases, columns))
    terms = np.zeros((len(cases), len(SUMS)), dtype=np.float32)
    if arrived.any():
        ready, columns = cases[arrived], columns[arrived]
        tail = cleaned.since(int(columns.min()))
        truth = _values(tail, ready, columns - (tail.first - panel.first))
        truth[settings.alike(panel.sites).each(lambda own: own.maintenance, bool)[ready["site"]]] = np.nan
        names = np.unique(ready["target"])
        limits = settings.thresholds(panel.sites, [POLLUTANTS[number] for number in names])
        terms[arrived] = terms_of(ready, truth, limits[ready["site"], np.searchsorted(names, ready["target"])])
    return arrived | (cases["valid"] < now - panel.grid.step_seconds - _PATIENCE_SECONDS), terms


def _values(panel: Panel, cases: np.ndarray, columns: np.ndarray) -> Floats:
    values = np.empty(len(cases), dtype=np.float32)
    for number in np.unique(cases["target"]):
        own = cases["target"] == number
        values[own] = panel.channel(POLLUTANTS[number])[cases["site"][own], columns[own]]
    return values


def terms_of(cases: np.ndarray, truth: Floats, limits: Floats) -> Floats:
    """What each case adds to SUMS; nothing where `truth` is NaN."""
    own = error_terms(truth, cases["expected"], cases["cautious"], limits)
    naive = error_terms(truth, cases["persistence"])
    terms = own | {
        "persistence_absolute": naive["absolute"],
        "persistence_squared": naive["squared"],
        "covered": (cases["q10"] <= truth) & (truth <= cases["q90"]),
        "hits": own["exceedances"] & ~own["missed_exceedances"],
        "misses": own["missed_exceedances"],
        "false_alarms": own["false_warnings"],
    }
    return np.stack([terms[name] for name in SUMS], axis=1, dtype=np.float32)
