"""A whole replay: each rule and schedule over every site, and any sweep of settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dustcast.analysis.replay.episodes import find_episodes
from dustcast.analysis.replay.forecasts import Forecasts
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.analysis.replay.rules import play_rules
from dustcast.analysis.replay.scores import Score, score_record, total
from dustcast.analysis.replay.sweep import PENALTY, Trial, apply_trial
from dustcast.analysis.replay.timetable import Schedules
from dustcast.core.clock import iso
from dustcast.settings.dispatch import Rule
from dustcast.settings.load import Settings
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress

BOTH, REACTIVE, SCHEDULE = "both rules", "reactive", "daily schedule"
MATCHED, BEST_HOURS = "schedule, same trips", "best hours, same trips"
_RULES: dict[str, tuple[Rule, ...]] = {
    "fixed rule": ("fixed",),
    "dynamic rule": ("dynamic",),
    BOTH: ("fixed", "dynamic"),
}
_SHARE_FOR_FITTING = 0.6


@dataclass(frozen=True)
class Comparison:
    """Both are by the rule's name, then in the order of the study's sites."""

    records: dict[str, list[Record]]
    scores: dict[str, list[Score]]

    def total(self, rule: str) -> Score:
        return total(self.scores[rule])


def default_start(panels: Sequence[Panel]) -> float:
    """Leaves the earlier part of the measured buckets for fitting."""
    times = np.concatenate([panel.ends[np.nonzero(panel.channel("air_count") > 0)[1]] for panel in panels])
    return float(np.quantile(times, _SHARE_FOR_FITTING, method="lower"))


class Study:
    """Episodes are always those of the configured thresholds, so a sweep cannot win by redefining them."""

    def __init__(self, settings: Settings, panels: Sequence[Panel], start: float) -> None:
        self.settings, self.start = settings, start
        self.sites = []
        for panel in panels:
            for row, site in enumerate(panel.sites):
                measured = np.flatnonzero((panel.channel("air_count")[row] > 0) & (panel.ends >= start))
                if len(measured) > 1:
                    columns = np.arange(measured[0], measured[-1] + 1)
                    self.sites.append(SiteHistory(panel.take([row]), settings.site(site), columns))
        if not self.sites:
            raise DustcastError(f"there is nothing to replay after {iso(start)}; choose an earlier --test-from")
        self.episodes = [find_episodes(site) for site in self.sites]

    def compare(self, forecasts: Forecasts, schedule: Sequence[int], progress: Progress = no_progress) -> Comparison:
        """`schedule` is the daily schedule's times, in seconds of the local day."""
        records: dict[str, list[Record]] = {name: [] for name in (*_RULES, REACTIVE, SCHEDULE, MATCHED, BEST_HOURS)}
        for number, (site, episodes) in enumerate(zip(self.sites, self.episodes, strict=True)):
            for name, rules in _RULES.items():
                own = site.rules.model_copy(update={"rules": rules})
                records[name].append(play_rules(site, own, forecasts.by_site.get(site.site)))
            records[REACTIVE].append(play_rules(site, site.rules.model_copy(update={"rules": ("fixed",)}), None))
            schedules = Schedules(site)
            records[SCHEDULE].append(schedules.daily(schedule))
            trips = len(records[BOTH][-1].trips)
            records[MATCHED].append(schedules.with_trips(trips, schedule))
            records[BEST_HOURS].append(schedules.at_best_hours(trips, episodes.within(0, self.start)))
            progress("Replaying", (number + 1) / len(self.sites))
        return Comparison(records, {name: self._score(made) for name, made in records.items()})

    def sweep(
        self, trials: Sequence[Trial], forecasts_for: Callable[[float], Forecasts], progress: Progress = no_progress
    ) -> list[Score]:
        """`forecasts_for` takes λ, and is called once for each."""
        penalties = [trial.get(PENALTY, self.settings.model.under_penalty) for trial in trials]
        scores = {}
        for penalty in dict.fromkeys(penalties):
            ahead = forecasts_for(penalty).by_site
            for number in (number for number, own in enumerate(penalties) if own == penalty):
                trial = trials[number]
                made = [play_rules(each, apply_trial(each.rules, trial), ahead.get(each.site)) for each in self.sites]
                scores[number] = total(self._score(made))
                progress("Sweeping", len(scores) / len(trials))
        return [scores[number] for number in range(len(trials))]

    def _score(self, records: Sequence[Record]) -> list[Score]:
        return [score_record(*site) for site in zip(self.sites, self.episodes, records, strict=True)]
