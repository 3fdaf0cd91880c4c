"""The published networks. Each maps windows [batch, steps, features] to forecasts [batch, targets, leads]."""

from typing import NamedTuple


class Shape(NamedTuple):
    """For networks that forecast every feature, the targets are the first features."""

    steps: int
    features: int
    targets: int
    leads: int
