"""Inputs as the columns that a backend sees: a number is one column, a category one per level."""

from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Layout
from surrogate_hub.tables import InputSchema, find_column
from surrogate_hub.tables.names import several


class _Warps(NamedTuple):
    """low + rate log(x / low). Below `least` it goes on straight, so that no value is refused."""

    inputs: IntArray
    low: FloatArray
    least: FloatArray
    rate: FloatArray


class Encoding:
    """The columns that stand for a model's inputs.

    Attributes:
        inputs: (columns,) the input that each column comes from.
        log_inputs: The inputs that were stated to be on the log scale.
        log_warps: Those that a fit chose it for, each with the range that it maps onto itself.
        labels: A name for each column.
    """

    _warps: _Warps

    def __init__(self, schema: InputSchema, log_inputs: Any = None) -> None:
        self.schema = schema
        self.log_warps: dict[int, tuple[float, float]] = {}
        self.log_inputs = sorted(
            {find_column(name, schema.names, "x") for name in several(log_inputs)}
        )
        columns: list[tuple[int, int, str]] = []
        for index, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True)):
            if levels is None:
                columns.append((index, -1, f"log {name}" if index in self.log_inputs else name))
            elif index in self.log_inputs:
                raise SurrogateError(f"The input {name!r} is a category, so it has no logarithm.")
            else:  # The first of two levels is only the second's complement.
                marked = list(enumerate(levels))[len(levels) == 2 :]
                columns += [(index, level, f"{name}={label}") for level, label in marked]
        inputs, marks, self.labels = zip(*columns, strict=True)
        self.inputs, self._levels = np.array(inputs), np.array(marks)
        self.is_number = self._levels < 0
        self._all_numbers = bool(self.is_number.all())

    def warped(self, log_warps: dict[int, tuple[float, float]]) -> "Encoding":
        other = copy(self)
        low, high = np.reshape([*log_warps.values()], (-1, 2)).T
        rate, inputs = (high - low) / np.log(high / low), np.array([*log_warps], np.intp)
        other.log_warps, other._warps = log_warps, _Warps(inputs, low, low / 2, rate)
        return other

    def expand(self, x: FloatArray, *, warped: bool = True) -> FloatArray:
        if warped and self.log_warps:
            x, (inputs, low, least, rate) = x.copy(), self._warps
            above = np.maximum(own := x.take(inputs, axis=1), least)
            x[:, inputs] = low + rate * (np.log(above / low) + own / above - 1)
        if self.log_inputs:
            x = self._with_logarithms(x)
        if self._all_numbers:
            return x
        repeated = x.take(self.inputs, axis=1)
        return np.where(self.is_number, repeated, repeated == self._levels)

    def _with_logarithms(self, x: FloatArray) -> FloatArray:
        x = x.copy()
        for index in self.log_inputs:
            if isinstance(x, np.ndarray) and (least := x[:, index].min(initial=1)) <= 0:
                raise SurrogateError(
                    f"The input {self.schema.names[index]!r} is modelled on the log scale, "
                    f"so it cannot be {least:g}."
                )
            x[:, index] = np.log(x[:, index])
        return x

    def by_input(self, slopes: FloatArray, x: FloatArray) -> FloatArray:
        """Turn (..., m, columns) slopes at the rows x into those by input; NaN for a category."""
        if self._all_numbers:
            result = slopes.copy()
        else:
            result = np.full((*slopes.shape[:-1], x.shape[1]), np.nan)
            result[..., self.inputs[self.is_number]] = slopes[..., self.is_number]
        if self.log_inputs:
            result[..., self.log_inputs] /= x[:, self.log_inputs]
        if self.log_warps:
            warps = self._warps
            result[..., warps.inputs] *= warps.rate / np.maximum(x[:, warps.inputs], warps.least)
        return result

    def layout(self) -> Layout:
        names = self.schema.names
        columns = [tuple(np.flatnonzero(self.inputs == i).tolist()) for i in range(len(names))]
        return Layout(columns, partial(find_column, names=names, source="the model's inputs"))
