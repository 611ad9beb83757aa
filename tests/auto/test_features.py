from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from surrogate_hub_backends.auto.feature_tuning import FeatureSpace
from surrogate_hub_backends.auto.features import BASES

from surrogate_hub import Fixed, Parameter
from surrogate_hub.contract import Settings
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.tuning import search_space


def somewhere(base, n, d, noise):
    """Return a space, its rows, and a point at which every parameter has an effect."""
    x, y = noisy_runs(n, d=d)
    rng, rows = np.random.default_rng(0), Settings.of(3 * x - 1, y, None)
    plain = search_space(BASES[base].bind(d), noise, rows, 1)
    space = FeatureSpace(plain, plain.starts(1, rng)[0], rows.x, rng)
    return space, rows, space.start + 0.5 * rng.standard_normal(len(space.start))


@pytest.mark.parametrize(
    ("base", "n", "d", "noise"),
    [("RBF", 30, 14, Parameter()), ("Matern52", 270, 2, Parameter()), ("RBF", 30, 3, Fixed(0.1))],
)
def test_the_gradient_matches_differences(base, n, d, noise):
    space, rows, point = somewhere(base, n, d, noise)
    likelihood = Likelihood(space, rows, 1)
    trial = likelihood(point)
    gradient, steps = trial.expand()[0], 1e-5 * np.eye(len(point))
    changes = [likelihood(trial.point + s).value - likelihood(trial.point - s).value for s in steps]
    assert_allclose(gradient, np.array(changes) / 2e-5, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("base", BASES)
def test_it_is_a_smooth_covariance_inside_and_outside_the_runs(base):
    space, rows, point = somewhere(base, 20, 14, Parameter())
    kernel, rng = replace(space.kernel, numbers=space.values(point)[:-1]), np.random.default_rng(1)
    values, new, weights = kernel.values(), rng.uniform(-2, 3, (9, 14)), rng.normal(size=(9, 20))
    own = kernel.pairs(values, new, new).matrix
    assert np.linalg.eigvalsh(own)[0] > 0
    assert_allclose(kernel.diagonal(values, new), own.diagonal())
    changes = [
        kernel.pairs(values, new + s, rows.x).matrix - kernel.pairs(values, new - s, rows.x).matrix
        for s in 1e-6 * np.eye(14)
    ]
    expected = (np.array(changes) * weights).sum(axis=2).T / 2e-6
    assert_allclose(kernel.pairs(values, new, rows.x).input_gradient(weights), expected, atol=1e-6)
