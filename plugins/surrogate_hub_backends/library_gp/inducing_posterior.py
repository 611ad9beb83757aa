"""The posterior of an inducing-point GP, whose size does not depend on the number of runs."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Hyperparameters, State
from surrogate_hub.errors import BackendError, SurrogateError
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.library_gp.inducing_model import (
    Batch,
    Sparse,
    SparseLibrary,
    VariationalDistribution,
    with_likeliest_mean,
)
from surrogate_hub_backends.library_gp.posterior import LibraryPosterior


class InducingFit(NamedTuple):
    """What training an inducing-point model settled.

    Attributes:
        kernel: Bound, with its values.
        evidence: What `SparseEngine.evidence` gives for all the runs.
        typical_noise: The mean of the runs' own noise variances; None if they had none.
    """

    kernel: Kernel
    model: Sparse
    evidence: FloatArray
    jitter: float
    typical_noise: float | None

    @classmethod
    def from_state(cls, state: State) -> "InducingFit":
        arrays, settings = state.arrays, state.settings
        return cls(
            state.kernels["kernel"].bind(arrays["sites"].shape[1]),
            Sparse(*(arrays[name] for name in Sparse._fields)),
            arrays["evidence"],
            settings["jitter"],
            settings["typical_noise"],
        )


def as_rows(x: FloatArray, y: FloatArray, noise: FloatArray | None, jitter: float) -> Batch:
    return Batch(x, y, np.ones(len(y)) if noise is None else np.maximum(noise, jitter))


class InducingPosterior(LibraryPosterior):
    def __init__(self, library: SparseLibrary, fit: InducingFit) -> None:
        self._library, self._fit = library, fit
        self._engine = library.sparse_engine(fit.kernel, fit.jitter)
        self._predictor = self._engine.predictor(
            fit.model, VariationalDistribution.given(fit.model, fit.evidence)
        )
        self._noise_variance = float(fit.model.values[-1]) if fit.typical_noise is None else None

    @property
    def notes(self) -> dict[str, int]:
        return {"inducing inputs": len(self._fit.model.sites)}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._library, self._fit)

    def _noise_at(self, x: FloatArray) -> FloatArray:
        return np.full(len(x), self._noise_variance or self._fit.typical_noise)

    def hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(self._fit.kernel, self._fit.model.mean.copy(), self._noise_variance)

    def state(self) -> State:
        fit = self._fit
        arrays = fit.model._asdict() | {"evidence": fit.evidence}
        settings = {"jitter": fit.jitter, "typical_noise": fit.typical_noise}
        return State(arrays, settings, {"kernel": fit.kernel})

    def condition(
        self, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None = None
    ) -> "InducingPosterior":
        """Keep the inducing inputs too. The prior mean is estimated again, as an exact GP's is."""
        fit = self._fit
        if (self._noise_variance is None) == (noise_variance is None):
            raise SurrogateError("New rows bring their own noise exactly if the training rows did.")
        rows = as_rows(x, y, noise_variance, fit.jitter)
        evidence = fit.evidence + self._engine.evidence(fit.model, rows)
        model, evidence = with_likeliest_mean(fit.model, evidence)
        return InducingPosterior(self._library, fit._replace(model=model, evidence=evidence))

    def log_likelihood(self) -> NoReturn:
        self._refuse("a likelihood, only a lower bound on it")

    def leave_one_out(self) -> NoReturn:
        self._refuse("leave-one-out predictions")

    def _refuse(self, what: str) -> NoReturn:
        raise BackendError(
            f"With inducing=, the backend {self._library.NAME!r} does not offer {what}. "
            "Validate on folds or on a test set, or fit without inducing=."
        )
