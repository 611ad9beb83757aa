"""The approximation against the exact GP, at hyperparameters that both are given."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs, smooth
from surrogate_hub_backends.vecchia import posterior as posterior_module
from surrogate_hub_backends.vecchia import split as split_module
from surrogate_hub_backends.vecchia.posterior import Effort, VecchiaPosterior

from surrogate_hub.contract import NoiseField
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.kernels import RBF, Linear, Matern12, Matern52, Periodic

MATERN = Matern52([0.3, 0.5], 1.3).bind(2)
KERNELS = [MATERN, Matern12(0.7).bind(2), (Linear(0.5) + Periodic(1.0, 0.8) * RBF(0.9)).bind(2)]
FIELD = NoiseField(RBF(0.5).bind(2), np.array([[0.2, 0.3]]), np.array([2.0]), -5.0)
# Few landmarks, so that the neighbours have most of the work.
ALL, FEW = Effort(neighbours=1000, inducing_points=5), Effort(neighbours=40, inducing_points=10)
ROUNDING = {"rtol": 0, "atol": 1e-8}


def replicated(noise_model, n=90):
    """Return runs with repeats, and a posterior's noise variance and field."""
    x, _ = noisy_runs(n)
    x = np.concatenate([x, x[:20], x[:5]])
    y = smooth(x) + 0.1 * np.random.default_rng(1).standard_normal(len(x))
    if noise_model == "constant":
        return TrainingData(x, y, None), 0.01, None
    if noise_model == "per row":
        return TrainingData(x, y, np.linspace(0.001, 0.1, len(x))), None, None
    return TrainingData(x, y, FIELD.variance(x)), None, FIELD


def both(runs, kernel=MATERN, noise=0.01, terms=1, field=None, effort=ALL):
    model = runs, kernel, noise, terms, field
    return VecchiaPosterior(*model, effort=effort), ExactPosterior(*model)


@pytest.mark.parametrize("kernel", KERNELS, ids=["Matern52", "Matern12", "composite"])
@pytest.mark.parametrize(("noise_model", "terms"), [("constant", 1), ("per row", 3), ("field", 0)])
def test_with_all_neighbours_it_is_the_exact_gp(kernel, noise_model, terms):
    runs, noise, field = replicated(noise_model)
    ours, exact = both(runs, kernel, noise, terms, field)
    x = inner_points(40)
    assert_allclose(ours.log_likelihood(), exact.log_likelihood(), **ROUNDING)
    assert_allclose(ours.hyperparameters().mean, exact.hyperparameters().mean, **ROUNDING)
    for method in ("predict", "predict_mean", "covariance", "gradients"):
        assert_allclose(getattr(ours, method)(x), getattr(exact, method)(x), **ROUNDING)

    added = x[:3], np.ones(3), np.full(3, 0.02) if noise_model == "per row" else None
    assert_allclose(*(each.condition(*added).predict(x) for each in (ours, exact)), **ROUNDING)


def test_with_all_neighbours_one_setting_is_left_out_exactly():
    runs, _, _ = replicated("constant")
    ours, exact = both(runs, terms=0)
    at_one_setting = np.flatnonzero((runs.x == runs.x[2]).all(axis=1))
    expected = np.array(exact.leave_one_out())[:, at_one_setting]
    assert len(at_one_setting) == 3
    assert_allclose(ours.leave_out(at_one_setting), expected, **ROUNDING)


def test_left_out_runs_play_no_part_in_their_own_prediction():
    x, y = noisy_runs(400)
    spoiled = y + 100 * (np.arange(400) == 7)
    before, after = (
        both(TrainingData(x, each, None), effort=FEW)[0].leave_one_out() for each in (y, spoiled)
    )
    assert before.mean[7] == pytest.approx(after.mean[7], abs=1e-9)
    assert np.std(before.mean - y) == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize(("effort", "points"), [(ALL, 30), (FEW, 400)])
def test_draws_have_the_exact_gps_mean_and_covariance(effort, points):
    ours, exact = both(TrainingData(*noisy_runs(150), None), effort=effort)
    x = inner_points(points)
    draws = ours.sample(x, 4000, np.random.default_rng(0))
    mean, latent, _ = exact.predict(x)
    scale = np.sqrt(np.outer(latent, latent))
    # Six standard errors of 4,000 draws; few neighbours add an error of their own.
    limit = 0.13 if effort is ALL else 0.35
    assert np.sqrt(np.mean((draws.mean(axis=0) - mean) ** 2 / latent)) < limit
    assert np.abs((np.cov(draws.T) - exact.covariance(x)) / scale).max() < limit
    assert np.abs((np.cov(draws.T) - ours.covariance(x)) / scale).max() < 0.13


def test_draws_at_very_many_points_are_smooth_and_keep_the_predicted_spread():
    x, _ = noisy_runs(300)
    posterior = VecchiaPosterior(
        TrainingData(x, smooth(x), None), RBF(0.08).bind(2), 0.0, 1, effort=FEW
    )
    line = np.linspace([0, 0.1], [1, 0.9], 2500)
    mean, latent, _ = posterior.predict(line)
    errors = (posterior.sample(line, 200, np.random.default_rng(0)) - mean) / np.sqrt(latent)
    assert_allclose(errors.std(axis=0), 1, atol=0.25)
    assert np.median(np.diff(errors).std(axis=0)) < 0.1


def test_few_neighbours_stay_close_to_the_exact_gp():
    ours, exact = both(TrainingData(*noisy_runs(1200, d=2), None), effort=Effort(40, 60))
    x = inner_points(200)
    (mean, latent, _), (exact_mean, exact_latent, _) = ours.predict(x), exact.predict(x)
    assert np.sqrt(np.mean((mean - exact_mean) ** 2 / exact_latent)) < 0.3
    assert_allclose(latent, exact_latent, rtol=0.25)
    assert abs(ours.log_likelihood() - exact.log_likelihood()) / 1200 < 0.01


def test_all_rows_average_the_noise_and_not_only_the_neighbours():
    runs = TrainingData(*noisy_runs(8000, noise=0.5), None)
    posterior = VecchiaPosterior(runs, RBF(0.5).bind(2), 0.25, 1, effort=Effort(20, 50))
    x = inner_points(200)
    assert np.std(posterior.predict(x).mean - smooth(x)) < 0.5 / np.sqrt(20) / 3


def test_a_dense_table_without_noise_is_interpolated():
    x, _ = noisy_runs(2000)
    posterior = VecchiaPosterior(TrainingData(x, smooth(x), None), RBF(0.6).bind(2), 0.0, 1)
    mean, latent, _ = posterior.predict(points := inner_points(100))
    assert_allclose(mean, smooth(points), rtol=0, atol=1e-5)
    assert latent.max() < 1e-9


def test_a_periodic_kernel_finds_neighbours_in_other_cycles():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 200, (600, 1))
    runs = TrainingData(x, np.sin(14 * np.pi * x[:, 0]), None)
    posterior = VecchiaPosterior(runs, Periodic(0.2, 1.0).bind(1), 1e-6, 0, effort=Effort(30, 1))
    beyond = rng.uniform(300, 400, (50, 1))
    assert_allclose(posterior.predict(beyond).mean, np.sin(14 * np.pi * beyond[:, 0]), atol=0.01)


def test_the_savings_made_on_the_largest_tables_change_little(monkeypatch):
    runs, x = TrainingData(*noisy_runs(600), None), inner_points(30)
    usual = VecchiaPosterior(runs, MATERN, 0.01, 0, effort=FEW)
    expected = usual.predict(x), usual.log_likelihood()
    monkeypatch.setattr(split_module, "STORED_LOADINGS", 0)
    unstored = VecchiaPosterior(runs, MATERN, 0.01, 0, effort=FEW)
    assert_allclose(unstored.predict(x), expected[0], **ROUNDING)

    monkeypatch.setattr(posterior_module, "_MOST_TREND_ROWS", 300)
    capped = VecchiaPosterior(runs, MATERN, 0.01, 0, effort=FEW)
    assert_allclose(capped.log_likelihood(), expected[1], **ROUNDING)
    mean, latent, _ = capped.predict(x)
    assert np.all(np.abs(mean - expected[0].mean) < np.sqrt(latent))


def test_a_batch_of_any_size_factorises_each_cell_about_once(monkeypatch):
    posterior = VecchiaPosterior(TrainingData(*noisy_runs(400), None), MATERN, 0.01, 1, effort=FEW)
    calls, factorise = [], split_module.Split.factorise
    monkeypatch.setattr(
        split_module.Split, "factorise", lambda *given: calls.append(1) or factorise(*given)
    )
    posterior.predict(inner_points(20_000))
    assert 10 < len(calls) < 150
    assert posterior.predict(np.empty((0, 2))).mean.shape == (0,)
