"""Noise that varies with the inputs, on the `numpy` backend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from surrogate_hub_backends.numpy_gp.backend import NumpyGP
from surrogate_hub_benchmarks.problems import catalogue

import surrogate_hub as sh
from surrogate_hub import kernels as k
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.heteroscedastic import find_noise_field
from surrogate_hub.kernels import Fixed, Parameter


def signal(x):
    return np.sin(5 * x[:, 0]) + x[:, 1]


def fanning(x):
    return 0.04 * np.exp(2.5 * x[:, 1])


def patchy(x):
    return 0.05 + 0.6 * np.exp(-30 * ((x - 0.4) ** 2).sum(axis=1))


def steady(x):
    return np.full(len(x), 0.2)


def runs(n, spread=fanning, repeats=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 2)).repeat(repeats, axis=0)
    return x, rng.normal(signal(x), spread(x))


def fit(x, y, noise="varying", **options):
    return sh.fit(x, y, backend="numpy", noise=noise, **options)


def covered(prediction, y):
    lower, upper = prediction.interval(0.95)
    return (lower < y) & (y < upper)


def found(x, y):
    return find_noise_field(
        TrainingData(x, y, None), NumpyGP().fit(x, y, rng=np.random.default_rng(0))
    )


@pytest.mark.parametrize(("settings", "repeats"), [(200, 1), (60, 8)])
def test_quiet_and_noisy_regions_are_each_covered(settings, repeats):
    x, y = runs(4000, seed=1)
    # One table's quiet third pins its noise down to only some 10%, so several are pooled.
    predictions = [fit(*runs(settings, fanning, repeats, seed)).predict(x) for seed in range(2, 22)]
    inside = np.mean([covered(each, y) for each in predictions], axis=0)
    ratio = np.mean([each.noise_std for each in predictions], axis=0) / fanning(x)
    for region in (x[:, 1] < 0.3, x[:, 1] > 0.7):
        assert 0.93 < inside[region].mean() < 0.97
        assert 0.85 < np.median(ratio[region]) < 1.18


def test_constant_noise_loses_next_to_nothing():
    x, y = runs(2000, steady, seed=99)

    def loss(noise):
        models = (fit(*runs(80, steady, seed=seed), noise) for seed in range(8))
        return -np.mean([model.predict(x).log_density(y) for model in models])

    assert loss("varying") < loss("constant") + 0.01


@pytest.mark.parametrize(
    ("name", "folds", "hetgp"), [("mcycle", 10, 4.224), ("sir", 5, -1.519), ("ato", 1, -0.548)]
)
def test_published_data_score_within_002_of_hetgp(shared, name, folds, hetgp):
    # hetGPy 1.0.6, Matern 5/2, on the same folds. On ato its -0.528 is to be beaten outright.
    problem, density, inside = catalogue()[0][name], [], []
    for fold in range(folds):
        split = problem.draw(problem.size, fold, *(shared / "data" / f for f in problem.files))
        prediction = fit(split.x, split.y).predict(split.x_test)
        density.append(prediction.log_density(split.y_test))
        inside.append(covered(prediction, split.y_test))
    assert -np.concatenate(density).mean() < hetgp + 0.02
    assert 0.93 <= np.concatenate(inside).mean() <= 0.97


def test_the_kernel_keeps_its_form_fixed_values_and_bounds():
    kernel = k.Matern52([Fixed(0.3), Parameter(bounds=(0.1, 0.2))], variance=Fixed(0.01))
    posterior = NumpyGP(kernel, noise="varying").fit(*runs(200), rng=np.random.default_rng(0))
    fitted = posterior.hyperparameters()
    assert fitted.noise_variance is None
    assert isinstance(fitted.kernel, k.Matern52)
    assert_allclose(fitted.kernel.values(), [0.3, 0.2, 0.01])


def test_noise_may_follow_an_input_that_the_kernel_leaves_out():
    x, y = runs(200)
    model = fit(x, y - x[:, 1], kernel=k.RBF(inputs=[0]) + k.Linear(inputs=[0]))
    quiet, noisy = model.predict([[0.5, 0.1], [0.5, 0.9]]).noise_std
    assert noisy > 4 * quiet


def test_settings_whose_runs_never_differ_are_quiet():
    x, y = runs(40, lambda x: 0.3 * (x[:, 1] > 0.5), repeats=10)
    quiet, noisy = fit(x, y).predict([[0.5, 0.1], [0.5, 0.9]]).noise_std
    assert 0 < quiet < 0.03
    assert 0.15 < noisy < 0.6


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_deterministic_table_is_still_interpolated(repeats):
    x = runs(100, seed=1)[0]
    model = fit(*runs(60, lambda x: 0.0, repeats))
    assert_allclose(model.predict(x).mean, signal(x), atol=1e-3)


@pytest.mark.parametrize("settings", [2, 3, 5])
def test_a_few_settings_give_finite_intervals(settings):
    x, y = runs(settings, repeats=6)
    assert covered(fit(x, y).predict(x), y).mean() > 0.8


def test_a_saved_model_keeps_its_noise(tmp_path):
    x, y = runs(150)
    (model := fit(x, y)).save(tmp_path / "model.npz")
    restored = sh.load(tmp_path / "model.npz").predict(x)
    assert np.ptp(restored.noise_std) > 0.1
    assert_allclose(restored.std, model.predict(x).std, rtol=1e-9)


@pytest.mark.parametrize("spread", [fanning, patchy])
@pytest.mark.parametrize(("settings", "repeats"), [(250, 1), (80, 5)])
def test_varying_noise_is_found_unasked(spread, settings, repeats):
    x, y = runs(settings, spread, repeats)
    error = np.log(found(x, y).variance(x) / spread(x) ** 2)
    assert np.sqrt(np.mean(error**2)) < 0.7


@pytest.mark.parametrize("seed", range(5))
def test_constant_noise_is_not_taken_for_varying_even_with_heavy_tails(seed):
    x, y = runs(150, steady, seed=seed)
    assert found(x, y) is None
    assert found(x, signal(x) + 0.1 * np.random.default_rng(seed).standard_t(3, len(x))) is None


@pytest.mark.parametrize(
    "simulator",
    [
        signal,
        lambda x: signal(x) + (x.sum(axis=1) > 0.8),
        lambda x: np.abs(x.sum(axis=1) - 1),
        lambda x: np.sin(1 / (x[:, 0] + 0.03)),
    ],
    ids=["smooth", "jump", "kink", "chirp"],
)
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_deterministic_misfit_is_not_taken_for_noise(simulator, repeats):
    x = runs(250, repeats=repeats)[0]
    assert found(x, simulator(x)) is None
