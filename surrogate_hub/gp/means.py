"""The posterior means of one or more exact GPs on the same settings."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.kernels import Covariance
from surrogate_hub.kernels.expansion import Covariances, expand
from surrogate_hub.threads import Result, parallel_map, serial_blas

# BLAS starts no threads of its own for so few covariances, and holding it costs as much as they do.
_FEW_PAIRS = 4096


def each_chunk(work: Callable[[FloatArray], Result], x: FloatArray, settings: int) -> list[Result]:
    """Share the rows of x among threads, in chunks whose covariances take bounded memory."""
    if len(x) <= 1 and settings <= _FEW_PAIRS:
        return [work(x)]
    chunks = spans(0, max(len(x), 1), max(256, 2**17 // settings))
    with serial_blas():
        return parallel_map(lambda rows: work(x[rows]), chunks)


class PosteriorMeans:
    """The (p, m) values of prior mean + k(x, settings) K^-1 r, for p kernels.

    Args:
        weights: (p, n) K^-1 r.
        priors: (p, terms) the coefficients of `mean_basis`.
    """

    def __init__(
        self,
        kernels: Sequence[Covariance],
        settings: FloatArray,
        weights: FloatArray,
        priors: FloatArray,
    ) -> None:
        self._expansion, self._size = expand(kernels, settings, weights), len(settings)
        self._intercepts = priors[:, :1].sum(axis=1, keepdims=True)
        self._slopes = priors[:, 1:] if priors.shape[1] > 1 else None

    def _prior(self, x: FloatArray) -> FloatArray:
        return self._intercepts if self._slopes is None else self._intercepts + self._slopes @ x.T

    def __call__(self, x: FloatArray) -> FloatArray:
        return _joined(each_chunk(self._expansion, x, self._size)) + self._prior(x)

    def with_covariances(
        self, x: FloatArray, members: Iterable[int]
    ) -> tuple[FloatArray, Covariances]:
        """Return the means at one chunk of rows, and some members' (n, m) covariances."""
        wanted = {i: np.zeros((self._size, len(x))) for i in members}
        return self._expansion(x, wanted) + self._prior(x), wanted

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        parts = each_chunk(self._expansion.with_gradient, x, self._size)
        values, slopes = map(_joined, zip(*parts, strict=True))
        if self._slopes is not None:
            slopes += self._slopes[:, None]
        return values + self._prior(x), slopes


def _joined(chunks: Sequence[FloatArray]) -> FloatArray:
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks, axis=1)
