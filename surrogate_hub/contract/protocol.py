"""What a backend must do, and what it may declare.

A backend solves one small problem: one output, float64, finite, already scaled. Shapes use
n training rows, m new rows and d columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple, Protocol

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels import Kernel

CONTRACT_VERSION = 1


class Moments(NamedTuple):
    """A prediction, each part (m,). The variance of a new run is the sum of the two variances."""

    mean: FloatArray
    latent_variance: FloatArray
    noise_variance: FloatArray


class Posterior(Protocol):
    """A fitted model. Immutable.

    It may keep its library's own object as `native`, and rows for the summary as a dict, `notes`.
    """

    def predict(self, x: FloatArray) -> Moments:
        """Return the moments at the rows of x (m, d)."""


class Surrogate(Protocol):
    """A backend, built from keyword options. It is passed only those that the user gave.

    A static method `refit_options(runs)` may name cheaper ones for the fits of cross-validation.
    """

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> Posterior:
        """Fit x (n, d) and y (n,), with each row's noise variance (n,) if that is known.

        A backend that declares GROUPS also takes `groups`, (n,) integers from 0 to g - 1. They are
        passed only if the table has at least 4, and runs at one setting normally share one. Its
        `held_out` then predicts each row as if the whole group were neither fitted nor tuned on.
        """


class Capability(StrEnum):
    """Something optional that a backend declares when it registers."""

    CONSTANT_NOISE = auto()  # Takes noise=Parameter(...), to be learned within its bounds.
    KNOWN_NOISE = auto()  # Takes noise=Fixed(variance).
    ROW_NOISE = auto()  # Takes fit(..., noise_variance=...).
    VARYING_NOISE = auto()  # Takes noise="varying".
    GROUPS = auto()  # Takes fit(..., groups=...), and holds out whole groups.
    GRADIENT_OBSERVATIONS = auto()  # Takes fit(..., gradients=...), (n, d) with NaN if unknown.
    PRIORS = auto()  # Takes Parameter(prior=...), and finds the most probable values.
    REPLICATES = auto()  # Repeated settings cost no more than distinct ones.
    EXACT = auto()  # Gives the textbook GP posterior for its hyperparameters.
    THREAD_SAFE = auto()  # Several fits may run at once.
    # Each of these promises the method of CapablePosterior that names it.
    QUICK_MEAN = auto()
    QUICK_GRADIENT = auto()
    COVARIANCE = auto()
    DRAWS = auto()
    LIKELIHOOD = auto()
    LEAVE_ONE_OUT = auto()
    HELD_OUT = auto()
    GRADIENTS = auto()
    CONDITIONING = auto()
    HYPERPARAMETERS = auto()
    SAVING = auto()
    EXPORT = auto()


class Hyperparameters(NamedTuple):
    """What a GP learned.

    Attributes:
        kernel: Bound, with every parameter fixed at its fitted value.
        mean: Coefficients of `mean_basis`: none, an intercept, or that and a slope per column.
        noise_variance: None where the noise differs between rows.
    """

    kernel: Kernel
    mean: FloatArray
    noise_variance: float | None


@dataclass(frozen=True)
class State:
    """A posterior as plain data, which `restore(state)` on the backend's class reverses.

    Attributes:
        settings: Anything that JSON holds.
        backend: The backend that restores it, if not the one that fitted it.
    """

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    kernels: Mapping[str, Kernel] = field(default_factory=dict)
    backend: str | None = None


class CapablePosterior(Posterior, Protocol):
    """Every optional method. A backend writes only those that it declares."""

    def predict_mean(self, x: FloatArray) -> FloatArray:
        """QUICK_MEAN: the (m,) mean of `predict`, without the cost of the variances."""

    def mean_with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """QUICK_GRADIENT: the (m,) mean and its (m, d) derivatives, without the variances'."""

    def covariance(self, x: FloatArray) -> FloatArray:
        """COVARIANCE: the (m, m) latent covariance. The core makes draws from it."""

    def sample(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """DRAWS: (count, m) joint draws of the latent function."""

    def log_likelihood(self) -> float:
        """LIKELIHOOD: the log density of all n training outputs."""

    def leave_one_out(self) -> Moments:
        """LEAVE_ONE_OUT: each training row predicted without any run at its setting."""

    def held_out(self) -> tuple[IntArray, Moments]:
        """HELD_OUT: some or all training rows, predicted as if neither fitted nor tuned on.

        Interval calibration uses these in place of five further fits.
        """

    def gradients(self, x: FloatArray) -> Moments:
        """GRADIENTS: the derivatives of the prediction with respect to x, each part (m, d)."""

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "CapablePosterior":
        """CONDITIONING: the posterior with further rows, and the same kernel and noise."""

    def hyperparameters(self) -> Hyperparameters:
        """HYPERPARAMETERS: what was learned."""

    def state(self) -> State:
        """SAVING: the posterior as plain data."""

    def describe(self, x: FloatArray) -> Moments:
        """EXPORT: `predict`, in the NumPy that export can trace. It may raise BackendError."""
