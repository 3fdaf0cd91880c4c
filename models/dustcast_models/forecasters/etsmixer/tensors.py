"""Inputs in the form that the network's parts take."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dustcast_models.forecasters.etsmixer.air_around import AROUND
from dustcast_models.forecasters.etsmixer.inputs import LEVELS, Inputs
from dustcast_models.forecasters.etsmixer.weather_ahead import AHEAD

_LAST, _USUAL = LEVELS.index("last"), LEVELS.index("usual")
_TYPICAL_HEIGHT = 1.3
# The mixers can find products for themselves.
_SHOWN = [place for place, name in enumerate(AROUND) if name.count(" ") < 2]
_UNEVEN = [AROUND.index(name) for name in ("known", "nearest level", "nearest hour", "contrast level", "contrast hour")]
_UNSETTLING = [AHEAD.index(name) for name in ("known", "speed until", "speed after", "rain until")]
DOUBTS = len(_UNEVEN) + len(_UNSETTLING)


def outside_size(targets: int) -> int:
    return targets * len(_SHOWN) + 2 * len(AHEAD)


class Tensors(NamedTuple):
    """The first three are for the mixers, and the others for the bands. The covariates come first.

    `outside` and `doubts` tell of the neighbours and the weather forecast. `height` is the base above the log offset.
    """

    series: Tensor  # [slots, origins, features]
    static: Tensor
    outside: Tensor
    bands: Tensor
    doubts: Tensor
    height: Tensor

    @classmethod
    def of(cls, inputs: Inputs, device: str) -> Self:
        past = inputs.past
        count, targets = past.base.shape
        shapes = 4 * past.shapes.reshape(count, 2 * targets, -1)
        series = np.concatenate([inputs.series, shapes], axis=1).transpose(2, 0, 1)
        static = np.concatenate(
            [3 * part.reshape(count, -1) for part in (inputs.summaries, past.levels, past.clock)]
            + [past.spreads.reshape(count, -1)],
            axis=1,
        )
        clock = np.broadcast_to(past.clock[:, None], (count, targets, past.clock.shape[1]))
        bands = np.concatenate([past.spreads, past.levels[..., [_LAST, _USUAL]], clock], axis=2)
        height = np.nan_to_num(past.base - np.log(past.offset) - _TYPICAL_HEIGHT)
        ahead = inputs.ahead[..., [inputs.ahead.shape[2] // 2, -1]]
        outside = 3 * np.hstack([inputs.around[..., _SHOWN].reshape(count, -1), ahead.reshape(count, -1)])
        unsettled = np.broadcast_to(ahead[:, None, _UNSETTLING, -1], (count, targets, len(_UNSETTLING)))
        doubts = 2 * np.concatenate([np.abs(inputs.around[..., _UNEVEN]), unsettled], axis=2)
        parts = series, static, outside, bands, doubts, height
        return cls(*(torch.from_numpy(part).contiguous().to(device) for part in parts))

    def pick(self, batch: Tensor) -> "Tensors":
        return Tensors(self.series.index_select(1, batch.to(self.series.device)), *(part[batch] for part in self[1:]))
