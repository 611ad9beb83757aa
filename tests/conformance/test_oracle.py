"""The oracle is what everything else is judged by, so it has references of its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from surrogate_hub_conformance.case import LAYOUTS, Case
from surrogate_hub_conformance.formulas import parse
from surrogate_hub_conformance.oracle import prior_covariance, slopes


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [  # Between (0, 0) and (3, 4), worked from the formulas.
        ("RBF(shared)", [5, 2], 2 * np.exp(-0.5)),
        ("Matern12", [3, 4, 1], np.exp(-(2**0.5))),
        ("Matern32(shared)", [5 * 3**0.5, 1], 2 / np.e),
        ("Matern52(1)", [4 * 5**0.5, 1], 7 / 3 / np.e),
        ("ProductMatern32", [3 * 3**0.5, 4 * 3**0.5, 1], (2 / np.e) ** 2),
        ("RationalQuadratic(shared)", [5, 0.5, 1], 0.5**0.5),
        ("Periodic", [1, 2, 6, 4, 1], np.exp(-2)),
        ("Linear + Matern12(0) * Matern12(1)", [9, 3, 2, 4, 3], 6 * np.exp(-2)),
    ],
)
def test_kernel_values(formula, values, expected):
    kernel = parse(formula).bind(2).fixed_at(values)
    assert_allclose(prior_covariance(kernel, np.zeros((1, 2)), np.array([[3.0, 4]])), [[expected]])


def test_the_posterior_is_a_ratio_of_joint_densities():
    case = Case(kernel="Matern32 + Linear", mean="linear", layout="replicated")
    oracle, new, value = case.oracle(), case.x_fresh[:1], 0.3

    def density(x, y, noise):
        mean = np.column_stack([np.ones(len(x)), x]) @ oracle.coefficients
        covariance = prior_covariance(oracle.kernel, x, x) + np.diag(noise)
        return multivariate_normal(mean, covariance).logpdf(y)

    joint = density(np.vstack([case.x, new]), [*case.y, value], [*oracle.noise, 0])
    conditional = multivariate_normal(oracle.mean(new), oracle.covariance(new)).logpdf(value)
    assert_allclose(oracle.log_likelihood(), density(case.x, case.y, oracle.noise))
    assert_allclose(conditional, joint - oracle.log_likelihood())


def test_complex_steps_give_the_slopes_of_a_kernel_with_absolute_values():
    case = Case(kernel="ProductMatern52 * Periodic(0)")
    variance, x = case.oracle().variance, case.x_fresh[:5]
    differences = [(variance(x + h) - variance(x - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    assert_allclose(slopes(variance, x), np.transpose(differences), atol=1e-7)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [2, 3, 24])
def test_no_layout_has_a_constant_column(layout, rows):
    """The core drops those, so a backend never meets one."""
    x = Case(layout=layout, rows=rows, columns=3).x
    assert x.shape == (rows, 3)
    assert np.ptp(x, axis=0).min() > 0
