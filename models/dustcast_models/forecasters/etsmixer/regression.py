"""Robust ridge regressions for every knot at once, on blocks of terms."""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from dustcast_models.data.arrays import Floats

# Errors beyond this count by their size and not its square, so the fit is close to the median.
_HUBER = 0.2
_ITERATIONS = 8


def spans(blocks: Sequence[Floats]) -> list[slice]:
    """Where each block's terms lie among all."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(block.shape[-1] for block in blocks)])]


def combine(blocks: Sequence[Floats], weights: Floats) -> Floats:
    """[knots, samples]. A block is [samples, terms], or [knots, samples, terms] if its terms differ by knot.

    `weights` is [knots, terms], and may go on beyond the blocks.
    """
    total = np.zeros((len(weights), blocks[0].shape[-2]), dtype=np.float32)
    for block, span in zip(blocks, spans(blocks), strict=True):
        total += weights[:, span] @ block.T if block.ndim == 2 else (block @ weights[:, span, None])[..., 0]
    return total


class Regression:
    """`truth` is [knots, samples], NaN where unknown."""

    def __init__(self, blocks: Sequence[Floats], truth: Floats, importance: Floats) -> None:
        self.blocks, self.truth, self.spans = blocks, truth, spans(blocks)
        self.importance = importance / max(importance.sum(), 1e-9)
        self.gram = np.empty((len(truth), self.spans[-1].stop, self.spans[-1].stop))
        weighted = [(block * self.importance[:, None]).swapaxes(-1, -2) for block in blocks]
        for one, other in combinations_with_replacement(range(len(blocks)), 2):
            product = weighted[one] @ blocks[other]
            self.gram[:, self.spans[one], self.spans[other]] = product
            self.gram[:, self.spans[other], self.spans[one]] = product.swapaxes(-1, -2)

    def solve(self, count: int, prior: Floats, ridge: Floats) -> Floats:
        """`prior` is [knots, terms]. The weights of the first `count` blocks are fitted, and the others keep it."""
        blocks, size = self.blocks[:count], self.spans[count - 1].stop
        # Only errors inside the Huber range add curvature, so a Newton step may be somewhat longer than for squares.
        inverse = np.linalg.inv(0.7 * self.gram[:, :size, :size] + np.diag(ridge[:size]))
        weights = prior.copy()
        for _ in range(_ITERATIONS):
            errors = np.nan_to_num(np.clip(self.truth - combine(blocks, weights), -_HUBER, _HUBER)) * self.importance
            pull = np.hstack(
                [errors @ block if block.ndim == 2 else (errors[:, None] @ block)[:, 0] for block in blocks]
            )
            weights[:, :size] += np.einsum("kij,kj->ki", inverse, pull - (ridge * (weights - prior))[:, :size])
        return weights
