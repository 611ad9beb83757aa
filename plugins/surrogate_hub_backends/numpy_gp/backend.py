"""The options of the `numpy` backend, and its fit."""

from dataclasses import dataclass, field

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import SearchSpace, State, mean_basis, mean_terms
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import RBF, Fixed, Kernel, Parameter
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.numpy_gp.portable import Runs
from surrogate_hub_backends.numpy_gp.posterior import ExactPosterior, require_exact_memory
from surrogate_hub_backends.numpy_gp.system import noise_floor
from surrogate_hub_backends.numpy_gp.tuning import tune


@dataclass(frozen=True)
class NumpyGP:
    """An exact GP with maximum-likelihood hyperparameters.

    Attributes:
        starts: How many points to search from. By default, as many as it takes for some to agree.
    """

    kernel: Kernel = field(default_factory=RBF)
    mean: str = "constant"
    noise: Parameter = field(default_factory=Parameter)
    starts: int | None = None

    def __post_init__(self) -> None:
        if self.starts is not None and self.starts not in range(1, 1001):
            raise SurrogateError(
                f"starts must be a whole number from 1 to 1000, not {self.starts!r}."
            )

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> ExactPosterior:
        runs = Runs(x.copy(), y.copy(), None if noise_variance is None else noise_variance.copy())
        settings, kernel = runs.settings_for_tuning(), self.kernel.bind(x.shape[1])
        require_exact_memory(len(runs.settings()), 1.5 + len(kernel.leaves()))
        noise = self.noise if noise_variance is None else Fixed(1.0)
        terms = mean_terms(self.mean, x.shape[1])
        with serial_blas():
            basis = mean_basis(settings.x, terms)
            varying = settings.y - basis @ np.linalg.lstsq(basis, settings.y)[0]
            # The solver has a floor of its own, so the search needs none.
            space = SearchSpace(kernel, noise, settings.x, varying, least_noise=1e-24)
            point = space.lower
            if len(point):
                point = tune(space, settings, terms, self.starts and int(self.starts), rng)
            values = space.values(point)
            if not noise.fixed:
                prior = kernel.diagonal(values[:-1], settings.x).mean()
                values[-1] += noise_floor(len(settings)) * prior
            values = space.within_bounds(values)
            level = float(values[-1]) if noise_variance is None else None
            return ExactPosterior(runs, kernel.fixed_at(values[:-1]), level, terms)

    @staticmethod
    def restore(state: State) -> ExactPosterior:
        return ExactPosterior.from_state(state)
