"""What a search may vary. A forecaster declares it as `search_space`, keyed by the names of its options."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Dimension:
    """A range of one option. The first particle starts at `default`, so that a search never ends worse than it."""

    low: float
    high: float
    default: float
    log: bool = False
    integer: bool = False

    def value(self, position: float) -> float:
        """The option's value at a position from 0 to 1."""
        value = (
            self.low * (self.high / self.low) ** position if self.log else self.low + (self.high - self.low) * position
        )
        # Rounding keeps a journal's keys the same on another processor.
        return round(value) if self.integer else float(f"{value:.8g}")

    def position(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


Space = Mapping[str, Dimension]
