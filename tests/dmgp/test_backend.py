"""The `dmgp` backend, through the calls that users make."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogate_hub as sh

torch = pytest.importorskip("torch")

GRID = np.linspace(0, 1, 50)[:, None]


def sine(x):
    return np.sin(2 * np.pi * x[:, 0])


def noisy(function, x, std, seed=0):
    return x, np.random.default_rng(seed).normal(function(x), std)


def uniform(rows, inputs, seed=0):
    return np.random.default_rng(seed).random((rows, inputs))


def fit(x, y, **options):
    return sh.fit(x, y, backend="dmgp", **options)


def error(model, function, x):
    return np.mean((model.predict(x).mean - function(x)) ** 2)


@pytest.fixture(scope="module")
def tutorial():
    return fit(*noisy(sine, np.linspace(0, 1, 100)[:, None], 0.2))


def test_the_tutorials_sine_is_recovered_with_its_noise(tutorial):
    x, y = noisy(sine, uniform(2000, 1), 0.2, seed=1)
    lower, upper = tutorial.predict(x).interval(0.95)
    assert error(tutorial, sine, GRID) < 0.008
    assert 0.9 < np.mean((lower < y) & (y < upper)) < 0.99
    assert tutorial.predict(GRID).noise_std == pytest.approx(0.2, rel=0.2)


def test_a_row_gets_the_same_prediction_on_every_call_and_in_any_batch(tutorial):
    together, crowd = tutorial.predict(GRID), np.vstack([uniform(1500, 1), GRID])
    assert_array_equal(tutorial.predict(GRID).mean, together.mean)
    assert_allclose(tutorial.predict(crowd).std[-50:], together.std, rtol=1e-12)
    assert_allclose(tutorial.predict(GRID[7:8]).mean, together.mean[7:8], rtol=1e-12)


@pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")
def test_uncertainty_grows_outside_the_data_in_predictions_and_draws(tutorial):
    x = [[0.5], [1.1], [4.0]]
    latent = tutorial.predict(x).latent_std
    assert latent[0] < latent[1] / 2 < latent[2] / 4
    assert_allclose(tutorial.sample(x, 2000, seed=0).std(axis=0), latent, rtol=0.1)


def test_a_jump_is_fitted_better_than_by_an_exact_gp():
    def jump(x):
        return sine(x) + 2 * (x[:, 0] > 0.3)

    runs, (x, y) = noisy(jump, uniform(200, 1), 0.05), noisy(jump, uniform(2000, 1, 1), 0.05, 1)
    deep, exact = (sh.fit(*runs, backend=name).predict(x) for name in ("dmgp", "numpy"))
    assert np.abs(deep.mean - y).mean() < 0.9 * np.abs(exact.mean - y).mean()


def product(x):
    return (x[:, 0] - 0.5) * (x[:, 1] - 0.5)


@pytest.mark.parametrize(
    "options",
    [{"depth": 1, "layers": "tensor"}, {"layers": "tensor"}, {"depth": 3, "batch_size": 40}],
    ids=str,
)
def test_other_shapes_learn_an_interaction_and_survive_a_file(options, tmp_path):
    model, x = fit(*noisy(product, uniform(120, 2), 0.01), **options), uniform(300, 2, 1)
    x = 0.05 + 0.9 * x
    assert error(model, product, x) < 0.05 * product(x).var()
    model.save(tmp_path / "model.npz")
    restored = sh.load(tmp_path / "model.npz")
    assert_array_equal(restored.predict(x).std, model.predict(x).std)
    assert_array_equal(restored.sample(x, 3, seed=1), model.sample(x, 3, seed=1))


def test_pytorchs_modes_neither_matter_nor_change():
    runs, before = noisy(sine, GRID, 0.2), torch.get_rng_state()
    usual = fit(*runs, steps=10).predict(GRID).mean
    with torch.inference_mode():
        assert_array_equal(fit(*runs, steps=10).predict(GRID).mean, usual)
        assert not torch.is_grad_enabled()
    assert torch.equal(torch.get_rng_state(), before)
    assert not np.array_equal(fit(*runs, steps=10, seed=1).predict(GRID).mean, usual)


def test_a_tensor_design_that_cannot_fit_is_refused_at_once():
    with pytest.raises(sh.SurrogateError, match=r"level 9 on 60 inputs.*layers='additive'"):
        fit(uniform(20, 60), np.arange(20.0), layers="tensor", level=9)


@pytest.mark.parametrize(
    "options",
    [{"depth": 0}, {"depth": None}, {"width": 1.5}, {"layers": "dense"}, {"learning_rate": -1}],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(sh.SurrogateError, match=f"{next(iter(options))} must be"):
        fit(GRID, sine(GRID), **options)


def test_listing_the_backend_imports_no_torch():
    code = (
        "import sys, surrogate_hub as s; print(s.backends()['dmgp'].name, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "dmgp False\n"
