"""The options of the `vecchia` backend, and its fit."""

from dataclasses import dataclass, field

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import State, mean_terms
from surrogate_hub.gp import ExactPosterior, TrainingData, maximise_likelihood
from surrogate_hub.kernels import Kernel, Matern52, Parameter
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.vecchia.posterior import NEIGHBOURS, Effort, VecchiaPosterior
from surrogate_hub_backends.vecchia.split import local_nugget
from surrogate_hub_backends.vecchia.tuning import Stages

# Up to this many settings the exact GP is also the quicker one.
EXACT_UP_TO = 1000


@dataclass(frozen=True)
class VecchiaGP:
    """A GP that conditions each point on its nearest settings, in lengthscale units.

    Attributes:
        neighbours: How many. With neither this nor `landmarks` given, a small table uses all.
        landmarks: At most how many inducing points carry the trend, which all the rows inform.
    """

    kernel: Kernel = field(default_factory=Matern52)
    mean: str = "constant"
    noise: Parameter = field(default_factory=Parameter)
    neighbours: int | None = None
    landmarks: int | None = None

    def __post_init__(self) -> None:
        for name in ("neighbours", "landmarks"):
            if (given := getattr(self, name)) is not None:
                read_count(name, given)

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> VecchiaPosterior | ExactPosterior:
        runs = TrainingData.copied(x, y, noise_variance)
        effort = Effort(int(self.neighbours or NEIGHBOURS), self.landmarks and int(self.landmarks))
        terms = mean_terms(self.mean, x.shape[1])
        settings, noise = runs.settings_for_tuning(), runs.noise_parameter(self.noise)
        effort.require_memory(len(settings))
        with serial_blas():
            fitted = maximise_likelihood(
                settings,
                self.kernel.bind(x.shape[1]),
                noise,
                terms,
                rng,
                likelihood=Stages(len(settings), effort.neighbours, rng),
                nugget=local_nugget(len(settings)),
            )
        by_default = self.neighbours is None and self.landmarks is None
        if by_default and runs.has_settings_up_to(EXACT_UP_TO):
            return ExactPosterior(runs, *fitted, terms, settings=runs.settings(settings))
        return VecchiaPosterior(runs, *fitted, terms, effort=effort)

    @staticmethod
    def restore(state: State) -> VecchiaPosterior:
        return VecchiaPosterior.from_state(state)
