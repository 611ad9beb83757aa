import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs

import surrogate_hub as sh
from surrogate_hub import kernels as k

gaussian_process = pytest.importorskip("sklearn.gaussian_process")


def test_the_native_regressor_makes_the_predictions():
    model, new = sh.fit(*noisy_runs(), backend="sklearn", mean="zero"), inner_points()
    scaling = model.parts[0].scaling
    assert isinstance(model.native, gaussian_process.GaussianProcessRegressor)
    assert isinstance(model.native.kernel_.k1, gaussian_process.kernels.RBF)
    mean, std = model.native.predict(scaling.x(new), return_std=True)
    assert_allclose(mean * scaling.y_scale, model.predict(new).mean)
    assert_allclose(std * scaling.y_scale, model.predict(new).latent_std)


def test_finds_a_period_with_scikit_learns_own_kernel():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (40, 1))
    y = np.sin(2 * np.pi * x[:, 0] / 1.7) + 0.05 * rng.standard_normal(40)
    model = sh.fit(x, y, backend="sklearn", kernel=k.Periodic(period=sh.Parameter(bounds=(1, 3))))
    (learned,) = model.hyperparameters.values()
    assert isinstance(model.native.kernel_.k1, gaussian_process.kernels.ExpSineSquared)
    assert list(learned["period"].values()) == pytest.approx([1.7], abs=0.01)


def test_a_custom_kernel_without_parameters_has_its_noise_learned():
    def quadratic(a, b):
        return (1 + a @ b.T) ** 2

    x, y = noisy_runs()
    model = sh.fit(x, y, backend="sklearn", kernel=quadratic)
    noise = model.predict(x[:1]).noise_std[0] ** 2
    below, at, above = (
        sh.fit(x, y, backend="numpy", kernel=quadratic, noise=noise * factor).log_likelihood
        for factor in (0.8, 1.0, 1.25)
    )
    assert model.log_likelihood == pytest.approx(at, abs=1e-9)
    assert at > max(below, above)


def test_a_function_that_is_no_covariance_is_refused():
    with pytest.raises(sh.SurrogateError, match="not a valid covariance"):
        sh.fit(*noisy_runs(), backend="sklearn", kernel=lambda a, b: -a @ b.T - 1, noise=0.01)
