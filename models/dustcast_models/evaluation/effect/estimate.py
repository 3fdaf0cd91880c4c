"""From the findings of each panel to one verdict for each pollutant."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.result import Effect, Interval, Verdict
from dustcast_models.evaluation.effect.stages import HOUR
from dustcast_models.evaluation.effect.trial import LEAST_PASSES, Finding, Log, run_trial
from dustcast_models.modelling.accelerator import one_thread

DUST = ("pm25", "pm10", "tsp")
LEAST_DAYS = 10
WORTH_SEEING_PERCENT = 10

# In logs. No prediction holds all that a planner knew, so some error stays however many passes there are. Part of it
# is each site's own, and averages out over sites.
_LASTING_ERROR, _SITE_ERROR = 0.01, 0.015
# At this error, such a change gives an interval clear of 0 four times in five.
_WANTED_ERROR = -math.log1p(-WORTH_SEEING_PERCENT / 100) / 2.8
_USUAL_PASSES = 150  # for that error, on the networks that were measured
_SPENT_PASSES = 10  # fitting the stages' effects hides the scatter of about so many
# Stricter than 95%, which would refuse sound data once in twenty times.
_PLACEBO_LEVEL = 0.995


class _Pooled(NamedTuple):
    best: float
    free: float
    error: float
    lasting: float
    days: int

    def interval(self, level: float = 0.95) -> Interval:
        reach = stdtrit(max(self.days - 1, 1), (1 + level) / 2) * math.hypot(self.error, self.lasting)
        low, high = self.free - reach, self.free + reach
        changes = np.clip([np.clip(self.best, low, high), low, high], -10, 10)
        return Interval(*np.round(100 * np.expm1(changes), 2).tolist())


def estimate_effects(
    panels: Sequence[Panel],
    passes: Log,
    *,
    doubtful: Log | None = None,
    pollutants: Sequence[str] | None = None,
    seed: int = 0,
) -> dict[str, Effect]:
    """What the passes did to each pollutant that is measured; by default, to each kind of dust.

    The panels should hold the unwatered sites too. The hours after `doubtful` passes, which may not have been made,
    are left out.
    """
    names = [name for name in dict.fromkeys(pollutants or DUST) if any(name in panel.values for panel in panels)]
    fine, random = [panel for panel in panels if panel.grid.step_seconds <= HOUR], np.random.default_rng(seed)
    watered = {site for site, times in passes.items() if len(times)}
    if not any(watered.intersection(panel.sites) for panel in fine):
        coarse = any(watered.intersection(panel.sites) for panel in panels)
        return {name: Effect("coarse_step", 0) if coarse else _judge([], []) for name in names}
    with one_thread():
        trials = [run_trial(panel, passes, doubtful or {}, names, random) for panel in fine]
    return {
        name: _judge(
            [real[name] for real, _ in trials if name in real], [fake[name] for _, fake in trials if name in fake]
        )
        for name in names
    }


def _judge(real: Sequence[Finding], placebo: Sequence[Finding]) -> Effect:
    count, found = _count(real), _pool(real)
    if real and all(finding.alone for finding in real):
        return Effect("no_neighbours", count)
    if count >= LEAST_PASSES > sum(finding.compared for finding in real):
        return Effect("all_watered", count)
    if not found or found.days < LEAST_DAYS:
        return Effect("too_few_passes", count, more_passes=_about(max(_USUAL_PASSES - count, LEAST_PASSES)))
    lacking = count * (found.error**2 / (_WANTED_ERROR**2 - found.lasting**2) - 1)
    if lacking > 0 and all(finding.routine for finding in real):
        return Effect("same_hours", count)
    if not (check := _pool(placebo)):
        return Effect("no_placebo", count)
    refusal = Effect("placebo_failed", count, placebo=check.interval(), placebo_passes=_count(placebo))
    if not (strict := check.interval(_PLACEBO_LEVEL)).low <= 0 <= strict.high:
        return refusal

    change, low, high = found.interval()
    verdict: Verdict = "lower" if high < 0 else "higher" if low > 0 else "unclear" if lacking > 0 else "no_change"
    more = _about(lacking) if verdict == "unclear" else None
    return replace(refusal, verdict=verdict, change_percent=change, low=low, high=high, more_passes=more)


def _count(findings: Sequence[Finding]) -> int:
    return sum(len(finding.passes) for finding in findings)


def _pool(findings: Sequence[Finding]) -> _Pooled | None:
    """Weighs the panels by their passes. None if too few passes could be compared."""
    findings = [finding for finding in findings if finding.compared and math.isfinite(finding.fit.error)]
    if sum(finding.compared for finding in findings) < LEAST_PASSES:
        return None
    shares = np.array([len(finding.passes) for finding in findings]) / _count(findings)
    best, free, errors = np.array([finding.fit for finding in findings]).T * shares
    days = np.unique(np.concatenate([finding.passes for finding in findings]) // DAY)
    error = float(np.linalg.norm(errors)) / math.sqrt(1 - _SPENT_PASSES / _count(findings))
    by_site = np.concatenate([finding.wet_buckets for finding in findings])
    lasting = math.hypot(_LASTING_ERROR, _SITE_ERROR * np.linalg.norm(by_site) / by_site.sum())
    return _Pooled(best.sum(), free.sum(), error, lasting, len(days))


def _about(count: float) -> int:
    """Rounded up to two digits, and at least to tens."""
    unit = 10 ** max(len(str(math.ceil(count))) - 2, 1)
    return int(unit * math.ceil(count / unit))
