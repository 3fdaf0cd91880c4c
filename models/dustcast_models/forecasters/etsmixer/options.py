"""E-TSMixer's hyperparameters."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta


@dataclass(frozen=True)
class Options:
    """`max_steps` is for each mixer. `shrinkage` is how many days of data the linear head's prior is worth."""

    members: Annotated[int, Meta(ge=0, le=32)] = 4
    width: Annotated[int, Meta(ge=1, le=256)] = 16
    blocks: Annotated[int, Meta(ge=1, le=8)] = 2
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.15
    noise: Annotated[float, Meta(ge=0, le=3)] = 0.6
    learning_rate: Annotated[float, Meta(ge=1e-6, le=1)] = 3e-3
    weight_decay: Annotated[float, Meta(ge=0, le=10)] = 1.0
    batch_size: Annotated[int, Meta(ge=1, le=8192)] = 256
    max_steps: Annotated[int, Meta(ge=1, le=100_000)] = 1200
    max_samples: Annotated[int, Meta(ge=100, le=500_000)] = 60_000
    shrinkage: Annotated[float, Meta(ge=0.01, le=1000)] = 1.0
