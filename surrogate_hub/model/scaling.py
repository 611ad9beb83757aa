"""A shift and scale for each column and the output, under which the model is unchanged."""

from dataclasses import dataclass

import numpy as np

from surrogate_hub.arrays import FloatArray, is_constant, root_mean_square
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Custom, Kernel
from surrogate_hub.kernels.parameter import Kind

_POWER_OF_X = {Kind.LENGTH: 1, Kind.PERIOD: 1, Kind.SLOPE_VARIANCE: -2}


@dataclass(frozen=True)
class Scaling:
    """scaled = (value - shift) / scale, on the columns that are `kept`.

    Attributes:
        amplitudes: The kernel's slots that take the output's scale; None for the kernel's choice.
    """

    kept: list[int]
    x_shift: FloatArray
    x_scale: FloatArray
    y_shift: float
    y_scale: float
    amplitudes: list[int] | None

    @classmethod
    def choose(
        cls, x: FloatArray, y: FloatArray, kernel: Kernel | None, known_mean: float | None
    ) -> "Scaling":
        """Standardise as far as the bound kernel, and a prior mean that is known, allow."""
        leaves = () if kernel is None else kernel.leaves()
        x = np.asfortranarray(x)  # Reductions down a column are several times faster this way.
        constant = is_constant(x)
        # A constant column goes, unless it is all that a kernel has or it would change the kernel.
        needed = ~constant
        raw, unshifted = np.zeros((2, x.shape[1]), dtype=bool)
        group = np.arange(x.shape[1])
        for leaf in leaves:
            own = list(leaf.inputs)
            raw[own] |= isinstance(leaf, Custom)
            unshifted[own] |= not leaf.shift_invariant
            needed[own] |= not leaf.shift_invariant or constant[own].all()
            for slot in leaf.slots:
                if slot.kind in _POWER_OF_X:
                    needed[list(slot.columns)] |= slot.parameter.fixed
                    for column in slot.columns[1:]:
                        group[group == group[column]] = group[slot.columns[0]]
        if not needed.any():
            raise SurrogateError("No input varies between the runs, so there is nothing to learn.")

        x_shift = np.where(unshifted, 0.0, x.mean(axis=0))
        spread = np.where(constant & ~unshifted, 0.0, root_mean_square(x - x_shift))
        shared = group[:, None] == group
        x_scale = (shared * spread).max(axis=1)
        x_scale[(shared & raw).any(axis=1) | (x_scale == 0)] = 1.0

        y_shift = float(y.mean()) if known_mean is None else known_mean
        y_scale = float(root_mean_square(y - y_shift))
        if is_constant(y):
            y_scale = float(abs(y[0])) or y_scale or 1.0
        kept = np.flatnonzero(needed).tolist()
        amplitudes = None if kernel is None else _on_columns(kernel, kept).amplitudes()
        y_scale = 1.0 if amplitudes == [] else y_scale
        return cls(kept, x_shift[kept], x_scale[kept], y_shift, y_scale, amplitudes)

    def x(self, x: FloatArray) -> FloatArray:
        return (x.take(self.kept, axis=1) - self.x_shift) / self.x_scale

    def y(self, y: FloatArray) -> FloatArray:
        return (y - self.y_shift) / self.y_scale

    def unscaled(self, y: FloatArray) -> FloatArray:
        return self.y_shift + self.y_scale * y

    def variance(self, variance: FloatArray | None) -> FloatArray | None:
        return None if variance is None else variance / self.y_scale / self.y_scale

    def kernel(self, kernel: Kernel) -> Kernel:
        """Rewrite the user's bound kernel for the scaled columns."""
        kernel = _on_columns(kernel, self.kept)
        units = zip(kernel.slots, self.units(kernel), strict=True)
        return kernel.with_parameters([slot.parameter.scaled(1 / unit) for slot, unit in units])

    def units(self, kernel: Kernel) -> FloatArray:
        """Return what turns each value of a kernel on the scaled columns into the user's units."""
        units = np.array(
            [self.x_scale[s.columns[0]] ** _POWER_OF_X.get(s.kind, 0) for s in kernel.slots]
        )
        amplitudes = kernel.amplitudes() if self.amplitudes is None else self.amplitudes
        units[amplitudes] *= self.y_scale * self.y_scale
        return units


def _on_columns(kernel: Kernel, kept: list[int]) -> Kernel:
    return kernel.map_leaves(lambda leaf: leaf.on_columns(kept))
