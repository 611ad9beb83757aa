"""Outputs whose errors go together, and outputs that borrow strength from others."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import surrogate_hub as sh

X, NEW = (
    np.random.default_rng(0).random((70, 5)),
    np.random.default_rng(1).uniform(0.1, 0.9, (300, 5)),
)


def load_and_damage(x):
    """The damage is a wavy function of the load, which is easy to learn."""
    load = x[:, 0] * x[:, 1] + x[:, 2] ** 2 + np.sin(2 * x[:, 3]) * x[:, 4]
    return {"load": load, "damage": np.sin(6 * load) + 0.3 * x[:, 0], "other": np.cos(3 * x[:, 1])}


def table(x):
    return np.column_stack([*load_and_damage(x).values()])


@cache
def related():
    return sh.fit(X, load_and_damage(X))


def test_an_output_borrows_from_one_that_is_predicted_better():
    model, alone, truth = related(), sh.fit(X, load_and_damage(X), fields=False), table(NEW)
    assert ["borrows from" in rows for rows in model.emulator.summary()] == [False, True, False]
    assert "borrows from" in model.summary() and "borrows" not in alone.summary()
    ours, theirs = (each.predict(NEW).crps(truth).mean(axis=0) for each in (model, alone))
    assert ours[1] < 0.75 * theirs[1]
    assert_allclose(ours[[0, 2]], theirs[[0, 2]])
    lower, upper = model.predict(NEW).interval()
    assert np.mean((lower <= truth) & (truth <= upper), axis=0)[1] > 0.9


def test_outputs_with_nothing_in_common_borrow_nothing():
    y = np.column_stack([X[:, 0] + X[:, 1] ** 2, np.sin(9 * X[:, 2] * X[:, 3] + 5 * X[:, 4])])
    assert "borrows" not in sh.fit(X, y).summary()


def test_a_borrowing_output_answers_every_question(tmp_path):
    model, x, step = related(), NEW[:4], 1e-4 * np.eye(5)[2]
    prediction = model.predict(x)
    assert_allclose(model(x), prediction.median, atol=1e-6)
    assert_allclose(model.only(1)(x), model(x)[:, 1])
    for of in ("median", "std"):
        up, down = (getattr(model.predict(x + h), of) for h in (step, -step))
        assert_allclose(model.gradient(x, of)[:, 2, 1], (up - down)[:, 1] / 2e-4, 0.02, 1e-3)
    assert_allclose(model.covariance(x)[..., 1].diagonal(), prediction.latent_std[:, 1] ** 2, 1e-4)
    draws = model.sample(x, 3000)[..., 1]
    assert_allclose(draws.std(axis=0), prediction.latent_std[:, 1], rtol=0.15)
    assert_allclose(draws.mean(axis=0), prediction.mean[:, 1], atol=0.1 * draws.std())
    assert np.abs(model.leave_one_out().mean - table(X))[:, 1].mean() > 0.01
    assert_allclose(model.condition(x, table(x))(x), table(x), atol=0.02)
    model.save(tmp_path / "model.npz")
    assert_allclose(
        sh.load(tmp_path / "model.npz").predict(x).interval(), prediction.interval(), 1e-5
    )


@pytest.mark.parametrize("backend", ["auto", "numpy"])
def test_draws_carry_the_correlation_of_the_errors(backend):
    hard, other = table(X)[:, 1], np.sin(11 * X[:, 1] * X[:, 4] + 7 * X[:, 2])
    model = sh.fit(X, np.c_[hard, X[:, 0] - 2 * hard, other], backend=backend, fields=False)
    for noise in (False, True):
        correlation = np.corrcoef(model.sample(NEW[:1], 2000, noise=noise)[:, 0].T)
        assert correlation[0, 1] < -0.8 and abs(correlation[0, 2]) < 0.25
    loadings, own = model.emulator.across_outputs(NEW[:2])
    assert_allclose(
        (loadings**2).sum(axis=2) + own, model.emulator.predict(NEW[:2]).latent_std ** 2
    )
