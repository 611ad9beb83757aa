"""The inducing-point models, and the devices, of `gpytorch` and `gpjax`."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import inner_points, noisy_runs, smooth
from scipy.stats import multivariate_normal
from surrogate_hub_backends.library_gp.inducing_model import Batch, Sparse, VariationalDistribution

import surrogate_hub as sh
from surrogate_hub import Fixed, Parameter
from surrogate_hub import kernels as k


@cache
def fitted(library, batch_size=None):
    options = {"inducing": 20, "batch_size": batch_size, "steps": 40}
    return sh.fit(*noisy_runs(1500), backend=library, **options)


@pytest.mark.parametrize("batch_size", [None, 128])
def test_learns_the_signal_and_the_noise(autodiff_library, batch_size):
    new = inner_points(200)
    prediction = fitted(autodiff_library, batch_size).predict(new)
    errors = prediction.mean - smooth(new)
    assert errors.std() < 0.02
    assert np.mean(np.abs(errors) < 3 * prediction.latent_std) > 0.9
    assert_allclose(prediction.noise_std, 0.1, rtol=0.1)


def test_both_objectives_are_titsias_bound(autodiff_library):
    (x, y), kernel = noisy_runs(64), k.RBF([0.3, 0.6], 1.7).bind(2)
    model = Sparse(np.array([0.3, 0.6, 1.7, 0.05]), np.array([0.4]), x[:9] + 0.01)
    engine = sh.backends()[autodiff_library].load()().sparse_engine(kernel, 1e-8)
    rows, cross = Batch(x, y, np.ones(64)), kernel(x, model.sites)
    explained = cross @ np.linalg.solve(kernel(model.sites) + 1e-8 * np.eye(9), cross.T)
    expected = multivariate_normal(np.full(64, 0.4), explained + 0.05 * np.eye(64)).logpdf(y)
    bound, gradient = engine.collapsed_bound(model, rows)
    assert bound == pytest.approx(expected - (1.7 - explained.diagonal()).sum() / 0.1, abs=1e-7)

    step = Sparse(*(1e-6 * np.cos(np.arange(part.size)).reshape(part.shape) for part in model))
    moved = Sparse(model.values * np.exp(step.values), model.mean + step.mean, model[2] + step[2])
    promised = sum(np.vdot(a, b) for a, b in zip(gradient, step, strict=True))
    assert engine.collapsed_bound(moved, rows)[0] - bound == pytest.approx(promised, rel=1e-3)
    # At the best q(u), the uncollapsed bound touches the collapsed one.
    best = VariationalDistribution.given(model, engine.evidence(model, rows))
    for ours, theirs in zip(engine.batch_gradient(model, best, rows, 64), gradient, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("mean", ["zero", "linear"])
def test_is_the_exact_gp_when_every_run_is_an_inducing_input(autodiff_library, mean):
    (x, y), new = noisy_runs(30), inner_points()
    kernel = k.Matern32(Fixed([0.3, 0.6]), Fixed(1.7)) + k.Linear(Fixed(0.5))
    options = {"kernel": kernel, "noise": 0.01, "mean": mean}
    ours = sh.fit(x, y, backend=autodiff_library, inducing=1000, **options)
    exact = sh.fit(x, y, backend="numpy", **options)
    assert_allclose(ours.predict(new).mean, exact.predict(new).mean, atol=1e-4)
    assert_allclose(ours.covariance(new), exact.covariance(new), atol=1e-4)
    assert_allclose(ours.gradient(new, "std"), exact.gradient(new, "std"), atol=1e-3)
    # Further runs at the inducing inputs, on another slope: the prior mean must follow them.
    ours, exact = (each.condition(x, y + 5 * x[:, 0] + 3) for each in (ours, exact))
    assert_allclose(ours.predict(new).mean, exact.predict(new).mean, atol=1e-3)


@pytest.mark.parametrize("batch_size", [None, 128])
def test_honours_fixed_values_and_bounds(autodiff_library, batch_size):
    options = {"inducing": 20, "batch_size": batch_size, "steps": 10}
    options |= {"kernel": k.RBF([Fixed(0.3), Parameter(bounds=(2.0, 3.0))]), "noise": 0.02}
    (learned,) = sh.fit(
        *noisy_runs(1500), backend=autodiff_library, **options
    ).hyperparameters.values()
    first, second = learned["lengthscale"].values()
    assert (first, learned["noise_variance"]) == pytest.approx((0.3, 0.02), rel=1e-12)
    assert 2 - 1e-9 < second < 3 + 1e-9


def test_saves_pickles_and_summarises(autodiff_library, tmp_path):
    model, new = fitted(autodiff_library), inner_points()
    model.save(tmp_path / "model.npz")
    for other in (sh.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict(new).mean, model.predict(new).mean)
        assert_array_equal(other.predict(new).std, model.predict(new).std)
        assert "inducing inputs" in other.summary()
        assert "likelihood" not in other.summary()


def test_further_runs_narrow_the_prediction(autodiff_library):
    model, new = fitted(autodiff_library), inner_points()
    doubled = model.condition(*noisy_runs(1500, seed=1))
    assert_allclose(doubled.predict(new).mean, smooth(new), atol=0.03)
    assert np.all(doubled.predict(new).latent_std < 0.9 * model.predict(new).latent_std)


def test_a_bound_is_not_offered_as_a_likelihood(autodiff_library):
    with pytest.raises(sh.BackendError, match="only a lower bound"):
        _ = fitted(autodiff_library).log_likelihood
    with pytest.raises(sh.BackendError, match="does not offer leave-one-out"):
        fitted(autodiff_library).leave_one_out()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inducing": 0}, "inducing must be a whole number"),
        ({"inducing": 5, "batch_size": 2.5}, "batch_size must be a whole number"),
        ({"batch_size": 8}, "add inducing="),
        ({"steps": 8}, "add inducing="),
        ({"inducing": 5, "noise": 0}, "cannot have a noise of 0"),
        ({"device": "cuda:99"}, "on the device 'cuda:99'"),
        ({"device": "abacus"}, "on the device 'abacus'"),
        ({"device": 0}, "device must be a name"),
    ],
)
def test_refuses_options_that_it_cannot_honour(autodiff_library, options, message):
    with pytest.raises(sh.SurrogateError, match=message):
        sh.fit(*noisy_runs(), backend=autodiff_library, **options)


def test_the_cpu_can_be_named(autodiff_library):
    named, default = (
        sh.fit(*noisy_runs(), backend=autodiff_library, **options)
        for options in ({"device": "cpu:0"}, {})
    )
    assert named.log_likelihood == default.log_likelihood


def test_can_be_calibrated_without_leave_one_out():
    pytest.importorskip("gpytorch")
    model = sh.fit(*noisy_runs(100), backend="gpytorch", inducing=15, steps=5, calibrate=True)
    assert 0.85 < sh.validate(model, *noisy_runs(500, seed=1)).coverage <= 1
