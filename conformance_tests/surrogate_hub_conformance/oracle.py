"""The textbook GP, written to be obviously right: dense matrices, all rows, no shortcuts.

It reads a kernel's numbers, but calls none of its numerical methods and nothing of any backend.
Every formula also takes complex inputs, which gives exact derivatives by a complex step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels import Custom, Kernel, Leaf, Product, Sum

_COMPLEX_STEP = 1e-30


def _matern32(r: Any) -> Any:
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def _matern52(r: Any) -> Any:
    return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)


def _squared(offsets: Any, lengthscale: Any) -> Any:
    return ((offsets / lengthscale) ** 2).sum(axis=-1)


def _each(offsets: Any, lengthscale: Any) -> Any:
    return np.sqrt((offsets / lengthscale) ** 2)  # abs() would drop a complex step.


_CORRELATIONS: dict[str, Callable[..., Any]] = {
    "RBF": lambda d, lengthscale: np.exp(-_squared(d, lengthscale) / 2),
    "Matern12": lambda d, lengthscale: np.exp(-np.sqrt(_squared(d, lengthscale))),
    "Matern32": lambda d, lengthscale: _matern32(np.sqrt(_squared(d, lengthscale))),
    "Matern52": lambda d, lengthscale: _matern52(np.sqrt(_squared(d, lengthscale))),
    "ProductMatern32": lambda d, lengthscale: _matern32(_each(d, lengthscale)).prod(axis=-1),
    "ProductMatern52": lambda d, lengthscale: _matern52(_each(d, lengthscale)).prod(axis=-1),
    "RationalQuadratic": lambda d, lengthscale, alpha: (
        (1 + _squared(d, lengthscale) / (2 * alpha)) ** -alpha
    ),
    "Periodic": lambda d, lengthscale, period: np.exp(
        -2 * _squared(np.sin(np.pi * d / period), lengthscale)
    ),
}


def prior_covariance(kernel: Kernel, a: Any, b: Any) -> Any:
    """Return the (n, m) covariances of a bound kernel between a (n, d) and b (m, d)."""
    if isinstance(kernel, Sum | Product):
        parts = [prior_covariance(part, a, b) for part in kernel.parts]
        return np.sum(parts, axis=0) if isinstance(kernel, Sum) else np.prod(parts, axis=0)
    assert isinstance(kernel, Leaf)
    a, b = a[:, kernel.inputs], b[:, kernel.inputs]
    numbers = {
        name: np.array([each.value for each in given]) if isinstance(given, tuple) else given.value
        for name, given in kernel.settings().items()
    }
    if isinstance(kernel, Custom):
        return kernel.function(a, b, **numbers)
    variance = numbers.pop("variance")
    if kernel.name == "Linear":
        return variance * a @ b.T
    return variance * _CORRELATIONS[kernel.name](a[:, None] - b[None], **numbers)


@dataclass(frozen=True)
class Oracle:
    """The posterior given x (n, d), y (n,) and each row's noise variance (n,)."""

    kernel: Kernel
    mean_name: str
    x: FloatArray
    y: FloatArray
    noise: FloatArray

    def on_rows(self, rows: Any) -> "Oracle":
        return replace(self, x=self.x[rows], y=self.y[rows], noise=self.noise[rows])

    def _basis(self, x: Any) -> Any:
        terms = {"zero": 0, "constant": 1, "linear": None}[self.mean_name]
        return np.column_stack([np.ones(len(x)), x])[:, :terms]

    @cached_property
    def _matrix(self) -> FloatArray:
        return prior_covariance(self.kernel, self.x, self.x) + np.diag(self.noise)

    def _solve(self, right: Any) -> Any:
        return np.linalg.solve(self._matrix, right)

    @cached_property
    def _normal_matrix(self) -> FloatArray:
        return self._basis(self.x).T @ self._solve(self._basis(self.x))

    @cached_property
    def coefficients(self) -> FloatArray:
        """The prior mean's coefficients, by generalised least squares."""
        right = self._basis(self.x).T @ self._solve(self.y)
        return np.linalg.solve(self._normal_matrix, right).astype(np.float64)

    @cached_property
    def _residuals(self) -> FloatArray:
        return self.y - self._basis(self.x) @ self.coefficients

    @cached_property
    def condition_number(self) -> float:
        """How much the two solves can magnify a rounding error."""
        matrices = [self._matrix, self._normal_matrix]
        return float(sum(np.linalg.cond(matrix) for matrix in matrices if matrix.size))

    def mean(self, x: Any) -> Any:
        cross = prior_covariance(self.kernel, x, self.x)
        return self._basis(x) @ self.coefficients + cross @ self._solve(self._residuals)

    def covariance(self, x: Any) -> Any:
        cross = prior_covariance(self.kernel, x, self.x)
        return prior_covariance(self.kernel, x, x) - cross @ self._solve(cross.T)

    def variance(self, x: Any) -> Any:
        return self.covariance(x).diagonal()

    def log_likelihood(self) -> float:
        misfit = self._residuals @ self._solve(self._residuals)
        return float(-(misfit + np.linalg.slogdet(2 * np.pi * self._matrix)[1]) / 2)


def slopes(function: Callable[[Any], Any], x: FloatArray) -> FloatArray:
    """Return the (m, d) derivatives of a function that maps each row of x to one number."""
    steps = 1j * _COMPLEX_STEP * np.eye(x.shape[1])
    return np.column_stack([function(x + step).imag for step in steps]) / _COMPLEX_STEP
