"""Finds the setting at which the planner keeps within a budget of trips or water."""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dustcast.analysis.replay.forecasts import Forecasts
from dustcast.analysis.replay.scores import Score
from dustcast.analysis.replay.study import Study
from dustcast_models.data.grid import DAY
from dustcast_models.modelling.forecaster import Progress

_LEAST_VALUES = [float(f"{value:.2g}") for value in np.geomspace(0.01, 100, 63)]


@dataclass(frozen=True)
class DailyBudget:
    """For all the sites together, on an average day."""

    trips: float | None = None
    litres: float | None = None

    def allows(self, score: Score, days: float) -> bool:
        spending = (self.trips, score.trips), (self.litres, score.litres)
        return all(most is None or spent <= most * days for most, spent in spending)


class Fit(NamedTuple):
    """`least` is the `min_pass_value` to adopt, or None if the present settings are to stay."""

    budget: DailyBudget
    least: float | None
    score: Score
    days: float


def fit_budget(study: Study, forecasts: Forecasts, present: Score, budget: DailyBudget, progress: Progress) -> Fit:
    """By halving, with a whole replay at each step. If no setting is enough, the fit is the nearest to it."""
    days, scores = (study.end - study.start) / DAY, dict[float, Score]()

    def fits(least: float) -> bool:
        scores[least] = study.score(study.play(forecasts, {"min_pass_value": least}))
        progress("Fitting the budget", len(scores) / math.ceil(math.log2(len(_LEAST_VALUES))))
        return budget.allows(scores[least], days)

    bisect.bisect_left(_LEAST_VALUES, True, key=fits)
    tried = [Fit(budget, None, present, days), *(Fit(budget, *pair, days) for pair in scores.items())]
    if within := [fit for fit in tried if budget.allows(fit.score, days)]:
        return max(within, key=lambda fit: (fit.score.dust_covered, -fit.score.trips))
    return min(tried, key=lambda fit: fit.score.trips)
