"""The prior means of a GP."""

import numpy as np

from surrogate_hub.arrays import FloatArray

MEANS = ("constant", "zero", "linear")


def mean_terms(mean: str, columns: int) -> int:
    """Return how many coefficients a prior mean has."""
    return {"zero": 0, "constant": 1, "linear": 1 + columns}[mean]


def mean_basis(x: FloatArray, terms: int) -> FloatArray:
    """Return the first `terms` of the columns 1, x_1, ..., x_d."""
    basis = np.ones((len(x), terms))
    if terms > 1:
        basis[:, 1:] = x
    return basis


def prior_mean(x: FloatArray, coefficients: FloatArray) -> FloatArray:
    return mean_basis(x, len(coefficients)).dot(coefficients)


def describe_basis(x: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return `mean_basis` @ coefficients, in the NumPy that export can trace."""
    intercept = coefficients[:1].sum(axis=0)
    return intercept + x @ coefficients[1:] if len(coefficients) > 1 else intercept
