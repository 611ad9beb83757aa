"""Normal densities for many covariances at once, each a sum of scaled, fixed correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from surrogate_hub.arrays import FloatArray, spans

# A pattern of error joins the diagonal if its variance is below this share of the measurements'.
_NEGLIGIBLE = 0.01
JITTER = 1e-9
_CHUNK = 2**18


@dataclass(frozen=True, eq=False)
class Correlation:
    """factor factor' + diag(own), where factor is (N, rank) and the diagonal is one."""

    factor: FloatArray

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.empty((count, 0)))

    @classmethod
    def of(cls, matrix: FloatArray, ratio: float, own: FloatArray | float = 0.0) -> Self:
        """Keep what matters of an error of up to `ratio` times the measurements' variance.

        `own` is a part of the diagonal that is known to be independent.
        """
        values, vectors = np.linalg.eigh(matrix - own * np.eye(len(matrix)))
        values -= max(values[0], 0)
        kept = values > max(_NEGLIGIBLE / max(ratio, JITTER), JITTER)
        return cls(vectors[:, kept] * np.sqrt(values[kept]))

    @cached_property
    def own(self) -> FloatArray:
        return np.maximum(1 - np.vecdot(self.factor, self.factor), 0)


class Term(NamedTuple):
    """One source of error, with (m, N) standard deviations."""

    stds: FloatArray
    correlation: Correlation


def distances(residuals: FloatArray, terms: Sequence[Term]) -> tuple[FloatArray, FloatArray]:
    """Return r' S^-1 r and log det S for (m, N) residuals, where S sums the terms' covariances."""
    total = np.sqrt(sum(stds * stds for stds, _ in terms))
    diagonal = sum((stds / total) ** 2 * each.own for stds, each in terms) + JITTER
    weights = 1 / (total * np.sqrt(diagonal))
    white, log_determinant = residuals * weights, -2 * np.log(weights).sum(axis=1)
    squares = np.vecdot(white, white)
    shared = [Term(stds * weights, each) for stds, each in terms if each.factor.size]
    count, rank = white.shape[1], sum(each.factor.shape[1] for _, each in shared)
    if not rank:
        return squares, log_determinant
    # With U the whitened factors, solve with I + U'U (Woodbury) or I + U U', whichever is smaller.
    is_thin = 2 * rank < count
    size = rank if is_thin else count
    products = [] if is_thin else [each.factor @ each.factor.T for _, each in shared]
    for rows in spans(0, len(white), max(_CHUNK // (count * size), 1)):
        # The last row of the bordered matrix's factor is the solution; NumPy has no batched solve.
        bordered = np.zeros((len(white[rows]), size + 1, size + 1))
        if is_thin:
            u = np.concatenate([s[rows, None] * each.factor.T for s, each in shared], axis=1)
            bordered[:, :-1, :-1] = u @ u.swapaxes(1, 2)
            bordered[:, -1, :-1] = np.vecdot(u, white[rows, None])
        else:
            for (s, _), product in zip(shared, products, strict=True):
                bordered[:, :-1, :-1] += s[rows, None] * product * s[rows, :, None]
            bordered[:, -1, :-1] = white[rows]
        np.einsum("mii->mi", bordered)[:] += np.r_[np.ones(size), 1e300]
        lower = np.linalg.cholesky(bordered)
        solved = np.vecdot(lower[:, -1, :-1], lower[:, -1, :-1])
        squares[rows] = squares[rows] - solved if is_thin else solved
        log_determinant[rows] += 2 * np.log(lower.diagonal(0, 1, 2)[:, :-1]).sum(axis=1)
    return squares, log_determinant
