"""At fixed hyperparameters, in awkward units, against scikit-learn and SciPy."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

import surrogate_hub as sh
from surrogate_hub import Fixed
from surrogate_hub import kernels as k

fit = partial(sh.fit, backend="numpy")
UNITS, SCALES = np.array([1e3, 1e-2]), np.array([300, 0.006])
KERNEL = k.Matern52(Fixed(SCALES), Fixed(170.0))
REFERENCE = 170 * reference.Matern(SCALES, nu=2.5)
NEW = 5 + UNITS * inner_points()


def runs(n=30, repeats=12):
    x, y = noisy_runs(n)
    again = np.random.default_rng(1).integers(n, size=repeats)
    return 5 + UNITS * np.vstack([x, x[again]]), 10 * np.r_[y, y[again] + np.sin(again + 1.0)] + 40


def with_noise(kind, n):
    return 0.8 if kind == "constant" else np.random.default_rng(2).uniform(0.1, 3, n)


@pytest.mark.parametrize("n", [30, 700])
@pytest.mark.parametrize("kind", ["constant", "per row"])
@pytest.mark.parametrize(
    ("kernel", "expected_kernel"),
    [
        (KERNEL, REFERENCE),
        (k.RBF(Fixed(200), Fixed(9), isotropic=True), 9 * reference.RBF(200)),
        (KERNEL + k.Linear(Fixed(1e-4)), REFERENCE + 1e-4 * reference.DotProduct(0, "fixed")),
        (k.Linear(Fixed(1e-6)) * KERNEL, REFERENCE * (1e-6 * reference.DotProduct(0, "fixed"))),
    ],
)
def test_is_the_textbook_posterior(kernel, expected_kernel, kind, n):
    x, y = runs(n)
    noise = with_noise(kind, len(y))
    model = fit(x, y, kernel=kernel, noise=noise, mean="zero")
    expected = GaussianProcessRegressor(expected_kernel, alpha=noise, optimizer=None).fit(x, y)
    mean, covariance = expected.predict(NEW, return_cov=True)
    assert_allclose(model.predict(NEW).mean, mean, rtol=1e-9)
    assert_allclose(model.predict(NEW).latent_std ** 2, covariance.diagonal(), atol=1e-9)
    assert_allclose(model.covariance(NEW), covariance, atol=1e-9)
    assert model.log_likelihood == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-7)


@pytest.mark.parametrize("mean", ["constant", "linear", 38.0])
def test_the_mean_is_a_least_squares_plug_in(mean):
    x, y = runs()
    model = fit(x, y, kernel=KERNEL, noise=0.8, mean=mean)
    covariance = REFERENCE(x) + 0.8 * np.eye(len(y))
    learned = model.hyperparameters["y"]
    slopes = np.array(list(learned.get("mean_slope", {1: 0, 2: 0}).values()))
    prior = learned["mean"] + x @ slopes
    weights = np.linalg.solve(covariance, y - prior)
    if mean == 38:
        assert learned["mean"] == 38
    else:  # The likelihood is level in each coefficient.
        basis = np.c_[np.ones(len(y)), (x - 5) / UNITS][:, : 3 if mean == "linear" else 1]
        assert_allclose(weights @ basis, 0, atol=1e-9)
    expected = learned["mean"] + NEW @ slopes + REFERENCE(NEW, x) @ weights
    assert_allclose(model.predict(NEW).mean, expected, rtol=1e-9)
    assert model.log_likelihood == pytest.approx(multivariate_normal(prior, covariance).logpdf(y))


@pytest.mark.parametrize("mean", ["zero", "constant", "linear"])
@pytest.mark.parametrize("kind", ["constant", "per row"])
@pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")
def test_leave_one_out_equals_refitting_without_the_setting(mean, kind):
    x, y = runs(15, 8)
    noise = np.broadcast_to(with_noise(kind, len(y)), len(y))
    given = 0.8 if kind == "constant" else noise
    closed = fit(x, y, kernel=KERNEL, noise=given, mean=mean).leave_one_out()
    for row in range(len(y)):
        others = (x != x[row]).any(axis=1)
        refit = fit(x[others], y[others], kernel=KERNEL, noise=noise[others], mean=mean)
        expected = refit.predict(x[row], noise=noise[row])
        assert_allclose([closed.mean[row], closed.std[row]], [*expected.mean, *expected.std])


@pytest.mark.parametrize(("n", "first"), [(30, 20), (30, 36), (500, 330)])
@pytest.mark.parametrize("kind", ["constant", "per row"])
@pytest.mark.parametrize("repeats", [0, 12])
def test_conditioning_equals_fitting_all_rows(n, first, kind, repeats):
    x, y = runs(n, repeats)
    first = min(first, len(y) - 1)
    noise = with_noise(kind, len(y))
    old, new = (noise, None) if kind == "constant" else np.split(noise, [first])
    before = fit(x[:first], y[:first], kernel=KERNEL, noise=old)
    unchanged = before.predict(NEW).mean
    after = before.condition(x[first:], y[first:], noise=new)
    whole = fit(x, y, kernel=KERNEL, noise=noise)
    assert_allclose(after.predict(NEW).mean, whole.predict(NEW).mean, rtol=1e-9)
    assert_allclose(after.covariance(NEW), whole.covariance(NEW), atol=1e-9)
    assert after.log_likelihood == pytest.approx(whole.log_likelihood)
    assert (before.predict(NEW).mean == unchanged).all()


def test_conditioning_evaluates_only_the_new_covariances():
    evaluated = []

    def counted(a, b):
        evaluated.append(len(a) * len(b))
        return REFERENCE(a, b)

    x, y = runs(600, 0)
    model = fit(x[1:], y[1:], kernel=counted, noise=0.8)
    evaluated.clear()
    model.condition(x[:1], y[:1])
    assert sum(evaluated) < 600**2 / 10


def test_zero_noise_interpolates():
    x, y = runs(repeats=0)
    prediction = fit(x, y, noise=0).predict(x)
    assert_allclose(prediction.mean, y, atol=1e-4)
    assert (prediction.noise_std == 0).all()


def test_a_function_that_is_no_covariance_is_refused():
    x, y = noisy_runs()
    with pytest.raises(sh.SurrogateError, match="not a valid covariance"):
        fit(x, y, kernel=lambda a, b: np.abs(a[:, :1] - b[:, 0]), noise=1e-6)
