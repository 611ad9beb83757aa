import hard_cases
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs, smooth
from surrogate_hub_backends.auto.backend import Auto

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")


def best_plain_crps(x, y, *test):
    fits = (sh.fit(x, y, backend="numpy", kernel=kernel) for kernel in ("rbf", "matern52"))
    return min(sh.validate(model, *test).crps for model in fits)


def oblique_step(x):
    return np.tanh(12 * (x[:, 0] + x[:, 1] - x[:, 2] - 0.5)) + 0.5 * x[:, 3] ** 2


def power_law(x):
    return np.sqrt(x[:, 0] + 0.02) * (x[:, 1] + 0.3) ** 2 / (x[:, 2] + 0.05) - 1


@pytest.mark.parametrize("function", [oblique_step, power_law])
def test_beats_plain_gps_where_inputs_act_together(function):
    rng = np.random.default_rng(0)
    x, new = rng.random((150, 5)), rng.random((1000, 5))
    # Rounding sends the features' search elsewhere, so one seed's coverage is a matter of chance.
    models = [sh.fit(x, function(x), seed=seed) for seed in range(5)]
    scores = [sh.validate(model, new, function(new)) for model in models]
    plain = best_plain_crps(x, function(x), new, function(new))
    assert max(each.crps for each in scores) < plain / 3
    assert 0.88 < np.median([each.coverage for each in scores]) < 0.995
    assert "on features" in models[0].summary()


@pytest.mark.parametrize(
    ("n", "noise", "d", "seeds"), [(20, 0.3, 3, 12), (100, 0.8, 6, 3), (60, 0.05, 30, 3)]
)
def test_loses_little_on_tiny_noisy_or_wide_tables(n, noise, d, seeds):
    ours, plain, test = [], [], noisy_runs(500, noise, seed=99, d=d)
    for seed in range(seeds):
        x, y = noisy_runs(n, noise, seed, d)
        ours.append(sh.validate(sh.fit(x, y), *test).crps)
        plain.append(best_plain_crps(x, y, *test))
    assert np.mean(ours) < 1.1 * np.mean(plain)


@pytest.mark.parametrize("seed", range(2))
def test_passes_the_hard_cases(seed):
    failures = {}
    for name, build in hard_cases.CASES.items():
        case = build(seed)
        prediction = sh.fit(case.x_train, case.y_train).predict(case.x_test)
        if reasons := hard_cases.check(case, prediction.mean, prediction.std):
            failures[name] = reasons
    assert not failures


def test_cross_validated_scores_are_near_those_on_a_test_set():
    model = sh.fit(*noisy_runs(150, 0.1, d=3))
    own, test = sh.validate(model), sh.validate(model, *noisy_runs(2000, 0.1, seed=1, d=3))
    assert own.crps == pytest.approx(test.crps, rel=0.2)
    assert own.coverage == pytest.approx(test.coverage, abs=0.05)


def test_one_run_far_in_a_tail_does_not_decide_the_weights():
    rng = np.random.default_rng(0)
    x, new = np.r_[-17, rng.uniform(-8, 8, 39)], rng.uniform(-7, 7, 500)
    test = new, new + np.cos(new)
    assert sh.validate(sh.fit(x, x + np.cos(x)), *test).rmse < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_intervals_hold_where_the_fit_is_all_but_exact(seed):
    x, new = np.split(np.random.default_rng(seed).lognormal(0, 0.3, (1090, 9)), [90])
    model = sh.fit(x, x.prod(axis=1))
    assert sh.validate(model, new, new.prod(axis=1)).coverage > 0.85


def test_finds_varying_noise_by_itself():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.random((60, 2)), 6, axis=0)
    y = smooth(x) + 0.02 * np.exp(3 * x[:, 0]) * rng.standard_normal(360)
    model, new = sh.fit(x, y), np.array([[0.1, 0.5], [0.9, 0.5]])
    assert_allclose(model.predict(new).noise_std, 0.02 * np.exp(3 * new[:, 0]), rtol=0.35)
    assert "varying" in model.summary()
    assert "varying" not in sh.fit(x, y, noise="constant").summary()


def test_a_given_kernel_is_the_whole_model():
    x, y = noisy_runs()
    options = {"kernel": sh.kernels.Matern32(), "calibrate": False}
    ours, exact = sh.fit(x, y, **options), sh.fit(x, y, backend="numpy", **options)
    assert ours.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)
    assert_allclose(ours.predict(inner_points()).std, exact.predict(inner_points()).std, rtol=0.01)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_the_fewest_runs_give_a_finite_answer(n):
    prediction = sh.fit(*noisy_runs(n)).predict(inner_points())
    assert np.isfinite(prediction.interval()).all()
    assert (prediction.std > 0).all()


@pytest.mark.parametrize("gap", [1e-7, 1e-4])
@pytest.mark.parametrize("backend", ["auto", "numpy"])
def test_near_duplicates_flatter_neither_the_intervals_nor_the_scores(gap, backend):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(3):
        x = np.repeat(rng.random((30, 2)), 3, axis=0) + gap * rng.standard_normal((90, 2))
        model, new = sh.fit(x, smooth(x), backend=backend, calibrate=True), rng.random((300, 2))
        coverages.append((test := sh.validate(model, new, smooth(new))).coverage)
    assert np.mean(coverages) > 0.85
    # The median, since a few corners without runs rule the test set's mean square.
    own, new = (np.median(abs(s.prediction.mean - s.y[:, 0])) for s in (sh.validate(model), test))
    assert own > new / 2


def test_a_repeat_added_later_leaves_together_with_its_setting():
    x, y = noisy_runs(20)
    model = sh.fit(x, y)
    left_out = model.condition(x[:1], y[:1] + 5).leave_one_out().mean
    assert_allclose(left_out[[0, -1]], model.leave_one_out().mean[0], atol=1e-5)


def test_held_out_errors_are_no_smaller_than_those_of_new_runs():
    own, new, (x_new, y_new) = [], [], noisy_runs(2000, 0.3, seed=99, d=6)
    for seed in range(12):
        x, y = noisy_runs(50, 0.3, seed, d=6)
        posterior = Auto().fit(x, y, rng=np.random.default_rng(seed))
        rows, held_out = posterior.held_out()
        own.append(np.abs(y[rows] - held_out.mean).mean())
        new.append(np.abs(y_new - posterior.predict_mean(x_new)).mean())
    assert 0.97 < np.mean(own) / np.mean(new) < 1.2
