import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from surrogate_hub_backends.auto import backend, large
from surrogate_hub_backends.auto.backend import Auto

from surrogate_hub.folds import split_into_folds
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.kernels import Matern52


def time_courses(count, steps, rng):
    groups = np.repeat(np.arange(count), steps)
    x = np.c_[rng.random((count, 3))[groups], np.tile(np.linspace(0, 1, steps), count)]
    return x, decay(x), groups


def decay(x):
    return (1 + x[:, 2]) * np.exp(-3 * x[:, 0] * x[:, 3]) * np.cos((3 + 8 * x[:, 1]) * x[:, 3])


@pytest.mark.parametrize("terms", [0, 1, 3])
@pytest.mark.parametrize("own_noise", [False, True])
def test_leaving_groups_out_equals_refitting(terms, own_noise):
    rng = np.random.default_rng(0)
    x, y = noisy_runs(30, d=2)
    groups = rng.integers(6, size=30)
    x[-3:], groups[-3:] = x[:3], groups[:3]
    runs = TrainingData(x, y, rng.uniform(0.01, 0.1, 30) if own_noise else None)
    model = Matern52(0.4, 2.0).bind(2), None if own_noise else 0.01, terms
    found = np.array(ExactPosterior(runs, *model).leave_groups_out(groups))
    for held in groups == np.arange(6)[:, None]:
        expected = ExactPosterior(runs.take(~held), *model).predict(x[held])
        assert_allclose(found[:2, held], expected[:2], rtol=1e-8)
    assert_allclose(found[2], runs.noise_variance if own_noise else 0.01)


def test_a_group_shares_a_fold():
    rng = np.random.default_rng(0)
    x, y, groups = time_courses(7, 5, rng)
    folds = split_into_folds(x, y, rng, groups).reshape(7, 5)
    assert (folds == folds[:, :1]).all()
    assert set(folds[:, 0]) == set(range(5))


@pytest.mark.parametrize(
    ("count", "steps", "is_large"), [(14, 12, False), (14, 25, True), (110, 6, True)]
)
def test_held_out_groups_err_as_new_ones_do(count, steps, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(backend, "EXACT_UP_TO", 100)
        monkeypatch.setattr(large, "_MOST_VALIDATED", 200)
    rng = np.random.default_rng(0)
    (x, y, groups), (new, truth, _) = time_courses(count, steps, rng), time_courses(200, steps, rng)
    model = Auto().fit(x, y, rng=rng, groups=groups)
    rows, held_out = model.held_out()
    ratio = np.abs(y[rows] - held_out.mean).mean() / np.abs(truth - model.predict_mean(new)).mean()
    assert 0.4 < ratio < 3


def test_groups_that_repeat_the_same_settings_are_as_no_groups():
    x, y = noisy_runs(60)
    x, groups = np.tile(x[:12], (5, 1)), np.repeat(np.arange(5), 12)
    fits = (Auto().fit(x, y, rng=np.random.default_rng(0), groups=g) for g in (groups, None))
    assert_allclose(*(fit.held_out()[1] for fit in fits))
