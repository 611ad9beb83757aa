import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from surrogate_hub_backends.vecchia.blocks import Block, plan_blocks
from surrogate_hub_backends.vecchia.likelihood import BlockLikelihood

from surrogate_hub.contract import Settings
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import minimise
from surrogate_hub.gp.tuning import search_space
from surrogate_hub.kernels import RBF, Linear, Matern12, Matern52, Parameter

KERNELS = [Matern52(), Matern12(), Linear() + RBF(isotropic=True)]


def problem(kernel, n=150):
    x, y = noisy_runs(n)
    rows = Settings.of(np.concatenate([x, x[:30]]), np.concatenate([y, y[:30] + 0.1]), None)
    space = search_space(kernel.bind(2), Parameter(), rows, 1)
    return space, rows, space.starts(2, np.random.default_rng(0))[1]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_blocks_given_all_earlier_rows_make_the_exact_likelihood(kernel):
    space, rows, point = problem(kernel)
    blocks = [Block(np.arange(start + 30), start) for start in range(0, 150, 30)]
    ours, exact = BlockLikelihood(space, rows, 1, blocks)(point), Likelihood(space, rows, 1)(point)
    assert_allclose(ours.value, exact.value, rtol=1e-9)
    assert_allclose(ours.point, exact.point, rtol=1e-8)
    assert_allclose(ours.expand()[0], exact.expand()[0], rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_gradient_is_the_slope_of_sampled_blocks(kernel):
    space, rows, point = problem(kernel, 300)
    likelihood = BlockLikelihood(space, rows, 1, plan_blocks(rows.x, 12, share=0.5))
    trial = likelihood(point)
    gradient, information = trial.expand()
    steps = 1e-5 * np.eye(len(point))
    rises = [likelihood(trial.point + s).value - likelihood(trial.point - s).value for s in steps]
    assert_allclose(gradient, np.array(rises) / 2e-5, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(information).min() > 0


def test_noise_that_fewer_rows_left_at_zero_is_found_again():
    space, rows, point = problem(Matern12(), 300)
    rows = rows.take(np.arange(30, 300))  # Without replicates, which would reveal it.
    likelihood = BlockLikelihood(space, rows, 1, plan_blocks(rows.x, 30))
    point[-1] = -40
    found = [
        minimise(likelihood, start, space.lower, space.upper, tolerance=lambda _: 0.01)
        for start in (point, likelihood.reset_noise(point))
    ]
    assert found[1].value < found[0].value - 1
    assert 0.001 < np.exp(found[1].point[-1]) < 0.02


@pytest.mark.parametrize(("n", "d", "neighbours"), [(1, 1, 5), (700, 1, 30), (500, 8, 1)])
def test_every_row_is_scored_once_and_given_only_earlier_ones(n, d, neighbours):
    done = set()
    for block in plan_blocks(np.random.default_rng(0).random((n, d)), neighbours):
        assert done >= set(block.rows[: block.given])
        assert done.isdisjoint(block.own)
        done.update(block.own)
    assert done == set(range(n))
