import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

from surrogate_hub.export.graph import evaluate, schedule
from surrogate_hub.export.tracing import inputs

X = np.r_[np.linspace(-9, 9, 73), 1e-12, -1e-9, 3e-17, 30, -30].reshape(-1, 3)
KNOTS = np.array([-7.0, -2, 0, 0.25, 4, 8])


@pytest.mark.parametrize(
    "formula",
    [
        *(np.expm1, np.floor, np.sign, ndtr),
        lambda x: np.log1p(x**2),
        lambda x: np.cos(x) + 2,
        lambda x: np.hypot(1e200 * x, 1e199),
        lambda x: np.searchsorted(KNOTS, x),
        lambda x: np.searchsorted(KNOTS, x, side="right"),
        lambda x: np.interp(x, KNOTS, KNOTS**2 + 1),
        lambda x: ((x >= 0) & ~(x > 4)) | (x <= -9),
        lambda x: np.column_stack([x[:, ::-1], np.ones(len(x))])[:, [3, 0]],
    ],
)
def test_a_traced_formula_gives_what_numpy_does(formula):
    assert_allclose(evaluate([formula(inputs(3)).step], X)[0], formula(X), rtol=1e-11)


def test_one_output_needs_no_step_of_another():
    x = inputs(2)
    first = np.column_stack([np.exp(x[:, 0]), np.sin(x[:, 1])])[:, 0]
    assert [step.operation for step in schedule([first.step])] == ["input", "take", "exp"]


@pytest.mark.parametrize(
    "formula", [np.arctan, np.array, lambda x: x[0], lambda x: x.sum(axis=0), lambda x: x * X]
)
def test_what_cannot_be_recorded_raises(formula):
    with pytest.raises(TypeError):
        formula(inputs(3))
