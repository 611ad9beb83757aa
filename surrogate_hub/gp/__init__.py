"""The exact Gaussian-process solver and hyperparameter search, for every GP backend to build on."""

from surrogate_hub.gp.cholesky import Cholesky
from surrogate_hub.gp.data import TrainingData, exact_state, read_exact_state
from surrogate_hub.gp.heteroscedastic import find_noise_field, fit_noise_field
from surrogate_hub.gp.likelihood import Likelihood
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.system import relative_nugget
from surrogate_hub.gp.tuning import fitted_noise, search_space, tune

__all__ = [
    "Cholesky",
    "ExactPosterior",
    "Likelihood",
    "TrainingData",
    "exact_state",
    "find_noise_field",
    "fit_noise_field",
    "fitted_noise",
    "read_exact_state",
    "relative_nugget",
    "search_space",
    "tune",
]
