import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs

import surrogate_hub as sh
from surrogate_hub import kernels as k
from surrogate_hub.kernels.catalogue import kernel_from_json, kernel_to_json, user_code

A, B = np.random.default_rng(0).normal(size=(2, 7, 2))


class Kinked(k.Radial):
    def correlation(self, r):
        return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


class RBF(k.RBF):
    """Has a built-in's name and a built-in as its parent, but a formula of its own."""

    def correlation(self, r):
        return np.exp(-r)


@dataclass(frozen=True)
class Mixture(k.Radial):
    alpha: float = 1.3

    def correlation(self, r, alpha):
        return (1 + r**2 / (2 * alpha)) ** -alpha


class Dot(k.Custom):
    def function(self, a, b, variance=0.4):
        return variance * a @ b.T


TWINS = [
    (Kinked([0.7, 1.3], 1.7), k.Matern32([0.7, 1.3], 1.7)),
    (RBF(0.8, inputs=[1]), k.Matern12(0.8, inputs=[1])),
    (Mixture(0.8, 2, isotropic=True), k.RationalQuadratic(0.8, 2, 1.3, isotropic=True)),
    (Dot() + Kinked(), k.Linear(0.4) + k.Matern32()),
]


def evaluated(kernel):
    bound = kernel.bind(2)
    pairs, weights = bound.pairs(bound.values(), A, np.vstack([B, A[:1]])), np.arange(8.0)
    yield from (pairs.matrix, bound.diagonal(bound.values(), A))
    yield np.hstack([each.apply(weights) for each in pairs.derivatives()])
    yield pairs.input_gradient(np.tile(weights, (7, 1)))


@pytest.mark.parametrize(("own", "built_in"), TWINS)
def test_values_and_numerical_derivatives_match_the_analytic_ones(own, built_in):
    for found, expected in zip(evaluated(own), evaluated(built_in), strict=True):
        assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_fit_in_any_units_equals_that_of_the_same_built_in(backend):
    x, y = noisy_runs(40)
    x = x * [1e3, 1e-2] + 5
    own, built_in = (sh.fit(x, 50 * y, backend=backend, kernel=K()) for K in (Kinked, k.Matern32))
    assert_allclose(own.predict(x).mean, built_in.predict(x).mean, atol=1e-3)
    assert_allclose(pickle.loads(pickle.dumps(own)).predict(x).std, own.predict(x).std)


@pytest.mark.parametrize("backend", ["vecchia", "sklearn", "gpytorch", "gpjax", "hetgpy"])
@pytest.mark.parametrize("kernel", [Kinked(), RBF(), Dot()], ids=lambda kernel: kernel.name)
def test_other_backends_refuse_it_by_name(backend, kernel):
    with pytest.raises(sh.BackendError, match=f"kernel {kernel.name}. These do: auto, numpy"):
        sh.fit(*noisy_runs(20), backend=backend, kernel=kernel)


@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_model_file_opens_only_with_the_same_formula(backend, tmp_path):
    (x, y), path = noisy_runs(30), tmp_path / "model.npz"
    model = sh.fit(x, y, backend=backend, kernel=Kinked() + Dot())
    model.save(path)
    assert_allclose(sh.load(path, kernel=Kinked() + Dot()).predict(x).std, model.predict(x).std)
    with pytest.raises(sh.SurrogateError, match="custom kernel 'Kinked'"):
        sh.load(path)
    with pytest.raises(sh.SurrogateError, match="other covariances"):
        sh.load(path, kernel=RBF() + Dot())


def test_json_holds_the_parameters_and_the_caller_gives_the_code():
    kernel = Mixture(0.3, alpha=4, inputs=[1, 0], isotropic=True) * Dot(variance=3) + RBF([1, 2])
    described = json.loads(json.dumps(kernel_to_json(kernel)))
    restored = kernel_from_json(described, iter(user_code(Mixture() * Dot() + RBF())))
    assert_allclose(restored(A, B), kernel(A, B), rtol=0)
    for wrong in ([], [Kinked()], [np.dot]):
        with pytest.raises(sh.SurrogateError, match="custom kernel 'Mixture'"):
            kernel_from_json(described, iter(wrong))


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        (lambda self, r: 2 * np.exp(-r), "must be 1 at r = 0, not 2"),
        (lambda self, r: np.sin(r) / r, "must be 1 at r = 0, not nan"),
        (lambda self, r: 1.0, r"returned shape \(\)"),
        (lambda self, r, power: np.exp(-(r**power)), "Own failed.*power"),
        (k.Radial.correlation, "writes correlation"),
    ],
)
def test_a_faulty_formula_is_named(correlation, message):
    with pytest.raises(sh.SurrogateError, match=message):
        type("Own", (k.Radial,), {"correlation": correlation})()(A, B)
