"""Compiled predictions from any GPJax posterior."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub_backends.gpjax_gp.session import compiled, in_float64, padded, power_of_two
from surrogate_hub_backends.library_gp.interface import Predictor

# New rows go in up to four blocks of one of these sizes, so no other size compiles anything.
_BLOCKS = (32, 192, 1024)


def _moments(posterior: Any, x: Any) -> tuple[Any, Any]:
    latent = posterior(x, covariance="diagonal")
    return latent.mean, latent.variance


def _gradients(posterior: Any, x: Any) -> tuple[Any, Any]:
    # Each prediction depends on its own row alone, so the derivatives of their sum serve.
    return jax.jacrev(lambda rows: tuple(part.sum() for part in _moments(posterior, rows)))(x)


def _covariance(posterior: Any, x: Any) -> Any:
    return posterior(x, covariance="dense").covariance()


class PosteriorPredictor(Predictor):
    chunk_rows = _BLOCKS[-1]

    def __init__(self, posterior: Any, mean: FloatArray, rows: int, device: Any) -> None:
        """Take the number of training or inducing rows that each new row meets."""
        self._posterior, self.mean, self._rows, self._device = posterior, mean, rows, device

    @property
    def native(self) -> Any:
        return self._posterior

    def _in_blocks(self, work: Callable[..., Any], x: FloatArray) -> tuple[FloatArray, FloatArray]:
        size = next(size for size in _BLOCKS if len(x) <= 4 * size)
        work = compiled(work, max(size, self._rows))
        with in_float64(self._device):
            blocks = [
                work(self._posterior, padded(x[rows], size)) for rows in spans(0, len(x), size)
            ]
            first, second = (np.concatenate(part)[: len(x)] for part in zip(*blocks, strict=True))
        return first, second

    def predict(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._in_blocks(_moments, x)

    def gradients(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._in_blocks(_gradients, x)

    def covariance(self, x: FloatArray) -> FloatArray:
        size = min(power_of_two(len(x)), -(-len(x) // 512) * 512)
        with in_float64(self._device):
            matrix = compiled(_covariance, max(size, self._rows))(self._posterior, padded(x, size))
        return np.asarray(matrix)[: len(x), : len(x)]
