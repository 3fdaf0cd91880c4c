"""Sets the latest history aside, and scores forecasters on it through the code that serves them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dustcast.core.clock import utc
from dustcast.store.model_records import HeldOut, Score
from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import Block, forecast_from
from dustcast_models.evaluation.metrics import score
from dustcast_models.evaluation.trial import measured_times
from dustcast_models.forecasters.simple import Persistence, RecentPattern
from dustcast_models.modelling.forecaster import Forecaster, Progress, Spec
from dustcast_models.modelling.samples import FEWEST_DAYS

# By step in minutes: the fewest and the most days that are held out.
HELD_DAYS = {15: (1, 7), 60: (1, 7), 1440: (14, 60)}
_MOST_ORIGINS = 2000


class UnsoundError(DustcastError):
    """A newly trained model raised an error or gave NaN."""


def days_needed(step: int) -> int:
    """To train, and then to test."""
    return FEWEST_DAYS[step] + HELD_DAYS[step][0]


def boundary(times: Ints, step: int, seen_until: float | None = None, *, brief: bool = False) -> int | None:
    """Where training ends and testing begins; None if there is too little to test on.

    Testing takes a fifth of the history. It takes at most half of what came after `seen_until`, the end of a rival's
    training, so that the candidate has something new to learn. `brief` leaves it all but the very latest.
    """
    # Counted in hours or days that have data, so that an outage does not use up the test period.
    slot = max(step * 60, 3600)
    starts = times[np.unique((times - 1) // slot, return_index=True)[1]]
    fewest, most = (days * DAY // slot for days in HELD_DAYS[step])
    spare = len(starts) - FEWEST_DAYS[step] * DAY // slot
    unseen = len(starts) if seen_until is None else int((starts > seen_until).sum())
    if min(spare, unseen) < fewest:
        return None
    held = max(fewest, min(len(starts) // 5, spare // 2, unseen // 2, 2 * fewest if brief else most))
    return int(max(times[times < starts[-held]][-1], seen_until or 0))


def score_held_out(
    spec: Spec, models: Mapping[str, Forecaster | None], panels: Sequence[Panel], start: int, progress: Progress
) -> HeldOut | None:
    """`models` are by role, with None for the stand-in. Panels are not cleaned; faulty values are not scored."""
    reach = LOOKBACK[spec.step_minutes].targets * spec.step_minutes * 60 + 2 * DAY
    recent = [
        panel.between(int(np.searchsorted(panel.ends, start - reach)), panel.length)
        for panel in panels
        if panel.length and panel.ends[-1] > start
    ]
    cleaned = {id(panel): health.clean(panel) for panel in recent}
    rivals = {**models, "persistence": Persistence(spec)}
    made: dict[str, Floats] = {}
    for done, (role, model) in enumerate(rivals.items()):
        progress("Scoring on held-out data", done / len(rivals))
        blocks = list(forecast_from(model, spec, recent, start, lambda *_: math.inf, most=_MOST_ORIGINS))
        if not blocks:
            return None
        if role == "candidate" and (reasons := [why for block in blocks for why in block.issued.failures.values()]):
            raise UnsoundError(f"the new model failed on {len(reasons)} held-out forecasts: {reasons[0]}")
        forecasts = [block.issued.forecast for block in blocks]
        made[role] = np.concatenate([np.stack([each.expected, each.q10, each.q90]) for each in forecasts], axis=1)
    progress("Scoring on held-out data", 1)
    truth = np.concatenate([Block(cleaned[id(block.panel)], block.issued).truth() for block in blocks])
    known = np.all([~np.isnan(truth), *(~np.isnan(fields[0]) for fields in made.values())], axis=0)
    scores = [
        _score(truth[:, at][cases], *made[role][:, :, at][:, cases], role=role, target=target, model=name)
        for at, target in enumerate(spec.targets)
        if (cases := known[:, at]).any()
        for role, name in ((role, (model or RecentPattern).name) for role, model in rivals.items())
    ]
    if not scores:
        return None
    end = measured_times(list(cleaned.values()), spec.targets)[-1]
    return HeldOut(start=utc(start), end=utc(int(end)), scores=scores)


def _score(truth: Floats, expected: Floats, low: Floats, high: Floats, **labels: Any) -> Score:
    errors = score(truth, expected)
    coverage = float(((low <= truth) & (truth <= high)).mean())
    return Score(cases=len(truth), mae=errors["mae"], rmse=errors["rmse"], coverage=coverage, **labels)
