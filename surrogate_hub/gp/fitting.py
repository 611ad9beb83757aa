"""From training data to an exact posterior."""

import numpy as np

from surrogate_hub.contract import mean_terms
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.factored import require_exact_memory
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.tuning import MakeLikelihood, maximise_likelihood
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub.threads import serial_blas, taking_turns


def fit_exact(
    runs: TrainingData,
    kernel: Kernel,
    rng: np.random.Generator,
    *,
    mean: str = "constant",
    noise: Parameter | None = None,
    starts: int | None = None,
    likelihood: MakeLikelihood = Likelihood,
) -> ExactPosterior:
    """Run `maximise_likelihood` and solve. The noise is the runs' own, or else one variance."""
    settings, inputs = runs.settings_for_tuning(), runs.x.shape[1]
    distinct, kernel, terms = runs.settings(settings), kernel.bind(inputs), mean_terms(mean, inputs)
    require_exact_memory(len(distinct), 1.5 + len(kernel.leaves()))
    noise = runs.noise_parameter(noise)
    with serial_blas(), taking_turns(len(runs.y)):
        fitted = maximise_likelihood(
            settings, kernel, noise, terms, rng, starts=starts, likelihood=likelihood
        )
        return ExactPosterior(runs, *fitted, terms, settings=distinct)
