"""The further options of the libraries that have inducing-point models and run on a GPU."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arguments import read_count
from surrogate_hub.contract import Capability, SearchSpace, State, mean_basis, mean_terms
from surrogate_hub.errors import BackendError, SurrogateError
from surrogate_hub.gp import TrainingData
from surrogate_hub.gp.system import least_squares
from surrogate_hub.gp.tuning import search_space
from surrogate_hub.kernels import Kernel, Parameter, Periodic, ProductMatern32, ProductMatern52
from surrogate_hub.memory import require_memory
from surrogate_hub.threads import serial_blas
from surrogate_hub_backends.library_gp.backend import LibraryGP
from surrogate_hub_backends.library_gp.inducing_model import (
    Sparse,
    SparseLibrary,
    with_likeliest_mean,
)
from surrogate_hub_backends.library_gp.inducing_posterior import (
    InducingFit,
    InducingPosterior,
    as_rows,
)
from surrogate_hub_backends.library_gp.inducing_training import (
    Packing,
    place_sites,
    train_collapsed,
    train_in_batches,
)

_EXACT_START_ROWS = 500
_CANDIDATE_ROWS = 10_000
_COLLAPSED_STEPS, _BATCH_STEPS = 100, 300
# Both are shares of the output's variance.
_LEAST_NOISE, _JITTER = 1e-6, 1e-8


@dataclass(frozen=True)
class InducingGP(LibraryGP, SparseLibrary):
    """A library's GP, exact or on inducing points.

    Attributes:
        inducing: How many inducing inputs summarise the runs. By default the GP is exact.
        batch_size: Train on random batches of this many runs, and never hold more.
        steps: The most training steps of an inducing-point model.
        device: Where the library computes: "cpu", "cuda" or "cuda:1".
    """

    inducing: int | None = None
    batch_size: int | None = None
    steps: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("inducing", "batch_size", "steps"):
            if (given := getattr(self, name)) is None:
                continue
            read_count(name, given)
            if self.inducing is None:
                raise BackendError(f"{name}= is an option of inducing-point models: add inducing=.")
        if self.inducing and isinstance(self.noise, Parameter) and self.noise.value == 0:
            raise BackendError(
                "An inducing-point model cannot have a noise of 0, where its bound is infinite. "
                "Give a small variance, or let it be learned."
            )
        if not isinstance(self.device, str):
            raise SurrogateError(f"device must be a name, such as 'cuda', not {self.device!r}.")
        try:
            self.find_device()
        except (RuntimeError, AssertionError, LookupError, ValueError, TypeError, ImportError) as e:
            reason = str(e).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise BackendError(
                f"The backend {self.NAME!r} cannot compute in float64 on the device "
                f"{self.device!r} ({reason}). Use device='cpu', or install a build of the "
                "library for that device."
            ) from e

    @property
    def waives(self) -> set[Capability]:
        exact_only = Capability.EXACT, Capability.LIKELIHOOD, Capability.LEAVE_ONE_OUT
        return {*exact_only, Capability.REPLICATES, Capability.EXPORT} if self.inducing else set()

    @abstractmethod
    def find_device(self) -> Any:
        """Return the library's handle of the device, or let the library raise."""

    def matrices(self, kernel: Kernel) -> float:
        """Count those that automatic differentiation keeps: several for each factor."""
        by_input = (Periodic, ProductMatern32, ProductMatern52)
        factors = (len(k.inputs) if isinstance(k, by_input) else 1 for k in kernel.leaves())
        return 8 + 5 * sum(factors)

    def _fit(self, runs: TrainingData, kernel: Kernel, rng: np.random.Generator) -> Any:
        if self.inducing is None:
            return super()._fit(runs, kernel, rng)
        held = min(self.batch_size or len(runs.y), len(runs.y))
        count = min(self.inducing, len(runs.y))
        require_memory(
            8 * self.matrices(kernel) * count * (held + count),
            f"Training {count:,} inducing inputs on {held:,} rows at once",
            "Give fewer inducing inputs, or a small batch_size=.",
        )
        with serial_blas():  # The library has threads of its own.
            return InducingPosterior(self, self._trained(runs, kernel, held, rng))

    def _trained(
        self, runs: TrainingData, kernel: Kernel, held: int, rng: np.random.Generator
    ) -> InducingFit:
        noise, terms = runs.noise_parameter(self.noise), mean_terms(self.mean, runs.x.shape[1])
        space = search_space(kernel, noise, runs, terms, _LEAST_NOISE)
        # A power of ten, because GPJax compiles again for each jitter.
        jitter = float(10.0 ** np.round(np.log10(_JITTER * space.signal)))
        engine, rows = self.sparse_engine(kernel, jitter), as_rows(*runs, jitter)
        packing = Packing(space, self._start(runs, space, jitter, rng), runs.x)
        if self.batch_size is None:
            model = train_collapsed(engine, packing, rows, self.steps or _COLLAPSED_STEPS)
        else:
            model = train_in_batches(engine, packing, rows, self.steps or _BATCH_STEPS, held, rng)
        model, evidence = with_likeliest_mean(model, engine.evidence(model, rows))
        typical = None if runs.noise_variance is None else float(runs.noise_variance.mean())
        return InducingFit(kernel.fixed_at(model.values[:-1]), model, evidence, jitter, typical)

    def _start(
        self, runs: TrainingData, space: SearchSpace, jitter: float, rng: np.random.Generator
    ) -> Sparse:
        """Take the hyperparameters from an exact GP on a few runs, and place the sites by them."""
        assert self.inducing is not None
        order = rng.permutation(len(runs.y))
        few = runs.take(order < _EXACT_START_ROWS)
        fitted, noise = self.tuned(few, space.kernel, rng)
        values = np.append(fitted.values(), noise)
        candidates = runs.x[order[: max(_CANDIDATE_ROWS, self.inducing)]]
        count = min(self.inducing, len(candidates))
        sites, unexplained = place_sites(space.kernel, values[:-1], candidates, count, jitter)
        if space.free[-1]:  # The bound takes what the sites cannot explain for noise.
            values[-1] += unexplained
        basis = mean_basis(few.x, mean_terms(self.mean, few.x.shape[1]))
        return Sparse(values, least_squares(basis, few.y)[0], sites)

    @classmethod
    def restore(cls, state: State) -> Any:
        if "sites" not in state.arrays:
            return super().restore(state)
        return InducingPosterior(cls(), InducingFit.from_state(state))
