import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as reference

from surrogate_hub import Fixed, Parameter, SurrogateError
from surrogate_hub import kernels as k
from surrogate_hub.kernels.catalogue import kernel_from_json, kernel_to_json

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(9, 3)), RNG.normal(size=(6, 3))
SCALES = [0.7, 1.3, 2.1]


def cauchy(a, b, width=1.5, height=0.8):
    return height / (1 + ((a[:, None] - b) ** 2).sum(axis=-1) / width**2)


def on_each_input(make):
    return lambda a, b: np.prod([make(j)(a[:, [j]], b[:, [j]]) for j in range(3)], axis=0)


FORMULAS = [
    (k.RBF(SCALES, 1.7), 1.7 * reference.RBF(SCALES)),
    (k.RBF(0.02, isotropic=True), reference.RBF(0.02)),
    (k.Matern12(SCALES, 1.7), 1.7 * reference.Matern(SCALES, nu=0.5)),
    (k.Matern32(SCALES, 1.7), 1.7 * reference.Matern(SCALES, nu=1.5)),
    (k.Matern52(SCALES, 1.7), 1.7 * reference.Matern(SCALES, nu=2.5)),
    (k.Matern52(0.9, isotropic=True), reference.Matern(0.9, nu=2.5)),
    (k.RationalQuadratic(0.8, 1.7, 1.3), 1.7 * reference.RationalQuadratic(0.8, 1.3)),
    (k.Linear(0.4), 0.4 * reference.DotProduct(0)),
    (k.Periodic(SCALES, 0.9), on_each_input(lambda j: reference.ExpSineSquared(SCALES[j], 0.9))),
    (
        k.Periodic(1.2, 0.9, isotropic=True),
        on_each_input(lambda j: reference.ExpSineSquared(1.2, 0.9)),
    ),
    (k.ProductMatern32(SCALES), on_each_input(lambda j: reference.Matern(SCALES[j], nu=1.5))),
    (k.ProductMatern52(2, isotropic=True), on_each_input(lambda j: reference.Matern(2, nu=2.5))),
    (
        (k.RBF(SCALES, 2) + k.Linear(0.3)) * k.Matern32(SCALES),
        (2 * reference.RBF(SCALES) + 0.3 * reference.DotProduct(0))
        * reference.Matern(SCALES, nu=1.5),
    ),
    (
        k.RBF([0.5, 2], inputs=[2, 0]),
        lambda a, b: reference.RBF([0.5, 2])(a[:, [2, 0]], b[:, [2, 0]]),
    ),
    (k.Custom(cauchy), 0.8 * reference.RationalQuadratic(1.5 / 2**0.5, 1)),
]
KERNELS = [kernel for kernel, _ in FORMULAS]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: repr(kernel)[:14])


@pytest.mark.parametrize(("kernel", "expected"), FORMULAS)
def test_matches_scikit_learn(kernel, expected):
    assert_allclose(kernel(A, B), expected(A, B), atol=1e-13)
    bound = kernel.bind(3)
    assert_allclose(bound.diagonal(bound.values(), A), expected(A, A).diagonal(), atol=1e-13)


@each_kernel
def test_parameter_derivatives_match_differences(kernel):
    kernel = kernel.bind(3)
    kernel = kernel.with_parameters([Parameter(value) for value in kernel.values()])
    values, weights = kernel.values(), np.random.default_rng(1).normal(size=(9, 6))
    differences = (
        np.array(
            [
                kernel.pairs(values * step, A, B).matrix - kernel.pairs(values / step, A, B).matrix
                for step in np.exp(1e-6 * np.eye(len(values)))
            ]
        )
        / 2e-6
    )
    derivatives = list(kernel.pairs(values, A, B).derivatives())
    totals = np.concatenate([each.totals(weights) for each in derivatives])
    down = np.hstack([each.apply(weights[0]) for each in derivatives])
    across = np.hstack([each.transposed().apply(weights[:, 0]) for each in derivatives])
    assert_allclose(totals, (differences * weights).sum(axis=(1, 2)), atol=1e-6)
    assert_allclose(down, (differences @ weights[0]).T, atol=1e-6)
    assert_allclose(across, (weights[:, 0] @ differences).T, atol=1e-6)


@each_kernel
def test_input_gradient_matches_differences(kernel):
    bound, weights = kernel.bind(3), np.random.default_rng(1).normal(size=(9, 6))
    changes = [(kernel(A + step, B) - kernel(A - step, B)) / 2e-6 for step in 1e-6 * np.eye(3)]
    gradient = bound.pairs(bound.values(), A, B).input_gradient(weights)
    assert_allclose(gradient, (np.array(changes) * weights).sum(axis=2).T, atol=1e-6)


@each_kernel
def test_survives_json(kernel):
    restored = kernel_from_json(json.loads(json.dumps(kernel_to_json(kernel))), iter([cauchy]))
    assert restored == kernel


@pytest.mark.parametrize("kernel", [k.RBF(SCALES), k.Matern12(SCALES), k.Periodic(1, 0.9)])
def test_keeps_its_digits_far_from_the_origin(kernel):
    a, b = (np.round(each * 64) / 64 for each in (A, B))
    assert_allclose(kernel(a + 2**30, b + 2**30), kernel(a, b), atol=1e-13)


def test_prior_draws_have_the_kernels_covariance():
    kernel, x = k.RBF(0.3, 2.0), np.linspace(0, 1, 40)
    draws = kernel.sample_prior(x, 20_000, seed=3)
    # The standard error of each entry is at most 2 sqrt(2 / 20000) = 0.02.
    assert_allclose(np.cov(draws.T), kernel(x), atol=0.08)
    assert (kernel.sample_prior(x, 20_000, seed=3) == draws).all()


def test_a_product_learns_one_variance():
    slots = (k.RBF() * k.Periodic(variance=2.0) * k.Matern12()).bind(1).slots
    assert [s.parameter.fixed for s in slots if s.name == "variance"] == [True, False, True]


def test_names_compose():
    assert k.as_kernel("rbf + Periodic*Matérn 5/2") == k.RBF() + k.Periodic() * k.Matern52()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: k.RBF(-1), "positive and finite, not -1"),
        (lambda: k.RBF(Fixed(0)), "lengthscale of RBF must be positive"),
        (lambda: k.RBF([1, 2], isotropic=True), "is one number"),
        (lambda: k.RBF([1, 2])(A), "2 values of lengthscale for 3 inputs"),
        (lambda: k.RBF(inputs=[5])(A), "input 5"),
        (lambda: Parameter(5, bounds=(1, 2)), "outside its bounds"),
        (lambda: Parameter(bounds=(2, 1)), "rising order"),
        (lambda: k.as_kernel("matern25"), "Did you mean 'Matern"),
        (lambda: k.Custom(cauchy, depth=1), "depth"),
        (lambda: k.Custom(lambda a, b: a)(A, B), r"returned shape \(9, 3\)"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(SurrogateError, match=message):
        mistake()


def test_rows_of_another_width_are_refused():
    with pytest.raises(SurrogateError, match="a has 3 inputs, but b has 1"):
        k.RBF()(A, B[0])
