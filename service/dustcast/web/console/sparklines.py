"""The geometry of the overview's sparklines, which a template turns into SVG."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dustcast.web.console.levels import Levels


@dataclass(frozen=True)
class Sparkline:
    """Paths in a box of 160 by 32, with the present in the middle."""

    pollutant: str
    measured: str
    forecast: str
    threshold: float | None


def sparkline(levels: Levels) -> Sparkline:
    pollutant = levels.leading
    ahead, limit = levels.ahead(pollutant), levels.limit(pollutant) if levels.limit(pollutant) < math.inf else None
    steps = max(len(ahead), 10)
    past = levels.past(pollutant, steps + 1)
    top = float(np.nanmax([*past, *ahead, limit or 1]))

    def path(values: np.ndarray, left: int) -> str:
        return "".join(_strokes(left + 80 * np.arange(len(values)) / steps, 30 - 28 * values.clip(0) / top))

    threshold = round(30 - 28 * limit / top, 1) if limit else None
    return Sparkline(pollutant, path(past, 0), path(np.concatenate([past[-1:], ahead]), 80), threshold)


def _strokes(xs: np.ndarray, ys: np.ndarray) -> Iterator[str]:
    joined = False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if not math.isnan(y):
            yield f"L{x:.0f} {y:.1f}" if joined else f"M{x:.0f} {y:.1f}h0"
        joined = not math.isnan(y)
