import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from surrogate_hub_backends.auto.backend import Auto

import surrogate_hub as sh
from surrogate_hub.kernels import Matern52

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")
KERNEL = Matern52(sh.Fixed(0.4), sh.Fixed(2.0)).bind(2)


def with_vague_coefficients(x, new):
    """Return the posterior covariance under a wide normal prior on the plane's coefficients."""

    def prior(a, b):
        return KERNEL(a, b) + 1e6 * (1 + a @ b.T)

    solved = np.linalg.solve(prior(x, x) + 0.01 * np.eye(len(x)), prior(x, new))
    return prior(new, new) - prior(new, x) @ solved


def test_the_variance_is_that_of_vague_coefficients():
    (x, y), rng = noisy_runs(12), np.random.default_rng(0)
    groups, new = np.arange(12) % 4, rng.uniform(-1, 2, (5, 2))
    model = Auto(KERNEL, "linear", sh.Fixed(0.01)).fit(x, y, rng=rng, groups=groups)
    expected = with_vague_coefficients(x, new)
    assert_allclose(model.covariance(new), expected, rtol=1e-3)
    assert_allclose(model.predict(new).latent_variance, expected.diagonal(), rtol=1e-3)
    for found, held in (
        (model.leave_one_out(), np.arange(12) == 0),
        (model.held_out()[1], groups == 0),
    ):
        expected = with_vague_coefficients(x[~held], x[held]).diagonal()
        assert_allclose(found.latent_variance[held], expected, rtol=1e-3)


def test_every_method_gives_the_same_variance():
    (x, y), rng = noisy_runs(9), np.random.default_rng(0)
    model, new = Auto(mean="linear").fit(x[:8], y[:8], rng=rng), rng.uniform(-1, 2, (5, 2))
    model = model.condition(x[8:], y[8:])
    latent = model.predict(new).latent_variance
    assert_allclose(model.covariance(new).diagonal(), latent, rtol=1e-6)
    assert_allclose(Auto.restore(model.state()).predict(new).latent_variance, latent, rtol=1e-6)
    changes = [model.predict(new + s)[1] - model.predict(new - s)[1] for s in 1e-5 * np.eye(2)]
    assert_allclose(model.gradients(new).latent_variance.T, np.array(changes) / 2e-5, rtol=1e-3)


@pytest.mark.parametrize(("d", "n"), [(2, 6), (5, 8), (10, 14)])
def test_intervals_cover_with_few_runs_to_spare(d, n):
    coverages = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.random((n + 300, d))
        y = x @ rng.normal(size=d) + 0.5 * np.sin(4 * x[:, 0] + 2 * x[:, 1])
        lower, upper = sh.fit(x[:n], y[:n], mean="linear", log=False).predict(x[n:]).interval()
        coverages.append(np.mean((lower <= y[n:]) & (y[n:] <= upper)))
    assert np.mean(coverages) > 0.85
