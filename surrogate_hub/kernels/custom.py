"""A user's own covariance function, differentiated numerically."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels.base import Leaf
from surrogate_hub.kernels.pairs import Dense, Derivative, Pairs
from surrogate_hub.kernels.parameter import Kind, Scalar

# Near the cube root of the rounding error, where a central difference is most accurate.
_STEP = 1e-5


@dataclass(frozen=True, init=False, repr=False)
class Custom(Leaf):
    """k = function(a, b, **parameters), from a (n, d) and b (m, d) to (n, m), in the user's units.

    The parameters are those given here, and the function's arguments whose default is a
    positive float. They are learned unless fixed. The function may be called from several threads.
    """

    function: Callable[..., Any]
    parameters: Mapping[str, Any]

    shift_invariant = False

    def __init__(
        self, function: Callable[..., Any], *, inputs: Any = None, **parameters: Scalar
    ) -> None:
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            raise SurrogateError(
                f"Custom takes a Python function of two arrays, k(a, b), not {function!r}."
            ) from None
        defaults = {
            argument.name: argument.default
            for argument in list(signature.parameters.values())[2:]
            if isinstance(argument.default, float) and argument.default > 0
        }
        vars(self).update(function=function, inputs=inputs, parameters=defaults | parameters)
        try:
            signature.bind(None, None, **self.parameters)
        except TypeError as error:
            raise SurrogateError(
                f"{self.name} cannot be called as function(a, b, **parameters): {error}."
            ) from None
        self.__post_init__()

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "Custom")

    def settings(self) -> dict[str, Any]:
        return dict(self.parameters)

    def kind(self, name: str) -> Kind:
        return Kind.CUSTOM

    def _store(self, settings: dict[str, Any]) -> None:
        vars(self)["parameters"] = settings

    def _evaluate(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        keywords: dict[str, Real] = dict(zip(self.parameters, values.tolist(), strict=True))
        # A search visits extreme values; the solver turns away any that are not finite.
        try:
            with np.errstate(all="ignore"):
                matrix = np.array(self.function(a.copy(), b.copy(), **keywords), dtype=np.float64)
        except Exception as error:
            raise SurrogateError(
                f"The kernel {self.name} failed on a {a.shape} and b {b.shape}: {error!r}."
            ) from error
        if matrix.shape != (len(a), len(b)):
            raise SurrogateError(
                f"The kernel {self.name} returned shape {matrix.shape} for a {a.shape} and "
                f"b {b.shape}; it must return the covariance of every pair, {(len(a), len(b))}."
            )
        return matrix

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        matrix = self._evaluate(values, a, b)

        def derivatives() -> Iterator[Derivative]:
            for slot, factor in zip(self.slots, np.exp(_STEP * np.eye(len(values))), strict=True):
                if slot.parameter.fixed:
                    yield Dense(np.zeros(matrix.shape))
                else:
                    up, down = (self._evaluate(v, a, b) for v in (values * factor, values / factor))
                    yield Dense((up - down) / (2 * _STEP))

        def input_gradient(weights: FloatArray) -> FloatArray:
            spread = np.ptp(b, axis=0)
            steps = _STEP * np.where(spread > 0, spread, 1 + np.abs(b[0]))
            changes = (
                self._evaluate(values, a + step, b) - self._evaluate(values, a - step, b)
                for step in np.diag(steps)
            )
            return np.column_stack([np.vecdot(weights, each) for each in changes]) / (2 * steps)

        return Pairs(matrix, derivatives, input_gradient)

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        own, variances = a.take(self.inputs, axis=1), np.empty(len(a))
        for rows in spans(0, len(a), 32):
            variances[rows] = self._evaluate(values, own[rows], own[rows]).diagonal()
        return variances
