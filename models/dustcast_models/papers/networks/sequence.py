"""Networks built from LSTM, attention and convolution layers."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dustcast_models.papers.networks import Shape

_HEADS = 4


def _head(width: int, shape: Shape) -> nn.Module:
    return nn.Sequential(nn.Linear(width, shape.targets * shape.leads), nn.Unflatten(1, (shape.targets, shape.leads)))


def _whole_heads(width: int) -> int:
    return max(round(width / _HEADS), 1) * _HEADS


class Lstm(nn.Module):
    """LSTM layers of the given widths, then a fully connected layer on their final state."""

    def __init__(
        self, shape: Shape, widths: Sequence[int], dropout: float = 0, relu: bool = False, bidirectional: bool = False
    ) -> None:
        super().__init__()
        directions = 2 if bidirectional else 1
        sizes = [shape.features, *(width * directions for width in widths)]
        self.layers = nn.ModuleList(
            nn.LSTM(inputs, outputs // directions, batch_first=True, bidirectional=bidirectional)
            for inputs, outputs in pairwise(sizes)
        )
        self.between = nn.Sequential(nn.ReLU() if relu else nn.Identity(), nn.Dropout(dropout))
        self.head = _head(sizes[-1], shape)

    def forward(self, windows: Tensor) -> Tensor:
        *lower, top = self.layers
        for layer in lower:
            windows = self.between(layer(windows)[0])
        _, (final, _) = top(windows)
        forecast: Tensor = self.head(self.between(final.transpose(0, 1).flatten(1)))
        return forecast


class Embedding(nn.Module):
    """A linear embedding plus the sinusoidal positional encoding."""

    encoding: Tensor

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(shape.features, width)
        angles = torch.arange(shape.steps)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("encoding", torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        embedded: Tensor = self.linear(windows)
        return embedded + self.encoding


class SelfAttention(nn.Module):
    """Multi-head self-attention with a residual connection."""

    def __init__(self, width: int, causal: bool = False) -> None:
        super().__init__()
        self.causal = causal
        self.inputs = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor) -> Tensor:
        queries, keys, values = self.inputs(states).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=self.causal)
        change: Tensor = self.output(attended.transpose(1, 2).flatten(2))
        return states + change


class Transformer(nn.Module):
    """A Transformer encoder, read at the latest step."""

    def __init__(self, shape: Shape, width: int, layers: int) -> None:
        super().__init__()
        width = _whole_heads(width)
        self.encoder = nn.Sequential(
            Embedding(shape, width),
            *(nn.TransformerEncoderLayer(width, _HEADS, 2 * width, dropout=0, batch_first=True) for _ in range(layers)),
        )
        self.head = _head(width, shape)

    def forward(self, windows: Tensor) -> Tensor:
        forecast: Tensor = self.head(self.encoder(windows)[:, -1])
        return forecast


def transformer_lstm(shape: Shape, width: int, hidden: int, dropout: float) -> nn.Module:
    """Positional encoding, causal attention, full attention, feed-forward, LSTM, ReLU, dropout."""
    width = _whole_heads(width)
    return nn.Sequential(
        Embedding(shape, width),
        SelfAttention(width, causal=True),
        SelfAttention(width),
        nn.Linear(width, 2 * width),
        nn.ReLU(),
        nn.Linear(2 * width, width),
        Lstm(shape._replace(features=width), [hidden], dropout, relu=True),
    )


class _Convolutions(nn.Module):
    """Convolutions along time at three scales, side by side."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(nn.Conv1d(features, width, size, padding="same") for size in (1, 3, 5))
        self.merge = nn.Linear(3 * width, width)

    def forward(self, windows: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([scale(windows.mT) for scale in self.scales], dim=1).relu().mT)
        return merged


def acnn_bilstm(shape: Shape, width: int, widths: Sequence[int], dropout: float) -> nn.Module:
    """An encoder of multi-scale convolutions and self-attention, and a bidirectional LSTM decoder."""
    width = _whole_heads(width)
    decoder = Lstm(shape._replace(features=width), widths, dropout, bidirectional=True)
    return nn.Sequential(_Convolutions(shape.features, width), SelfAttention(width), decoder)
