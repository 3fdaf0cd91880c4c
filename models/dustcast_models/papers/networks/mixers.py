"""Networks made only of fully connected layers: TSMixer, E-TSMixer and LightTS."""

import math

import torch
from torch import Tensor, nn

from dustcast_models.papers.networks import Shape


class TSMixer(nn.Module):
    """Equations 1 to 3 of the E-TSMixer paper. With `output_layer` it is E-TSMixer."""

    def __init__(self, shape: Shape, blocks: int, output_layer: bool) -> None:
        super().__init__()
        self.targets = shape.targets
        self.time_mixing = nn.ModuleList(nn.Linear(shape.steps, shape.steps) for _ in range(blocks))
        self.feature_mixing = nn.ModuleList(nn.Linear(shape.features, shape.features) for _ in range(blocks))
        self.projection = nn.Linear(shape.steps, shape.leads)
        self.output = nn.Linear(shape.features, shape.targets) if output_layer else None

    def forward(self, windows: Tensor) -> Tensor:
        for over_time, over_features in zip(self.time_mixing, self.feature_mixing, strict=True):
            windows = windows + over_time(windows.mT).relu().mT
            windows = windows + over_features(windows).relu()
        projected: Tensor = self.projection(windows.mT)
        forecast: Tensor = self.output(projected.mT).mT if self.output else projected[:, : self.targets]
        return forecast


class _Exchange(nn.Module):
    """LightTS's information exchange block: a bottleneck along time, mixing across rows, and a projection."""

    def __init__(self, rows: int, length: int, hidden: int, outputs: int) -> None:
        super().__init__()
        narrow = max(hidden // 4, 1)
        self.bottleneck = nn.Sequential(nn.Linear(length, hidden), nn.LeakyReLU(), nn.Linear(hidden, narrow))
        self.across = nn.Linear(rows, rows)
        self.output = nn.Linear(narrow, outputs)

    def forward(self, rows: Tensor) -> Tensor:
        narrow = self.bottleneck(rows)
        result: Tensor = self.output(narrow + self.across(narrow.mT).mT)
        return result


class LightTS(nn.Module):
    """Reads each feature as consecutive chunks and as interleaved samples, then mixes features (Zhang et al., 2022)."""

    def __init__(self, shape: Shape, hidden: int) -> None:
        super().__init__()
        self.targets = shape.targets
        self.chunk = math.isqrt(shape.steps)
        self.chunks = shape.steps // self.chunk
        self.consecutive, self.interleaved = (
            nn.Sequential(
                _Exchange(self.chunks, self.chunk, hidden, hidden),
                nn.Flatten(-2),
                nn.Linear(self.chunks * hidden, hidden),
            )
            for _ in range(2)
        )
        self.across_features = _Exchange(shape.features, 2 * hidden, 2 * hidden, shape.leads)
        self.highway = nn.Linear(shape.steps, shape.leads)

    def forward(self, windows: Tensor) -> Tensor:
        series = windows.mT
        whole_chunks = series[..., -self.chunk * self.chunks :]
        summaries = [
            self.consecutive(torch.unflatten(whole_chunks, -1, (self.chunks, self.chunk))),
            self.interleaved(torch.unflatten(whole_chunks, -1, (self.chunk, self.chunks)).mT),
        ]
        forecast: Tensor = self.across_features(torch.cat(summaries, dim=-1)) + self.highway(series)
        return forecast[:, : self.targets]
