"""What passes did to the air. `docs/analysts/effect.md` explains the method."""

from dustcast_models.evaluation.effect.estimate import estimate_effects
from dustcast_models.evaluation.effect.result import Effect, Interval

__all__ = ["Effect", "Interval", "estimate_effects"]
