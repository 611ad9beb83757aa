"""Our kernels as scikit-learn's: its own classes where they have the same formula."""

import operator
from functools import reduce
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as sk

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels import Kernel, Leaf, Sum
from surrogate_hub.kernels.base import Composite
from surrogate_hub.kernels.pairs import Dense, Derivative, SquaredOffsets

_SMOOTHNESS = {"Matern12": 0.5, "Matern32": 1.5, "Matern52": 2.5}
_BOUNDS = (1e-5, 1e5)  # scikit-learn's default. Only a user who refits the native model meets it.


def translate(kernel: Kernel, columns: int) -> Any:
    """Return the counterpart of a bound kernel that has its values."""
    if isinstance(kernel, Composite):
        combine = operator.add if isinstance(kernel, Sum) else operator.mul
        return reduce(combine, (translate(part, columns) for part in kernel.parts))
    assert isinstance(kernel, Leaf)
    own = _built_in(kernel, columns)
    if own is None:
        return Formula(kernel, kernel.values())
    return own * sk.ConstantKernel(kernel.values()[-1])


def theta_slots(kernel: Kernel, columns: int) -> IntArray:
    """Return the slot behind each entry of the counterpart's `theta`, which is in name order."""
    numbered = kernel.fixed_at(np.arange(1, len(kernel.slots) + 1))
    return np.rint(np.exp(translate(numbered, columns).theta)).astype(np.intp) - 1


def _built_in(leaf: Leaf, columns: int) -> Any:
    """Return scikit-learn's own kernel without the variance, or None if it has none."""
    if leaf.inputs != tuple(range(columns)):
        return None
    name, shape = type(leaf).__name__, leaf.values()[:-1]
    lengthscale = shape[0] if len(shape) == 1 else shape
    if name == "RBF":
        return sk.RBF(lengthscale)
    if name in _SMOOTHNESS:
        return sk.Matern(lengthscale, nu=_SMOOTHNESS[name])
    if name == "RationalQuadratic" and len(shape) == 2:
        return sk.RationalQuadratic(*shape)
    if name == "Periodic" and columns == 1:  # With more inputs, its own is not a covariance.
        return sk.ExpSineSquared(*shape)
    return sk.DotProduct(0.0, "fixed") if name == "Linear" else None


class Formula(sk.Kernel):
    """One of our kernels that scikit-learn lacks, written to its interface for new kernels."""

    def __init__(self, leaf: Leaf, values: FloatArray) -> None:
        self.leaf, self.values = leaf, values

    @property
    def hyperparameter_values(self) -> Any:
        count = np.size(self.values)
        return sk.Hyperparameter("values", "numeric", _BOUNDS if count else "fixed", count)

    def __call__(
        self, X: FloatArray, Y: FloatArray | None = None, eval_gradient: bool = False
    ) -> Any:
        pairs = self.leaf.pairs(np.atleast_1d(self.values), X, X if Y is None else Y)
        if not eval_gradient:
            return pairs.matrix
        layers = map(_written_out, pairs.derivatives())
        return pairs.matrix, np.dstack([np.empty((len(X), len(X), 0)), *layers])

    def diag(self, X: FloatArray) -> FloatArray:
        return self.leaf.diagonal(np.atleast_1d(self.values), X)

    def is_stationary(self) -> bool:
        return self.leaf.shift_invariant

    def __repr__(self) -> str:
        return repr(self.leaf.fixed_at(self.values))


def _written_out(derivative: Derivative) -> FloatArray:
    if isinstance(derivative, SquaredOffsets):
        return derivative.slope[..., None] * (derivative.a[:, None] - derivative.b) ** 2
    assert isinstance(derivative, Dense)
    return derivative.matrix


class TrainingNoise(sk.Kernel):
    """Noise on the training rows alone: level * relative + jitter. Its `theta` is those two."""

    def __init__(self, relative: FloatArray, levels: FloatArray) -> None:
        self.relative, self.levels = relative, levels

    @property
    def hyperparameter_levels(self) -> Any:
        return sk.Hyperparameter("levels", "numeric", _BOUNDS, 2)

    def __call__(self, X: FloatArray, Y: None = None, eval_gradient: bool = False) -> Any:
        matrix = np.diag(self.diag(X))
        if not eval_gradient:
            return matrix
        gradient, rows = np.zeros((len(X), len(X), 2)), np.arange(len(X))
        gradient[rows, rows, 0], gradient[rows, rows, 1] = (
            self.levels[0] * self.relative,
            self.levels[1],
        )
        return matrix, gradient

    def diag(self, X: FloatArray) -> FloatArray:
        return self.levels[0] * self.relative + self.levels[1]

    def is_stationary(self) -> bool:
        return False
