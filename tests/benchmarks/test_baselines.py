import numpy as np
import pytest
from numpy.testing import assert_allclose
from surrogate_hub_benchmarks.baselines import FITTERS, fit_baseline
from surrogate_hub_benchmarks.problems import catalogue

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore")  # Other libraries' convergence notes.


def awkward_runs(rows, seed):
    """A noisy sine far from unit scale, with a second input that does nothing."""
    rng = np.random.default_rng(seed)
    u = rng.random((rows, 2))
    return u * [1e-4, 1e3] + [0, 1e5], 500 + 40 * rng.normal(np.sin(6 * u[:, 0]), 0.2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("botorch", {}),
        ("scikit-learn", {"kernel": "matern52"}),
        ("gpboost", {"neighbours": 20}),
        *((name, {"kernel": "rbf"}) for name in FITTERS if name != "botorch"),
    ],
)
def test_a_baseline_agrees_with_the_exact_gp_in_the_users_units(name, options):
    pytest.importorskip(FITTERS[name].modules[0])
    x, y = awkward_runs(60, 0)
    new = np.vstack([x[:5], awkward_runs(300, 1)[0]])  # A new run at an old setting has noise too.
    fitted, exact = fit_baseline(name, x, y, 0, **options), sh.fit(x, y, backend="numpy")
    (mean, variance), expected = fitted.predict(new), exact.predict(new)
    # Kernels, priors and means differ a little; the noise's standard deviation is 8.
    assert np.abs(mean - expected.mean).mean() < 1.5
    assert_allclose(np.sqrt(variance), expected.std, rtol=0.35)
    if options == {"kernel": "rbf"} and fitted.log_likelihood is not None:
        assert fitted.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.3)


def test_hetgp_finds_noise_that_varies():
    pytest.importorskip("hetgpy")
    x, y, *_ = catalogue()[0]["sine-fanning"].draw(150, 0)
    new = np.array([[0.2], [0.9]])
    variance = fit_baseline("raw-hetgpy", x, y, 0, noise="varying").predict(new)[1]
    # About 15 runs inform each level, and the two levels differ tenfold.
    assert_allclose(np.sqrt(variance), 0.03 + 0.6 * new[:, 0] ** 2, rtol=0.5)


@pytest.mark.parametrize("name", ["scikit-learn", "libkriging"])
@pytest.mark.parametrize("output", ["displacement", "log-time"])
def test_the_timed_peers_reach_the_best_likelihood_on_the_autoinjector(shared, name, output):
    pytest.importorskip(FITTERS[name].modules[0])
    problem = catalogue()[0][f"autoinjector-{output}"]
    x, y, *_ = problem.draw(100, 1, *(shared / "data" / file for file in problem.files))
    best = sh.fit(x, y, backend="numpy").log_likelihood
    # Local optima lie a few units apart. A poor start or a tight bound costs 20 or more.
    assert fit_baseline(name, x, y, 0).log_likelihood > best - 5
