"""The sparse layers against the dense formulas that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from surrogate_hub.errors import SurrogateError

torch = pytest.importorskip("torch")

from surrogate_hub_backends.dmgp.designs import dyadic_design, sparse_grid  # noqa: E402
from surrogate_hub_backends.dmgp.features import AdditiveFeatures, TensorFeatures  # noqa: E402
from surrogate_hub_backends.dmgp.linear import FlipoutLinear  # noqa: E402


def expansion(x, design, lengthscale):
    """k(x, U) R^-1, where R'R = k(U, U)."""

    def laplace(a, b):
        return np.exp(-cdist(a, b, "cityblock") / lengthscale)

    lower = cholesky(laplace(design, design), lower=True)
    return solve_triangular(lower, laplace(design, x), lower=True).T


def points(inputs):
    """Inside and outside the bounds (-1, 3), and on design points."""
    scattered = np.random.default_rng(0).uniform(-2, 4, (60, inputs))
    return np.vstack([scattered, *(np.full((1, inputs), at) for at in (-1, 0, 1, 3, -900, 900))])


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def test_designs_come_coarsest_first():
    assert (dyadic_design(3) * 8).tolist() == [4, 2, 6, 1, 3, 5, 7]
    assert (sparse_grid(2, 2) * 4).tolist() == [[2, 2], [1, 2], [3, 2], [2, 1], [2, 3]]


@pytest.mark.parametrize(("level", "lengthscale"), [(1, 1.0), (4, 0.1), (6, 8.0)])
def test_additive_features_are_each_inputs_expansion(level, lengthscale):
    x, design = points(2), 4 * dyadic_design(level)[:, None] - 1
    features = AdditiveFeatures(2, level, (-1, 3), lengthscale, torch.float64)(torch.tensor(x))
    expected = np.hstack([expansion(column[:, None], design, lengthscale) for column in x.T])
    assert features.values.shape == (len(x), 2 * level)
    assert_allclose(features.dense(), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("inputs", "level"), [(1, 4), (2, 5), (4, 3)])
def test_tensor_features_are_the_product_kernels_expansion(inputs, level):
    x, design = points(inputs), 4 * sparse_grid(inputs, level) - 1
    features = TensorFeatures(inputs, level, (-1, 3), 3.0, torch.float64)(torch.tensor(x))
    assert_allclose(features.dense(), expansion(x, design, 3.0), rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", [AdditiveFeatures, TensorFeatures])
def test_gradients_reach_the_inputs(kind):
    layer, x = kind(2, 3, (-1, 3), 2.0, torch.float64), torch.tensor(points(2)[:5])
    assert torch.autograd.gradcheck(lambda x: layer(x).dense(), x.requires_grad_())


def test_flipout_draws_have_the_stated_moments_and_differ_between_equal_rows():
    features = AdditiveFeatures(2, 4)(torch.full((2, 2), 0.3))
    linear = FlipoutLinear(features.size, 1, generator=seeded()).requires_grad_(False)
    draws = torch.cat([linear(features) for _ in range(2000)], dim=1).numpy()
    mean, variance = (each[:, 0].numpy() for each in linear.moments(features))
    assert_allclose(mean, (features.dense() @ linear.mean)[:, 0], rtol=1e-5)
    # About four standard errors.
    assert_allclose(draws.mean(axis=1), mean, atol=0.1 * variance[0] ** 0.5)
    assert_allclose(draws.var(axis=1), variance, rtol=0.13)
    assert abs(np.corrcoef(draws)[0, 1]) < 0.1


def test_the_divergence_is_that_from_a_standard_normal():
    linear, normal = FlipoutLinear(7, 2, generator=seeded()), torch.distributions.Normal
    each = torch.distributions.kl_divergence(
        normal(linear.mean, linear.log_std.exp()), normal(0, 1)
    )
    assert linear.kl().item() == pytest.approx(each.sum().item())


def test_layers_composed_by_hand_learn_a_sine():
    first, second = AdditiveFeatures(1, 5), AdditiveFeatures(1, 5)
    linears = [FlipoutLinear(each.size, 1, generator=seeded()) for each in (first, second)]
    model = torch.nn.Sequential(first, linears[0], torch.nn.Sigmoid(), second, linears[1])
    x = torch.linspace(0, 1, 100)[:, None]
    y, optimiser = torch.sin(2 * torch.pi * x), torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(300):
        optimiser.zero_grad()
        (((model(x) - y) ** 2).sum() / 0.08 + sum(each.kl() for each in linears)).backward()
        optimiser.step()
    assert ((model(x) - y) ** 2).mean() < 0.1 * y.var()


def test_mistakes_are_named():
    with pytest.raises(SurrogateError, match=r"shape \(rows, 2\)"):
        AdditiveFeatures(2, 3)(torch.zeros(5, 1))
    with pytest.raises(SurrogateError, match="level must be a whole number from 1 to 30"):
        AdditiveFeatures(1, 10**12)
    with pytest.raises(SurrogateError, match="rising bounds"):
        AdditiveFeatures(2, 3, bounds=(1, 0))
    with pytest.raises(SurrogateError, match="additive"):
        TensorFeatures(100, 10)
