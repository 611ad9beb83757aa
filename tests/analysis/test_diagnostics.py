import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs, smooth
from scipy import stats

import surrogate_hub as sh
from surrogate_hub.analysis import effects
from surrogate_hub.analysis.sampling import read_space


def fit(x, y, **options):
    return sh.fit(x, y, backend="numpy", **options)


@pytest.fixture(scope="module")
def model():
    return fit(*noisy_runs(60, 0.02))


def test_a_sound_model_is_good(model):
    found = sh.diagnose(model, *noisy_runs(200, 0.02, seed=1))
    assert found["y"].verdict.grade == "good"
    assert found.shortfalls(r2=0.99, coverage=0.8) == []
    assert "R² 0.99" in found.shortfalls(r2=0.999999)[0]


def test_standardised_errors_follow_the_whole_distribution():
    x, y = noisy_runs(50)
    model = fit(x, np.exp(y), log=True, calibrate=True)
    observed = model.predict(x[:1].repeat(20, 0)).quantile(stats.norm.cdf(2.5))
    assert model.parts[0].tails > 0
    assert_allclose(
        sh.diagnose(model, x[:1].repeat(20, 0), observed)[0].standardised, 2.5, atol=1e-4
    )


def test_the_worst_run_is_named_by_its_row(model):
    x, y = noisy_runs(50, 0.02, seed=2)
    y[3], y[17] = np.nan, y[17] + 5
    found = sh.diagnose(model, pd.DataFrame(x, index=range(100, 150)), y)[0]
    assert found.worst()[0]["row"] == 117
    assert "far outside" in str(found.verdict)


def test_narrow_intervals_cost_the_grade(model):
    verdict = sh.diagnose(model, *noisy_runs(200, 0.06, seed=1))[0].verdict
    assert verdict.grade == "fair"
    assert "too narrow" in str(verdict)


def test_pure_noise_is_poor():
    rng = np.random.default_rng(0)
    verdict = sh.diagnose(fit(rng.random((40, 2)), rng.standard_normal(40)))[0].verdict
    assert verdict.grade == "poor"
    assert "missing input" in str(verdict)


def test_noise_that_replicates_confirm_is_not_held_against_the_model():
    x = noisy_runs(50)[0].repeat(20, axis=0)
    found = sh.diagnose(fit(x, smooth(x) + np.random.default_rng(1).normal(0, 0.4, len(x))))[0]
    assert found.r2 < 0.9
    assert found.verdict.grade != "poor"
    assert "scatter between repeated runs" in str(found.verdict)


def replicated(settings, repeats, noise, seed):
    x = sh.design([(0, 1)] * 3, settings, method="sobol", seed=seed).repeat(repeats, axis=0)
    scatter = noise(x) if callable(noise) else noise
    return x, wave(x) + scatter * np.random.default_rng(seed).standard_normal(len(x))


def wave(x):
    return np.sin(5 * x[:, 0]) + 2 * x[:, 1] * x[:, 2]


@pytest.mark.parametrize("stated", [None, 0.64])
def test_noise_that_hides_the_error_is_no_evidence_of_good(stated):
    for seed in range(12):
        model = fit(*replicated(30, 2, 0.8, seed), noise=stated)
        assert sh.diagnose(model)[0].verdict.grade != "good"


@pytest.mark.parametrize("noise", [0.3, lambda x: 0.05 + 0.4 * x[:, 0]])
def test_an_accurate_model_of_well_replicated_noise_is_good(noise):
    model = fit(*replicated(120, 15, noise, 0), noise="varying" if callable(noise) else None)
    for test in ((), replicated(100, 15, noise, 1)):
        found = sh.diagnose(model, *test)[0]
        assert found.r2 < 0.95 and found.verdict.grade == "good"


def test_a_few_lone_test_runs_cannot_show_that_it_is_good():
    model = fit(*replicated(120, 15, 0.3, 0))
    for seed in range(1, 9):
        assert sh.diagnose(model, *replicated(40, 1, 0.3, seed))[0].verdict.grade != "good"


def test_the_listed_runs_are_those_far_outside_and_not_the_largest_misses(model):
    x, y = noisy_runs(40, 0.02, seed=2)
    noise = np.where(np.arange(40) < 10, 25.0, 0.0004)
    y[:10] += 3
    y[20:27] += 0.5
    found = sh.diagnose(model, x, y, noise=noise)[0]
    assert "7 of the runs lie far outside" in str(found.verdict)
    assert sorted(run["row"] for run in found.worst()) == list(range(20, 27))
    assert found.worst(8)[-1]["row"] < 10


def test_advice_leaves_out_what_the_fit_or_the_runs_have_ruled_out():
    x = noisy_runs(60)[0]
    y = 100 + np.abs(np.sin(999 * x[:, 0])) ** 9
    offered, plain = (str(sh.diagnose(fit(x, y, log=log))[0].verdict) for log in ("auto", False))
    assert "Try the log" in plain and "Try the log" not in offered
    rows = np.r_[:60, 0, 1]
    once, again = (
        str(sh.diagnose(fit(x[r], y[r], noise=sh.kernels.Parameter(0.1, (0.09, 1))))[0].verdict)
        for r in (rows[:60], rows)
    )
    assert "repeat ten" in once and "repeated runs agree" in again and "repeat ten" not in again


@pytest.mark.parametrize(
    "saved", [lambda x: x.round(6), lambda x: x.round(2), lambda x: x.astype("float32")]
)
def test_the_runs_again_but_rounded_are_no_test(model, saved):
    x, y = noisy_runs(60, 0.02)
    assert sh.diagnose(model, saved(x), y)[0].verdict.grade == "unknown"
    new_x, new_y = noisy_runs(200, 0.02, seed=1)
    mixed = sh.diagnose(model, np.r_[x[:20].round(4), new_x], np.r_[y[:20], new_y])[0].verdict
    assert mixed.grade == "good" and "20 of the test runs repeat" in str(mixed)


def test_new_runs_among_dense_ones_are_a_test():
    x, new = np.linspace(0, 1, 101), np.random.default_rng(0).random(300)
    verdict = sh.diagnose(fit(x, np.sin(5 * x)), new, np.sin(5 * new))[0].verdict
    assert verdict.grade == "good" and "repeat" not in str(verdict)


def test_too_little_evidence_gives_no_grade(model):
    few, seen = noisy_runs(5, 0.02, seed=1), noisy_runs(60, 0.02)
    assert [sh.diagnose(model, *runs)[0].verdict.grade for runs in (few, seen)] == ["unknown"] * 2


def test_a_constant_output_passes_the_gate_only_if_it_is_met():
    x = noisy_runs(20)[0]
    flat = fit(x, np.full(20, 3.0))
    assert sh.diagnose(flat).shortfalls(r2=0.9) == []
    assert "has no R²" in sh.diagnose(flat, x, np.full(20, 4.0)).shortfalls(r2=0.9)[0]


def test_the_learning_curve_foretells_the_error_of_twice_the_runs():
    def rough(runs, seed):
        x = np.random.default_rng(seed).random((runs, 3))
        return x, np.abs(x - 0.4).sum(axis=1)

    x, y = rough(320, 0)
    test = rough(1000, 1)
    curve = sh.learning_curve(fit(x[:160], y[:160], kernel="matern32"), *test)
    assert list(curve.runs) == [20, 40, 80, 160]
    assert (np.diff(curve.rmse) < 0).all()
    actual = sh.validate(fit(x, y, kernel="matern32"), *test).rmse
    assert 1 / 1.5 < curve.expected_rmse(320) / actual < 1.5
    low, high = curve.rmse_interval(320)
    assert high / 6 < low < actual < high
    assert f"between {low:.2g} and {high:.2g}" in curve.outlook(0)


def test_more_runs_do_not_remove_noise():
    held = sh.diagnose(fit(*noisy_runs(200, 0.5)))
    curve = sh.learning_curve(held)
    assert curve.runs[-1] == 160
    assert curve.rmse[-1] == pytest.approx(held.scores.rmse)
    assert curve.expected_rmse(1e6) == pytest.approx(0.5, rel=0.15)
    assert "hardly" in curve.outlook(0)


def test_a_learning_curve_needs_runs():
    with pytest.raises(sh.SurrogateError, match="10 or more settings"):
        sh.learning_curve(fit(*noisy_runs(8)))


def test_a_main_effect_is_the_average_over_the_other_inputs(model):
    effect = effects.main_effect(model, 0, 0, read_space(model, [(0.1, 0.9), (0, 1)]))
    exact = np.sin(4 * effect.values) + np.sin(3) / 3 * (0.5 + effect.values)
    assert_allclose(effect.centre, exact, atol=0.03)
    assert np.mean((effect.latent[0] < exact) & (exact < effect.latent[1])) > 0.7
