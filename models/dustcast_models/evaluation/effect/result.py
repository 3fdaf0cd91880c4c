"""What can be said of the passes' effect on one pollutant."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal[
    # With an estimate. `no_change` is an interval that covers 0 and is narrow, `unclear` one that is wide.
    "lower", "higher", "no_change", "unclear",
    # Without.
    "coarse_step", "no_neighbours", "too_few_passes", "all_watered", "same_hours", "no_placebo", "placebo_failed",
]  # fmt: skip


class Interval(NamedTuple):
    change_percent: float
    low: float
    high: float


@dataclass(frozen=True)
class Effect:
    """The change over the 3 h after a pass and its 95% interval, in percent, or None where the data cannot tell.

    `passes` counts those that were followed by a measurement. `more_passes` is about how many more it would take to
    see a change of 10%, if their number is what is lacking. `placebo` is the same estimate for made-up passes.
    """

    verdict: Verdict
    passes: int
    change_percent: float | None = None
    low: float | None = None
    high: float | None = None
    more_passes: int | None = None
    placebo: Interval | None = None
    placebo_passes: int = 0
