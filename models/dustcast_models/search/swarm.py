"""Particle swarm optimisation (PSO) and its quantum-behaved form (QPSO). They differ only in how particles move."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress
from dustcast_models.modelling.search_space import Space
from dustcast_models.search.journal import Journal

# Clerc and Kennedy's constriction values, under which a swarm converges without a speed limit.
_INERTIA, _PULL = 0.7298, 1.4962
# QPSO's contraction-expansion coefficient. It is constant, so that adding rounds continues the same search.
_CONTRACTION = 0.75


class _Swarm:
    """Particles in the unit cube, and the best place that each has seen."""

    def __init__(self, space: Space, particles: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.positions = self.random.random((particles, len(space)))
        self.positions[0] = [dimension.position(dimension.default) for dimension in space.values()]
        self.velocities = (self.random.random(self.positions.shape) - self.positions) / 2
        self.bests = self.positions.copy()
        self.scores = np.full(particles, np.inf)

    @property
    def leader(self) -> np.ndarray:
        return np.asarray(self.bests[self.scores.argmin()])

    def fly(self) -> None:
        own, social = self.random.random((2, *self.positions.shape))
        pull = own * (self.bests - self.positions) + social * (self.leader - self.positions)
        self.velocities = _INERTIA * self.velocities + _PULL * pull
        moved = self.positions + self.velocities
        self.positions = moved.clip(0, 1)
        self.velocities[moved != self.positions] *= -0.5

    def jump(self) -> None:
        share, draw, side = self.random.random((3, *self.positions.shape))
        attractors = share * self.bests + (1 - share) * self.leader
        reach = _CONTRACTION * np.abs(self.bests.mean(axis=0) - self.positions) * -np.log1p(-draw)
        self.positions = (attractors + np.where(side < 0.5, reach, -reach)).clip(0, 1)


_MOVES = {"pso": _Swarm.fly, "qpso": _Swarm.jump}


@dataclass(frozen=True)
class Search:
    """At most `particles` × `rounds` trials. None but the first starts after `seconds` have passed."""

    method: str = "pso"
    particles: int = 6
    rounds: int = 5
    seconds: float = 600
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in _MOVES:
            raise DustcastError(f"There is no search called {self.method!r}. Choose {' or '.join(_MOVES)}.")
        if self.particles < 2 or self.rounds < 1 or not self.seconds > 0:
            raise DustcastError("A search needs at least 2 particles, 1 round and some time.")


@dataclass(frozen=True)
class Found:
    """`default_score` is that of the space's defaults. `finished` is false if time ran out."""

    options: dict[str, float]
    score: float
    default_score: float
    trials: int
    finished: bool


def minimise(
    objective: Callable[[dict[str, float]], float],
    space: Space,
    search: Search,
    progress: Progress = no_progress,
    journal: Journal | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Found:
    """Options that the journal holds are not tried again. A score of NaN counts as a failed trial."""
    journal = journal or Journal()
    swarm = _Swarm(space, search.particles, search.seed)
    stage, began = f"Searching by {search.method.upper()}", clock()
    planned = search.particles * search.rounds
    scores: list[float] = []

    def options_at(position: np.ndarray) -> dict[str, float]:
        return {name: space[name].value(float(place)) for name, place in zip(space, position, strict=True)}

    for trial in range(planned):
        particle = trial % search.particles
        if trial and not particle:
            _MOVES[search.method](swarm)
        options, spent = options_at(swarm.positions[particle]), (clock() - began) / search.seconds
        score = journal.score(options)
        if score is None:
            if trial and spent >= 1:
                break
            progress(stage, min(max(trial / planned, spent), 1))
            score = objective(options)
            score = score if math.isfinite(score) else math.inf
            journal.record(options, score)
        scores.append(score)
        if score < swarm.scores[particle]:
            swarm.scores[particle], swarm.bests[particle] = score, swarm.positions[particle]
    progress(stage, 1)
    if min(scores) == math.inf:
        raise DustcastError(f"None of the search's {len(scores)} trials gave a score.")
    return Found(options_at(swarm.leader), min(scores), scores[0], len(scores), len(scores) == planned)
