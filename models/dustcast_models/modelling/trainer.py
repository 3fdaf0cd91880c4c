"""The one loop that fits a torch network."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dustcast_models.data.arrays import Ints
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress

Loss = Callable[[Tensor], Tensor]
"""Takes the numbers of a batch's samples and gives their mean loss. `network.training` is false during checks."""

_CHECK_BATCH = 1024


@dataclass(frozen=True)
class Schedule:
    """`patience` counts checks without a gain. With `averaging`, the weights kept are a moving average of that decay.

    `seconds` is a budget of wall time. A run that reaches it is not repeatable.
    """

    max_steps: int = 2000
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    check_every: int = 100
    patience: int = 5
    averaging: float = 0.0
    most_checked: int = 4096
    seconds: float | None = None


@dataclass(frozen=True)
class Trained:
    """The best loss on the held-out samples, the step that reached it, and the steps taken."""

    loss: float
    best_step: int
    steps: int


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build and train a network inside this, and the result depends on the seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def train_network(
    network: nn.Module,
    loss: Loss,
    split: tuple[Ints, Ints],
    schedule: Schedule,
    progress: Progress = no_progress,
    stage: str = "Training",
) -> Trained:
    """Fits on the first samples of `split`, and leaves the network in eval mode as it was when best on the second.

    With nothing in the second, it takes every step and keeps the last weights.
    """
    fit, held = (torch.from_numpy(part) for part in split)
    held = held[:: max(1, math.ceil(len(held) / schedule.most_checked))]
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)
    average = [weight.detach().clone() for weight in weights] if schedule.averaging else []
    best, best_step, best_state = math.inf, 0, None
    started, step = time.monotonic(), 0
    for step, batch in zip(range(1, schedule.max_steps + 1), _batches(fit, schedule.batch_size), strict=False):
        if not network.training:
            network.train()
        optimiser.zero_grad()
        torch.autograd.backward(loss(batch))
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        if average:
            with torch.no_grad():
                torch._foreach_lerp_(average, list(weights), 1 - schedule.averaging)
        spent = (time.monotonic() - started) / schedule.seconds if schedule.seconds else 0.0
        if step % schedule.check_every and step < schedule.max_steps and spent < 1:
            continue
        with _swapped(weights, average):
            checked = _mean_loss(network, loss, held)
            if checked < best or not len(held):
                best, best_step = checked, step
                best_state = {name: value.clone() for name, value in network.state_dict().items()}
        progress(stage, min(1.0, max(step / schedule.max_steps, spent)))
        if spent >= 1 or step - best_step >= schedule.patience * schedule.check_every:
            break
    if best_state is None:
        raise DustcastError("Training diverged: the loss was never a finite number. Check the data for wild values.")
    network.load_state_dict(best_state)
    network.eval()
    progress(stage, 1.0)
    return Trained(best, best_step, step)


def asymmetric_loss(predicted: Tensor, truth: Tensor, under_penalty: float) -> Tensor:
    """Eq. 5 of the E-TSMixer paper, for each element: the squared error, times λ where the forecast is too low."""
    error = predicted - truth
    return error.square() * torch.where(error < 0, under_penalty, 1.0)


def network_arrays(network: nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    return {prefix + name: value.cpu().numpy() for name, value in network.state_dict().items()}


def restore_network(network: nn.Module, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
    network.load_state_dict({name: torch.from_numpy(arrays[prefix + name]) for name in network.state_dict()})
    network.eval()


def _batches(samples: Tensor, size: int) -> Iterator[Tensor]:
    while len(samples):
        shuffled = samples[torch.randperm(len(samples))]
        yield from torch.split(shuffled[: max(size, len(samples) - len(samples) % size)], size)


@torch.no_grad()
def _mean_loss(network: nn.Module, loss: Loss, samples: Tensor) -> float:
    network.eval()
    if not len(samples):
        return math.nan
    return sum(float(loss(batch)) * len(batch) for batch in torch.split(samples, _CHECK_BATCH)) / len(samples)


@contextmanager
def _swapped(weights: list[nn.Parameter], others: list[Tensor]) -> Iterator[None]:
    own = [weight.data for weight in weights]
    for weight, other in zip(weights, others, strict=False):
        weight.data = other
    yield
    for weight, data in zip(weights, own, strict=True):
        weight.data = data
