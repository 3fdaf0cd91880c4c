"""How well a record of trips and alerts met the episodes that happened."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np

from dustcast.analysis.replay.episodes import Episodes, useful_seconds
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.planning.alert import Hold

_LONGEST_WARNING_SECONDS = 10 * 3600


@dataclass
class Score:
    """Scores of several sites add up."""

    site_days: float = 0
    episodes: int = 0
    caught: int = 0
    met_early: int = 0
    warning_hours: list[float] = field(default_factory=list)  # for each episode that had an alert open as it began
    lost: Counter[Hold] = field(default_factory=Counter)
    trips: int = 0
    false_trips: int = 0
    litres: int = 0
    alerts: int = 0
    messages: int = 0

    def worth(self, trip_cost: float) -> float:
        """A point for each episode caught and another if it was met early, less the cost of the trips."""
        return self.caught + self.met_early - trip_cost * self.trips


def total(scores: Iterable[Score]) -> Score:
    summed = Score()
    for score in scores:
        for name in (each.name for each in fields(Score)):
            setattr(summed, name, getattr(summed, name) + getattr(score, name))
    return summed


def score_record(history: SiteHistory, every: Episodes, record: Record) -> Score:
    """Only episodes that begin within the replay are counted, but a trip during an earlier one is not false."""
    useful, trips = useful_seconds(history), np.array(sorted(record.trips))
    starts, ends = every.within(history.times[0], history.times[-1])
    caught = _any_between(trips, starts - useful, ends - 1)
    following = np.searchsorted(every.ends, trips, "right")
    needed = np.append(every.starts, np.inf)[following] <= trips + useful
    lost = Counter[Hold]()
    for hold, times in record.held.items():
        lost[hold] = int((_any_between(np.sort(times), starts - useful, ends) & ~caught).sum())

    opened, closed = np.array([(-np.inf, -np.inf), *sorted(record.warnings)]).T
    alert = np.searchsorted(opened, starts) - 1
    # An alert that is still open from the episode before has warned of this one only since that one ended.
    previous_end = np.append(-np.inf, every.ends)[np.searchsorted(every.starts, starts)]
    warning = np.minimum(starts - np.maximum(opened[alert], previous_end), _LONGEST_WARNING_SECONDS)
    return Score(
        site_days=history.days,
        episodes=len(starts),
        caught=int(caught.sum()),
        met_early=int(_any_between(trips, starts - useful, starts).sum()),
        warning_hours=(warning[closed[alert] > starts] / 3600).tolist(),
        lost=lost,
        trips=len(trips),
        false_trips=int((~needed).sum()),
        litres=sum(record.trips.values()),
        alerts=len(record.warnings),
        messages=record.messages.total(),
    )


def _any_between(times: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.asarray(np.searchsorted(times, last, "right") > np.searchsorted(times, first))
