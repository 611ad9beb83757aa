import hard_cases
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs, smooth
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

import surrogate_hub as sh
from surrogate_hub import Fixed, Parameter
from surrogate_hub import kernels as k
from surrogate_hub.contract import SearchSpace, Settings
from surrogate_hub.gp.likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")


def fit_replicated(shared, name, seed):
    table = pd.read_csv(shared / "data" / "replicated" / f"{name}.csv.gz")
    kernel = k.RBF(Parameter(bounds=(0.05**0.5, 2.5**0.5)))
    return sh.fit(table.drop(columns="y"), table.y, kernel=kernel, backend="numpy", seed=seed)


# From the result files of the hetGPy paper.
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("branin", -11725.868),
        ("goldstein-price", -11672.031),
        ("hartmann-4d", -11814.712),
        ("hartmann-6d", -11238.209),
    ],
)
def test_reaches_the_published_log_likelihood(shared, name, published):
    for seed in range(3):
        assert fit_replicated(shared, name, seed).log_likelihood == pytest.approx(
            published, abs=0.01
        )


def test_passes_the_published_log_likelihood_of_the_sphere(shared):
    """The data are nearly all noise, with many optima; the published -11631.541 is not the best.

    So the upper side is checked by computing the likelihood of all 5,463 runs afresh.
    """
    model = fit_replicated(shared, "sphere-6d", seed=0)
    assert model.log_likelihood >= -11634.414
    learned, x, y = model.hyperparameters["y"], model.runs.x, model.runs.y[:, 0]
    scales = np.array([*learned["lengthscale"].values()])
    assert np.all((scales**2 > 0.05 - 1e-12) & (scales**2 < 2.5 + 1e-12))
    kernel = learned["variance"] * reference.RBF(scales)
    expected = GaussianProcessRegressor(kernel, alpha=learned["noise_variance"], optimizer=None)
    expected.fit(x, y - learned["mean"])
    assert model.log_likelihood == pytest.approx(expected.log_marginal_likelihood_value_, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_passes_the_hard_cases(seed):
    failures = {}
    for name, build in hard_cases.CASES.items():
        case = build(seed)
        prediction = sh.fit(case.x_train, case.y_train, backend="numpy").predict(case.x_test)
        if reasons := hard_cases.check(case, prediction.mean, prediction.std):
            failures[name] = reasons
    assert not failures


@pytest.mark.parametrize("gap", [1e-14, 1e-9, 1e-6, 1e-3])
def test_nearly_repeated_rows_keep_honest_intervals(gap):
    rng, covered = np.random.default_rng(0), []
    for _ in range(5):
        x = np.repeat(rng.random((40, 2)), 3, axis=0) + gap * rng.standard_normal((120, 2))
        new = rng.random((300, 2))
        scores = sh.validate(sh.fit(x, smooth(x), backend="numpy"), new, smooth(new))
        assert scores.r2 > 0.999
        covered.append(scores.coverage)
    assert np.mean(covered) > 0.85


def test_copied_rows_do_not_erase_the_noise():
    x, y = noisy_runs(80, noise=0.3)
    model = sh.fit(np.vstack([x, x[:40]]), np.r_[y, y[:40]], backend="numpy")
    assert 0.2 < model.predict(x).noise_std[0] < 0.45


@pytest.mark.parametrize(("columns", "cycles"), [(1, 90), (2, 7)])
def test_finds_structure_too_fine_for_the_first_subset(columns, cycles):
    rng = np.random.default_rng(0)
    x = rng.random((1600, 2))
    truth = 2 * x[:, 1] + np.sin(2 * np.pi * cycles * x[:, :columns]).prod(axis=1)
    y = truth + 0.05 * rng.standard_normal(1600)
    model = sh.fit(x[:1100], y[:1100], backend="numpy")
    assert sh.validate(model, x[1100:], truth[1100:]).r2 > 0.95


@pytest.mark.parametrize("n", [60, 350])
@pytest.mark.parametrize(
    ("kernel", "theirs"),
    [
        (k.RBF(), 1 * reference.RBF([1, 1])),
        (k.Matern12(), 1 * reference.Matern([1, 1], nu=0.5)),
        (k.RationalQuadratic(isotropic=True), 1 * reference.RationalQuadratic()),
        (
            k.Matern32() + k.Linear(),
            1 * reference.Matern([1, 1]) + 1 * reference.DotProduct(0, "fixed"),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_is_as_likely_as_scikit_learns_fit(kernel, theirs, n):
    x, y = noisy_runs(n)
    expected = GaussianProcessRegressor(theirs + reference.WhiteKernel(0.01)).fit(x, y)
    model = sh.fit(x, y, kernel=kernel, mean="zero", backend="numpy")
    assert model.log_likelihood == pytest.approx(expected.log_marginal_likelihood_value_, abs=0.05)


@pytest.mark.parametrize("n", [25, 300])
@pytest.mark.parametrize("noise", [Parameter(), Fixed(0.02)])
@pytest.mark.parametrize("terms", [0, 3])
def test_the_gradient_matches_differences(n, noise, terms):
    x, y = noisy_runs(n)
    x, y = np.vstack([x, x[:9]]), np.r_[y, y[:9] + 0.1]
    kernel = (k.RBF() * k.Periodic(inputs=[0]) + k.Linear()).bind(2)
    space = SearchSpace(kernel, noise, x, y, least_noise=1e-12)
    likelihood = Likelihood(space, Settings.of(x, y, None), terms)
    trial = likelihood(space.starts(1, np.random.default_rng(0))[0])
    gradient = trial.expand()[0]
    steps = 1e-5 * np.eye(len(gradient))
    changes = [likelihood(trial.point + s).value - likelihood(trial.point - s).value for s in steps]
    assert_allclose(gradient, np.array(changes) / 2e-5, rtol=1e-5, atol=1e-5)


def test_starts_bounds_and_fixed_values_are_in_the_users_units():
    x, y = noisy_runs(60)
    x = pd.DataFrame(x * [1e4, 1e-3], columns=["far", "near"])
    kernel = k.RBF({"far": Fixed(2500), "near": Parameter(2e-5, bounds=(1e-5, 1e-4))})
    noise = Parameter(bounds=(300, 900))
    learned = sh.fit(x, 100 * y, kernel=kernel, noise=noise, backend="numpy").hyperparameters["y"]
    assert learned["lengthscale"] == pytest.approx({"far": 2500, "near": 1e-4})
    assert learned["noise_variance"] == pytest.approx(300)


def test_one_start_stays_in_the_users_basin():
    rng = np.random.default_rng(0)
    x = rng.random(150)
    y = 3 * x + np.sin(70 * x) + 0.05 * rng.standard_normal(150)
    options = {"kernel": k.RBF(1.0, 4.0), "noise": Parameter(0.5), "backend": "numpy"}
    assert sh.fit(x, y, starts=1, **options).hyperparameters["y"]["lengthscale"]["x1"] > 0.3
    assert sh.fit(x, y, **options).hyperparameters["y"]["lengthscale"]["x1"] < 0.1


def test_one_far_row_does_not_hide_the_others():
    x, y = noisy_runs(noise=0)
    model = sh.fit(np.vstack([x, [1e7, 0.5]]), np.r_[y, 0], backend="numpy")
    assert sh.validate(model, *noisy_runs(noise=0, seed=1)).r2 > 0.99


def test_noise_that_a_subset_misses_is_found_on_all_the_rows():
    for seed in (3, 4):
        rng = np.random.default_rng(seed)
        x = rng.random((1100, 6))
        y = np.sin(3 * x @ np.linspace(1, 0.3, 6)) + np.cos(4 * x[:, 0] * x[:, 1])
        model = sh.fit(x, rng.normal(y, 0.02), backend="numpy", kernel="matern52")
        assert 0.005 < model.predict(x[:1]).noise_std[0] < 0.03
