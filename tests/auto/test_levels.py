"""Between the levels of a design, and beyond the runs, where validation sees nothing."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from surrogate_hub_backends.auto.backend import Auto
from surrogate_hub_backends.auto.levels import is_coarse, level_spacing
from surrogate_hub_backends.numpy_gp.backend import NumpyGP

from surrogate_hub.kernels import RBF, Matern52


def grid(*levels):
    return np.array(list(itertools.product(*(np.linspace(0, 1, k) for k in levels))))


def error_over_plain(kernel, function, x, new):
    fits = (
        each.fit(x, function(x), rng=np.random.default_rng(0)) for each in (Auto(), NumpyGP(kernel))
    )
    ours, plain = (np.linalg.norm(fit.predict_mean(new) - function(new)) for fit in fits)
    return ours / plain


def beam_stress(u):
    length, width, height, load = (0.5 + u * [1.5, 1, 1, 2]).T
    return load * length / (width * height**2)


def corner_peak(u):
    return (1 + u @ [2.0, 3.0, 4.0, 5.0]) ** -5


def waves(u):
    return 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3]


FACTORIAL = grid(3, 3, 3, 3)
FACE_CENTRED = FACTORIAL[np.isin((FACTORIAL == 0.5).sum(axis=1), (0, 3, 4))]


@pytest.mark.parametrize("function", [beam_stress, corner_peak, waves])
@pytest.mark.parametrize("x", [FACTORIAL, FACE_CENTRED, grid(3, 3, 2, 2)], ids=len)
def test_between_levels_it_is_never_much_worse_than_a_plain_gp(function, x):
    new = np.random.default_rng(1).random((500, 4))
    assert error_over_plain(Matern52(), function, x, new) < 1.5


def test_features_still_gain_on_a_factorial_where_they_agree():
    new = np.random.default_rng(1).random((500, 4))
    assert error_over_plain(Matern52(), beam_stress, FACE_CENTRED, new) < 0.5


def test_features_still_gain_where_counts_stand_beside_continuous_inputs():
    draws = np.random.default_rng(0).random((3, 580, 4))
    draws[..., :2] = np.floor(draws[..., :2] * [2, 3]) / [1, 2]
    ratios = [error_over_plain(Matern52(), beam_stress, u[:80], u[80:]) for u in draws]
    assert np.mean(ratios) < 0.5


def test_only_repeated_values_limit_the_resolution():
    rng = np.random.default_rng(0)
    stray = np.r_[rng.random(59), 1e7]
    uneven, rounded = np.resize([0, 1, 10], 60), np.resize([0.3, 0.1 + 0.2, 0.7], 60)
    x = np.c_[rng.random(60), stray, uneven, rounded]
    assert (level_spacing(x)[:2] < 0.01).all()
    assert_allclose(level_spacing(x)[2:], [1, 0.2])
    assert is_coarse(x[:, 2:], grouped=False)
    assert is_coarse(x, grouped=True)
    assert not is_coarse(x, grouped=False)
    assert not is_coarse(x[:4], grouped=False)
    assert not is_coarse(x[:, [0, 3]], grouped=True)


def test_beyond_normal_runs_it_keeps_up_with_a_plain_rbf():
    def sphere(x):
        return 1 - ((0.5 + 0.2 * x) ** 3).sum(axis=1)

    draws = np.random.default_rng(0).standard_normal((4, 1060, 2))
    ratios = [error_over_plain(RBF(), sphere, x[:60], x[60:]) for x in draws]
    assert np.mean(ratios) < 1.25
