"""The exact Gaussian-process solver and hyperparameter search, for every GP backend to build on."""

from surrogate_hub.gp.cholesky import Cholesky
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.fitting import fit_exact
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.newton import Trial
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.system import Solution, relative_nugget, solve, with_jitter
from surrogate_hub.gp.tuning import maximise_likelihood

__all__ = [
    "Cholesky",
    "ExactPosterior",
    "Likelihood",
    "Solution",
    "TrainingData",
    "Trial",
    "fit_exact",
    "maximise_likelihood",
    "relative_nugget",
    "solve",
    "with_jitter",
]
