"""Training data, and an exact GP on them as plain data. `numpy` restores that for any backend."""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, distinct_rows, nearly_distinct_rows
from surrogate_hub.contract import Hyperparameters, NoiseField, Settings, State
from surrogate_hub.contract.registry import EXACT_BACKEND
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter

_TYPICAL_ROWS = 50_000


class TrainingData(NamedTuple):
    """The training rows x (n, d) and y (n,), with each one's noise variance if that is known."""

    x: FloatArray
    y: FloatArray
    noise_variance: FloatArray | None

    @classmethod
    def copied(
        cls, x: FloatArray, y: FloatArray, noise_variance: FloatArray | None
    ) -> "TrainingData":
        """Take the arguments of `fit`, which the caller may go on to change."""
        return cls(x.copy(), y.copy(), None if noise_variance is None else noise_variance.copy())

    def noise_parameter(self, stated: object) -> Parameter:
        """Return the noise variance to search for: a fixed 1 if the rows bring their own."""
        if self.noise_variance is not None:
            return Parameter(1.0, fixed=True)
        return stated if isinstance(stated, Parameter) else Parameter()

    def noise_at(self, x: FloatArray, constant: float, field: NoiseField | None) -> FloatArray:
        """Return the noise of new runs. For noise known per row the core has a smooth fit."""
        if field is not None:
            return field.variance(x)
        given = self.noise_variance
        return np.full(len(x), constant if given is None else given[:_TYPICAL_ROWS].mean())

    def settings(self, for_tuning: Settings | None = None) -> Settings:
        """Return the distinct settings, reusing those `for_tuning` if they are the same."""
        if for_tuning is not None and np.array_equal(for_tuning.x[for_tuning.group], self.x):
            return for_tuning
        return Settings.of(self.x, self.y, self._relative_noise())

    def _relative_noise(self) -> FloatArray | None:
        if self.noise_variance is None:
            return None
        least = 1e-30 * (float(np.var(self.y)) or 1.0)  # Precisions must stay finite.
        return np.maximum(self.noise_variance, least)

    def take(self, rows: BoolArray) -> "TrainingData":
        noise = self.noise_variance
        return TrainingData(self.x[rows], self.y[rows], None if noise is None else noise[rows])

    def extended(
        self, x: FloatArray, y: FloatArray, noise: FloatArray | None, field: NoiseField | None
    ) -> "TrainingData":
        """Add rows, whose noise the `field` gives if they bring none."""
        if field is not None and noise is None:
            noise = field.variance(x)
        if self.noise_variance is not None and noise is not None:
            noise = np.concatenate([self.noise_variance, noise])
        elif self.noise_variance is not None or noise is not None:
            raise SurrogateError("New rows bring their own noise exactly if the training rows did.")
        return TrainingData(np.concatenate([self.x, x]), np.concatenate([self.y, y]), noise)

    def has_settings_up_to(self, most: int) -> bool:
        # The first rows usually settle it, which spares a sort of them all.
        return all(len(distinct_rows(x)[0]) <= most for x in (self.x[: 2 * most], self.x))

    def settings_for_tuning(self) -> Settings:
        """Take near-repeats as repeats.

        Apart, each would be a perfectly predicted row at the solver's nugget. The nugget
        follows the prior variance, so they would shrink it and with it every interval.
        """
        groups = nearly_distinct_rows(self.x)
        return Settings.grouped(self.x, self.y, self._relative_noise(), *groups)


def exact_state(
    runs: TrainingData, fitted: Hyperparameters, field: NoiseField | None = None
) -> State:
    """Return the portable state. With a `field`, the runs carry the noise that they were given."""
    arrays = {"x": runs.x, "y": runs.y, "mean": fitted.mean}
    settings, kernels = {"noise_variance": fitted.noise_variance}, {"kernel": fitted.kernel}
    if runs.noise_variance is not None:
        arrays["noise_variance"] = runs.noise_variance
    if field is not None:
        arrays |= {"noise_sites": field.sites, "noise_weights": field.weights}
        settings["noise_offset"], kernels["noise_kernel"] = field.offset, field.kernel
    return State(arrays, settings, kernels, EXACT_BACKEND)


def read_exact_state(state: State) -> tuple[TrainingData, Hyperparameters, NoiseField | None]:
    arrays, settings = state.arrays, state.settings
    runs = TrainingData(arrays["x"], arrays["y"], arrays.get("noise_variance"))
    kernels = {name: kernel.bind(runs.x.shape[1]) for name, kernel in state.kernels.items()}
    fitted = Hyperparameters(kernels["kernel"], arrays["mean"], settings["noise_variance"])
    if "noise_kernel" not in kernels:
        return runs, fitted, None
    field = (arrays["noise_sites"], arrays["noise_weights"], settings["noise_offset"])
    return runs, fitted, NoiseField(kernels["noise_kernel"], *field)
