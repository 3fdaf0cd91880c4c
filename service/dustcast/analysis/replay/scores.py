"""How well a record of trips and alerts met the dust that came. Nothing here supposes that water changes the air."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np

from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.planning.alert import Hold
from dustcast.planning.need import QUARTER_SECONDS

_LONGEST_WARNING_SECONDS = 10 * 3600


@dataclass
class Score:
    """Scores of several sites add up. Dust is in threshold-hours."""

    site_days: float = 0
    dust: float = 0
    dust_covered: float = 0
    episodes: int = 0
    caught: int = 0
    met_early: int = 0
    warning_hours: list[float] = field(default_factory=list)  # for each episode that had an alert open as it began
    lost: Counter[Hold] = field(default_factory=Counter)
    trips: int = 0
    false_trips: int = 0
    litres: int = 0
    messages: int = 0

    @property
    def cover(self) -> float:
        return self.dust_covered / self.dust if self.dust else np.nan

    def worth(self, trip_cost: float) -> float:
        """The dust covered, and 1 for each episode met early, less the cost of the trips."""
        return self.dust_covered + self.met_early - trip_cost * self.trips


def total(scores: Iterable[Score]) -> Score:
    summed = Score()
    for score in scores:
        for name in (each.name for each in fields(Score)):
            setattr(summed, name, getattr(summed, name) + getattr(score, name))
    return summed


def score_record(history: SiteHistory, record: Record) -> Score:
    """Only episodes that begin within the replay are counted, but a trip during an earlier one is not false."""
    every, step, trips = history.episodes, history.panel.grid.step_seconds, np.array(record.times)
    # A daily value does not say at what hour its dust came.
    useful = max(60 * history.rules.wet_minutes, step)
    starts, ends = every.within(history.start + step, history.end)
    # An episode began at some time in its first quarter-hour, and is taken to have begun in the middle.
    onsets = starts + QUARTER_SECONDS / 2
    caught = _any_between(trips, onsets - useful, ends - 1)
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
    dust, dust_covered = _dust(history, trips)
    return Score(
        site_days=history.days,
        dust=dust,
        dust_covered=dust_covered,
        episodes=len(starts),
        caught=int(caught.sum()),
        met_early=int(_any_between(trips, onsets - useful, onsets).sum()),
        warning_hours=(warning[closed[alert] > starts] / 3600).tolist(),
        lost=lost,
        trips=len(trips),
        false_trips=int((~needed).sum()),
        litres=sum(litres for _, litres in record.trips),
        messages=record.messages.total(),
    )


def _dust(history: SiteHistory, trips: np.ndarray) -> tuple[float, float]:
    """All of it, and that which came while the road was wet."""
    edges = np.r_[history.start, history.panel.ends[history.columns]]
    so_far = np.r_[0, np.cumsum(history.excess[history.columns] * np.diff(edges) / 3600)]
    until = np.minimum(trips + 60 * history.rules.wet_minutes, np.r_[trips[1:], np.inf])
    return float(so_far[-1]), float(np.sum(np.interp(until, edges, so_far) - np.interp(trips, edges, so_far)))


def _any_between(times: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    return np.asarray(np.searchsorted(times, last, "right") > np.searchsorted(times, first))
