import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.mixtures import find_mixtures


def found(x):
    x = np.array(x, float)
    return sorted((each.inputs, each.total) for each in find_mixtures(x, [*range(x.shape[1])]))


def significant(x, digits):
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"))(x)


SAVED = {
    "exact": (lambda x: x, 1),
    "single precision": (lambda x: x.astype("float32"), 1),
    "two decimals": (lambda x: x.round(2), 1),
    "four digits": (lambda x: significant(x, 4), 1),
    "whole percent": (lambda x: (100 * x).round(), 100),
    "less a balance": (lambda x: (0.85 * x).round(4), 0.85),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("runs, parts", [(9, 3), (25, 2), (40, 8), (2000, 4)])
def test_fractions_are_found_among_process_variables(saved, runs, parts):
    written, total = SAVED[saved]
    for seed in range(5):
        rng = np.random.default_rng(seed)
        process = rng.random((runs, 4)) * [300, 1, 1e-6, 50]
        x = np.c_[process[:, :2], written(rng.dirichlet(np.ones(parts), runs)), process[:, 2:]]
        assert found(x) == [(tuple(range(2, 2 + parts)), total)]


@pytest.mark.parametrize("digits", [3, 15])
def test_two_mixtures_and_a_trace_are_told_apart(digits):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = np.c_[rng.dirichlet([1, 1, 1], 30), 100 * rng.dirichlet([50, 30, 0.5], 30)]
        assert found(x.round(digits)) == [((0, 1, 2), 1), ((3, 4, 5), 100)]


def test_a_simplex_lattice_and_a_fraction_that_never_varied_count():
    lattice = np.r_[np.eye(3), (1 - np.eye(3)) / 2]
    assert found(lattice) == found([*lattice, [0.333] * 3]) == [((0, 1, 2), 1)]
    varied = 0.9 * np.random.default_rng(0).dirichlet([1, 1], 12)
    assert found(np.c_[varied, np.full((12, 2), [0.1, 300])]) == [((0, 1, 2), 1)]


def test_other_tables_have_no_mixture():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 40))
    fractions = rng.dirichlet([1, 1, 1], 40)
    for x in (
        np.eye(3)[rng.integers(3, size=40)],
        fractions[:3].repeat(5, axis=0),
        fractions * rng.uniform(0.97, 1.03, (40, 1)),
        np.r_[fractions, [[0.5, 0.5, 0.5]]],
        np.c_[a, b, a + b],
        np.c_[a, 3 - 2 * a],
        np.c_[a - 0.5, 0.5 - a],
    ):
        assert found(x) == []


@pytest.mark.parametrize("runs, inputs", [(4, 2), (5, 3), (6, 12), (10, 40), (30, 5)])
def test_independent_inputs_have_none_by_accident(runs, inputs):
    for seed in range(25):
        centred = stats.qmc.LatinHypercube(inputs, scramble=False, rng=seed).random(runs)
        u = np.random.default_rng(seed).random((runs, inputs))
        for x in (centred, u, u.round(1), (3 * u).round()):
            assert found(x) == []


def test_points_cover_the_simplex_evenly_and_those_on_it_stay():
    space = InputSpace.of([(0, 1)] * 5, "x1 + x2 + x3 + x4 == 1")
    unit = space.at(np.random.default_rng(0).random((4000, 5)))
    assert_allclose(unit[:, :4].sum(axis=1), 1, rtol=1e-12)
    # Under the uniform distribution on this simplex, a fraction is Beta(1, 3).
    assert stats.kstest(unit[:, 0], stats.beta(1, 3).cdf).statistic < 0.05
    assert_allclose(space.at(unit), unit, atol=1e-9)
