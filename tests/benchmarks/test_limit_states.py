"""The reliability problems, against their published probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import k0, ndtr
from scipy.stats import norm
from surrogate_hub_benchmarks.problems.limit_states import LIMIT_STATES

from surrogate_hub.analysis.failure.sampler import adapt


@pytest.mark.parametrize("name", LIMIT_STATES)
def test_the_function_itself_gives_the_probability(name):
    distributions, function, probability = LIMIT_STATES[name]

    def score(u):
        x = (d.ppf(p) for d, p in zip(distributions, ndtr(u.T.clip(-8, 8)), strict=True))
        return -function(*x), np.ones(len(u))

    rng = np.random.default_rng(0)
    u, weights = adapt(score, len(distributions), rng, 2).sample(2**15, rng)
    # Three standard errors of the hardest.
    assert_allclose(weights @ (score(u)[0] > 0), probability, rtol=0.04)


def test_the_corrected_probabilities_by_quadrature():
    *strengths, load = LIMIT_STATES["rp60"].distributions
    loads = np.linspace(1, 12_000, 12_000)
    (a, b, c, d), halves = (
        [each.sf(loads) for each in strengths],
        [e.sf(loads / 2) for e in strengths],
    )
    # The rest fails if d and one of b and c are below the load, and one of them below its half.
    between = [half - whole for half, whole in zip(halves[1:], (b, c, d), strict=True)]
    rest = (1 - d) * (1 - b * c) - between[2] * (halves[1] * halves[2] - b * c)
    jump = quad(lambda c: norm.pdf(c, 4) * norm.cdf(c, 10, 1.25**0.5), -5, 5, epsabs=0)[0]
    exact = {
        "rp60": np.trapezoid(load.pdf(loads) * (1 - a * (1 - rest)), loads),
        "rp77": jump + quad(lambda c: norm.pdf(c, 4) * ndtr(-c), 5, 12, epsabs=0)[0],
        "rp107": ndtr(-5),
        "rp111": 2 / np.pi * quad(k0, 12.5, 50, epsabs=0)[0],
    }
    stated = {name: LIMIT_STATES[name].probability for name in exact}
    assert stated == pytest.approx(exact, rel=5e-4)
