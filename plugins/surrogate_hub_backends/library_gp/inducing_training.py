"""Placing inducing inputs, and raising a library's bound within the hyperparameters' limits."""

import numpy as np
from scipy.optimize import Bounds, minimize

from surrogate_hub.arrays import FloatArray, nonzero_ranges
from surrogate_hub.contract import SearchSpace
from surrogate_hub.gp.priors import Priors
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.inducing_model import (
    Batch,
    Sparse,
    SparseEngine,
    VariationalDistribution,
)

_LEARNING_RATE = 0.02
_NATURAL_STEP = 0.25


def place_sites(
    kernel: Kernel, values: FloatArray, x: FloatArray, count: int, jitter: float
) -> tuple[FloatArray, float]:
    """Pick, one by one, the row that those before it explain least (a pivoted Cholesky).

    Returns:
        Up to `count` distinct rows, and the mean prior variance that they leave unexplained.
    """
    remaining = kernel.diagonal(values, x).copy()
    factor, chosen = np.empty((count, len(x))), list[int]()
    open_rows = np.ones(len(x), dtype=bool)
    while len(chosen) < count and open_rows.any():
        done, row = len(chosen), int(np.where(open_rows, remaining, -np.inf).argmax())
        column = kernel.pairs(values, x[row : row + 1], x).matrix[0]
        column = column - factor[:done, row] @ factor[:done]
        factor[done] = column / np.sqrt(max(remaining[row], 0) + jitter)
        remaining -= factor[done] ** 2
        open_rows &= (x != x[row]).any(axis=1)
        chosen.append(row)
    return x[chosen], max(float(remaining.mean()), 0.0)


class Packing:
    """Lays a model out as one vector, in units that make a step of one about equally large."""

    def __init__(self, space: SearchSpace, start: Sparse, x: FloatArray) -> None:
        self._space, self._shape = space, start.sites.shape
        self._priors = Priors(space.kernel, space.noise, space.free)
        ranges = nonzero_ranges(x)
        mean_units = np.sqrt(space.signal) / np.append(1.0, ranges)[: len(start.mean)]
        self._units = np.append(mean_units, np.tile(ranges / 4, len(start.sites)))
        unbounded = np.full(len(self._units), np.inf)
        self.lower, self.upper = (
            np.append(space.lower, -unbounded),
            np.append(space.upper, unbounded),
        )
        rest = np.append(start.mean, start.sites) / self._units
        self.start = self.clipped(np.append(np.log(start.values[space.free]), rest))

    def clipped(self, vector: FloatArray) -> FloatArray:
        return np.clip(vector, self.lower, self.upper)

    def model(self, vector: FloatArray) -> Sparse:
        point, rest = np.split(vector, [len(self._space.lower)])
        mean, sites = np.split(rest * self._units, [-np.prod(self._shape)])
        values = self._space.within_bounds(self._space.values(point))
        return Sparse(values, mean, sites.reshape(self._shape))

    def log_prior(self, vector: FloatArray) -> tuple[float, FloatArray]:
        """Return the log density of the hyperparameters' priors, and its gradient."""
        value, gradient, _ = self._priors(vector[: len(self._space.lower)])
        return -value, np.append(-gradient, np.zeros(len(self._units)))

    def gradient(self, by_part: Sparse) -> FloatArray:
        rest = np.append(by_part.mean, by_part.sites) * self._units
        return np.append(by_part.values[self._space.free], rest)


def train_collapsed(engine: SparseEngine, packing: Packing, rows: Batch, steps: int) -> Sparse:
    """Run L-BFGS on the collapsed bound of all the rows."""
    # L-BFGS-B's first step is the gradient itself, which this keeps near unit length.
    scale, worst = float(len(rows.y)), 0.0

    def loss(vector: FloatArray) -> tuple[float, FloatArray]:
        nonlocal worst
        log_prior, by_prior = packing.log_prior(vector)
        if not np.isfinite(log_prior):
            return worst + 1, np.zeros(len(vector))
        try:
            bound, by_part = engine.collapsed_bound(packing.model(vector), rows)
        except np.linalg.LinAlgError:
            return worst + 1, np.zeros(len(vector))  # Infinity would end the line search.
        worst = max(worst, value := -(bound + log_prior) / scale)
        return value, -(packing.gradient(by_part) + by_prior) / scale

    bounds, options = Bounds(packing.lower, packing.upper), {"maxiter": steps, "ftol": 1e-6}
    found = minimize(
        loss, packing.start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return packing.model(found.x)


def train_in_batches(
    engine: SparseEngine,
    packing: Packing,
    rows: Batch,
    steps: int,
    batch_size: int,
    rng: np.random.Generator,
) -> Sparse:
    """Alternate natural-gradient steps on q(u) with Adam steps on all else.

    Salimbeni, Eleftheriadis and Hensman (2018). Adam's rate falls to zero, so the model settles.
    """
    vector, total = packing.start, len(rows.y)
    momentum, power = np.zeros((2, len(vector)))
    q_u = VariationalDistribution.prior(len(packing.model(vector).sites))
    for step in range(1, steps + 1):
        model, batch = (
            packing.model(vector),
            rows.take(rng.choice(total, batch_size, replace=False)),
        )
        as_all = batch._replace(relative_noise=batch.relative_noise * batch_size / total)
        target = VariationalDistribution.given(model, engine.evidence(model, as_all))
        share = max(_NATURAL_STEP, 1 / step)
        q_u = VariationalDistribution(
            *(a + share * (b - a) for a, b in zip(q_u, target, strict=True))
        )
        # A batch of its own, since q(u) has just been fitted to the other.
        batch = rows.take(rng.choice(total, batch_size, replace=False))
        gradient = packing.gradient(engine.batch_gradient(model, q_u, batch, total))
        gradient += packing.log_prior(vector)[1]
        momentum += 0.1 * (gradient - momentum)
        power += 0.01 * (gradient**2 - power)
        direction = momentum / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.99**step)) + 1e-8)
        vector = packing.clipped(vector + _LEARNING_RATE * (1 - step / (steps + 1)) * direction)
    return packing.model(vector)
