"""E-TSMixer's layers.

Every part gives PARAMETERS numbers for each target and knot, and the parts are added: the median level, the logs of the
band's lower and upper half, and the log of how far above the mean the cautious forecast lies.
"""

import math

import torch
from torch import Tensor, nn

from dustcast_models.forecasters.etsmixer.covariates import SUMMARIES
from dustcast_models.forecasters.etsmixer.inputs import CLOCK, LEVELS, SPREADS
from dustcast_models.forecasters.etsmixer.tensors import DOUBTS, Tensors, outside_size
from dustcast_models.modelling.distribution import normal_expectile

PARAMETERS = 4
BAND_INPUTS = len(SPREADS) + 7
_PROJECTED = 4
# Before any training, at the first and the last knot: how the band grows with recent variation and with the level.
_WIDENING = {"swing": (0.1, 0.1), "jitter": (0.2, 0.1), "week_change": (0.4, 0.4)}
_ROOM_TO_FALL = (0.1, 0.3)


def levels_of(parameters: Tensor, under_penalty: float, widest: float) -> Tensor:
    """From [origins, targets, PARAMETERS, knots], the first five forecast fields as [5, origins, targets, knots].

    No more than `widest` of the band's upper half may raise the mean.
    """
    median, lower, upper, cautious_gap = parameters.unbind(2)
    below, above = lower.clamp(-6, 1).exp(), upper.clamp(-6, 1).exp()
    # Swanson's rule gives the mean from three quantiles, and is steadier than a mean fitted to heavy tails.
    mean = (median + (0.4 + 0.3 * ((-below).exp() + above.clamp(max=widest).exp())).log()).detach()
    cautious = mean + above.detach() * normal_expectile(under_penalty) * cautious_gap.clamp(-3, 1.5).exp()
    return torch.stack([mean, cautious, median - below, median, median + above])


class Bands(nn.Module):
    """Sizes the band from how much the site has lately varied, so it follows the season without retraining."""

    def __init__(self, targets: int, knots: int) -> None:
        super().__init__()
        start = torch.tensor([math.log(0.35), math.log(0.35), 0.0])
        self.bias = nn.Parameter(start[None, :, None].repeat(targets, 1, knots))
        # Departures from the prior: one set for the first knot and one for the last.
        self.weights = nn.Parameter(torch.zeros(targets, BAND_INPUTS, PARAMETERS - 1, 2))
        self.doubts = nn.Parameter(torch.zeros(targets, DOUBTS, PARAMETERS - 1, 2))
        share = torch.linspace(0, 1, knots)
        prior = torch.zeros(self.weights.shape[1:])
        for name, ends in _WIDENING.items():
            prior[SPREADS.index(name), :2] = torch.tensor(ends)
        prior[-1, 0] = torch.tensor(_ROOM_TO_FALL)
        self.prior: Tensor
        self.blend: Tensor
        self.register_buffer("prior", prior, persistent=False)
        self.register_buffer("blend", torch.stack([1 - share, share]), persistent=False)

    def forward(self, median: Tensor, tensors: Tensors) -> Tensor:
        """`median` is [origins, targets, knots]."""
        weights = (self.weights + self.prior) @ self.blend
        moved = torch.einsum("otf,tfpk->otpk", tensors.bands, weights[:, :-1])
        moved = moved + torch.einsum("otf,tfpk->otpk", tensors.doubts, self.doubts @ self.blend)
        moved = moved + (median + tensors.height[..., None])[:, :, None] * weights[:, -1]
        return torch.cat([median[:, :, None], moved + self.bias], dim=2)


class MixerBlock(nn.Module):
    """Time mixing, then feature mixing, each with a residual connection (Eq. 1 and 2)."""

    def __init__(self, slots: int, width: int) -> None:
        super().__init__()
        self.time = nn.Linear(slots, slots, bias=False)
        self.features = nn.Linear(width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        """[slots, origins, width], in which order both mixings are single matrix products."""
        hidden = _with_residual(hidden, (self.time.weight @ hidden.flatten(1)).view_as(hidden))
        return _with_residual(hidden, self.features(hidden))


def _with_residual(hidden: Tensor, mixed: Tensor) -> Tensor:
    # Only training needs the activations again, and overwriting them keeps a forecast within the processor's cache.
    return mixed.relu_().add_(hidden) if not torch.is_grad_enabled() else hidden + mixed.relu()


class Mixer(nn.Module):
    """Mixer blocks, the temporal projection (Eq. 3) and the fully connected output layer. It starts at zero."""

    def __init__(self, series: int, targets: int, slots: int, knots: int, width: int, blocks: int) -> None:
        super().__init__()
        self.embed_series = nn.Linear(series + 2 * targets, width, bias=False)
        self.embed_static = nn.Linear(series * len(SUMMARIES) + targets * (len(LEVELS) + len(SPREADS)) + CLOCK, width)
        self.blocks = nn.Sequential(*(MixerBlock(slots, width) for _ in range(blocks)))
        self.projection = nn.Linear(slots, _PROJECTED, bias=False)
        self.output = nn.Linear(_PROJECTED * width, targets * PARAMETERS * knots, bias=False)
        nn.init.zeros_(self.output.weight)
        self.embed_outside = nn.Parameter(torch.zeros(outside_size(targets), width))
        self.shape = (targets, PARAMETERS, knots)

    def forward(self, tensors: Tensors) -> Tensor:
        static = self.embed_static(tensors.static) + tensors.outside @ self.embed_outside
        hidden = self.blocks(self.embed_series(tensors.series).add_(static))
        projected = (self.projection.weight @ hidden.flatten(1)).view(_PROJECTED, len(static), -1)
        output: Tensor = self.output(projected.transpose(0, 1).flatten(1))
        return 0.2 * output.view(-1, *self.shape)
