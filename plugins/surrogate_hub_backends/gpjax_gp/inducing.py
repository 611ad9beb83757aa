"""GPJax's collapsed (SGPR) and whitened variational (SVGP) inducing-point models."""

from functools import partial
from typing import Any

import gpjax
import jax
import jax.numpy as jnp
import numpy as np
from gpjax.variational_families import CollapsedVariationalGaussian, WhitenedVariationalGaussian

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.gpjax_gp.kernels import prior, structure_of
from surrogate_hub_backends.gpjax_gp.predictor import PosteriorPredictor
from surrogate_hub_backends.gpjax_gp.session import compiled, in_float64, padded, power_of_two
from surrogate_hub_backends.library_gp.inducing_model import (
    Batch,
    Sparse,
    SparseEngine,
    VariationalDistribution,
)
from surrogate_hub_backends.library_gp.interface import Predictor


def _joint(structure: Kernel, jitter: float, model: Sparse) -> Any:
    likelihood = gpjax.likelihoods.Gaussian(jnp.sqrt(model.values[-1]))
    return prior(structure, model.values[:-1], model.mean, jitter) * likelihood


@partial(jax.jit, static_argnums=(0, 1))
@partial(jax.value_and_grad, argnums=2)
def _collapsed(structure: Kernel, jitter: float, model: Sparse, x: Any, y: Any) -> Any:
    family = CollapsedVariationalGaussian(_joint(structure, jitter, model), model.sites)
    return gpjax.objectives.collapsed_elbo(family, gpjax.Dataset(x, y[:, None]))


def _family(structure: Kernel, jitter: float, model: Sparse, q: Any) -> Any:
    joint = _joint(structure, jitter, model)
    return WhitenedVariationalGaussian(joint, model.sites, q[0][:, None], q[1])


@partial(jax.jit, static_argnums=(0, 1, 6))
@partial(jax.value_and_grad, argnums=2)
def _batch(structure: Kernel, jitter: float, model: Sparse, q: Any, x: Any, y: Any, n: int) -> Any:
    batch = gpjax.Dataset(x, y[:, None], n_total=n)
    return gpjax.objectives.elbo(_family(structure, jitter, model, q), batch)


@partial(jax.jit, static_argnums=(0, 1))
def _features(structure: Kernel, jitter: float, model: Sparse, x: Any) -> Any:
    family = CollapsedVariationalGaussian(_joint(structure, jitter, model), model.sites)
    posterior = family.condition(gpjax.Dataset(x, jnp.zeros((len(x), 1))))
    return posterior.scaled_cross.T * jnp.sqrt(posterior.observation_variance)


def _posterior(structure: Kernel, jitter: float, model: Sparse, q: Any) -> Any:
    return _family(structure, jitter, model, q).condition(None)


class GPJaxSparse(SparseEngine):
    def __init__(self, kernel: Kernel, jitter: float, device: Any) -> None:
        self._static, self._device = (structure_of(kernel), jitter), device

    def collapsed_bound(self, model: Sparse, rows: Batch) -> tuple[float, Sparse]:
        with in_float64(self._device):
            return _checked(model, *_collapsed(*self._static, model, rows.x, rows.y))

    def batch_gradient(
        self, model: Sparse, q_u: VariationalDistribution, batch: Batch, total: int
    ) -> Sparse:
        q = q_u.mean_and_root()
        with in_float64(self._device):
            return _checked(model, *_batch(*self._static, model, q, batch.x, batch.y, total))[1]

    def features(self, model: Sparse, x: FloatArray) -> FloatArray:
        with in_float64(self._device):
            features = _features(*self._static, model, padded(x, power_of_two(len(x))))
        return np.asarray(features)[: len(x)]

    def predictor(self, model: Sparse, q_u: VariationalDistribution) -> Predictor:
        with in_float64(self._device):
            condition = compiled(_posterior, len(model.sites), (0, 1))
            posterior = condition(*self._static, model, q_u.mean_and_root())
        return PosteriorPredictor(posterior, model.mean, len(model.sites), self._device)


def _checked(model: Sparse, bound: Any, gradient: Sparse) -> tuple[float, Sparse]:
    by_values, by_mean, by_sites = map(np.asarray, gradient)
    if not np.isfinite(float(bound) + by_values.sum() + by_sites.sum()):
        raise np.linalg.LinAlgError("The bound is not finite.")
    return float(bound), Sparse(model.values * by_values, by_mean, by_sites)
