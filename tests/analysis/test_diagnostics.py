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
