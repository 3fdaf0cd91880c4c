"""FiLM, the frequency-improved Legendre memory model (Zhou et al., 2022)."""

import numpy as np
import torch
from torch import Tensor, nn

from dustcast_models.papers.networks import Shape


def legendre_memory(steps: int, order: int) -> np.ndarray:
    """[input step, time, order]: what one input adds to the Legendre coefficients held at each time."""
    row, column = np.indices((order, order))
    degree = np.arange(order)
    drift = np.where(row < column, -1.0, (-1.0) ** (row - column + 1)) * (2 * row + 1) / steps
    inverse = np.linalg.inv(np.eye(order) - drift / 2)
    transition = inverse @ (np.eye(order) + drift / 2)
    response = [inverse @ ((-1.0) ** degree * (2 * degree + 1) / steps)]
    for _ in range(steps - 1):
        response.append(transition @ response[-1])
    age = np.arange(steps) - np.arange(steps)[:, None]
    return np.asarray(np.array(response)[age] * (age >= 0)[..., None])


class _Expert(nn.Module):
    """Legendre projection, learnt weights on the lowest frequencies, and reconstruction, at one time scale."""

    spectrum: Tensor
    basis: Tensor

    def __init__(self, steps: int, leads: int, order: int, modes: int) -> None:
        super().__init__()
        # The projection, the FFT and reading its inverse at the last time are all linear, so they are one matrix.
        spectrum = np.fft.rfft(legendre_memory(steps, order), axis=1, norm="ortho")[:, :modes]
        spectrum *= np.exp(2j * np.pi * np.arange(spectrum.shape[1]) * (steps - 1) / steps)[:, None]
        parts = np.concatenate([spectrum.real, spectrum.imag], axis=1).reshape(steps, -1)
        basis = np.polynomial.legendre.legvander(np.linspace(1, -1, leads), order - 1).T
        self.register_buffer("spectrum", torch.tensor(parts, dtype=torch.float32), persistent=False)
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32), persistent=False)
        self.weights = nn.Linear(parts.shape[1], order, bias=False)
        nn.init.zeros_(self.weights.weight)

    def forward(self, series: Tensor) -> Tensor:
        coefficients: Tensor = self.weights(series[..., -len(self.spectrum) :] @ self.spectrum)
        return coefficients @ self.basis


class FiLM(nn.Module):
    """Three experts see a quarter, a half and all of the window. As published, each target is read alone."""

    def __init__(self, shape: Shape, order: int, modes: int) -> None:
        super().__init__()
        self.targets = shape.targets
        self.experts = nn.ModuleList(
            _Expert(max(shape.steps // part, 1), shape.leads, order, modes) for part in (4, 2, 1)
        )
        self.blend = nn.Linear(len(self.experts), 1)
        nn.init.constant_(self.blend.weight, 1 / len(self.experts))
        nn.init.zeros_(self.blend.bias)

    def forward(self, windows: Tensor) -> Tensor:
        series = windows.mT[:, : self.targets]
        level, spread = series.mean(-1, keepdim=True), (series.var(-1, keepdim=True, correction=0) + 1e-5).sqrt()
        normalised = (series - level) / spread
        blended: Tensor = self.blend(torch.stack([expert(normalised) for expert in self.experts], dim=-1))
        return blended[..., 0] * spread + level
