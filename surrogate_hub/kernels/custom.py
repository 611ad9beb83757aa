"""A user's own covariance function, differentiated numerically."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels.base import Leaf
from surrogate_hub.kernels.pairs import STEP, Dense, Derivative, Pairs, log_derivative
from surrogate_hub.kernels.parameter import Kind, Scalar, Slot


@dataclass(frozen=True, init=False, repr=False)
class Custom(Leaf):
    """k = function(a, b, **parameters), from a (n, d) and b (m, d) to (n, m), in the user's units.

    The parameters are those given here, and the function's arguments whose default is a
    positive float. They are learned unless fixed. The function may be called from several threads.
    A subclass writes `function` as a method, and is then built from its parameters alone.
    """

    function: Callable[..., Any]
    parameters: Mapping[str, Any]

    shift_invariant = False

    def __init__(self, function: Any = None, *, inputs: Any = None, **parameters: Scalar) -> None:
        if not hasattr(type(self), "function"):
            vars(self)["function"] = function
        elif function is not None:
            raise SurrogateError(f"{self.name} takes its parameters by name, not {function!r}.")
        try:
            signature = inspect.signature(self.function)
        except (TypeError, ValueError):
            raise SurrogateError(
                f"Custom takes a Python function of two arrays, k(a, b), not {function!r}."
            ) from None
        defaults = {
            argument.name: argument.default
            for argument in list(signature.parameters.values())[2:]
            if isinstance(argument.default, float) and argument.default > 0
        }
        vars(self).update(inputs=inputs, parameters=defaults | parameters)
        try:
            signature.bind(None, None, **self.parameters)
        except TypeError as error:
            raise SurrogateError(
                f"{self.name} cannot be called as function(a, b, **parameters): {error}."
            ) from None
        self.__post_init__()

    @property
    def name(self) -> str:
        return (
            getattr(self.function, "__name__", "Custom") if type(self) is Custom else super().name
        )

    def settings(self) -> dict[str, Any]:
        return dict(self.parameters)

    def kind(self, name: str) -> Kind:
        return Kind.CUSTOM

    def _store(self, settings: dict[str, Any]) -> None:
        vars(self)["parameters"] = settings

    def _evaluate(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        named = dict(zip(self.parameters, values.tolist(), strict=True))
        return self._call_user_code(self.function, [a, b], named, (len(a), len(b)))

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        matrix = self._evaluate(values, a, b)

        def by_parameter(slot: Slot, own: FloatArray) -> Derivative:
            if slot.parameter.fixed:
                return Dense(np.zeros(matrix.shape))
            return Dense(log_derivative(lambda factor: self._evaluate(values * factor**own, a, b)))

        def input_gradient(weights: FloatArray) -> FloatArray:
            spread = np.ptp(b, axis=0)
            steps = STEP * np.where(spread > 0, spread, 1 + np.abs(b[0]))
            changes = (
                self._evaluate(values, a + step, b) - self._evaluate(values, a - step, b)
                for step in np.diag(steps)
            )
            return np.column_stack([np.vecdot(weights, each) for each in changes]) / (2 * steps)

        return Pairs(
            matrix, lambda: map(by_parameter, self.slots, np.eye(len(values))), input_gradient
        )

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        own, variances = a.take(self.inputs, axis=1), np.empty(len(a))
        for rows in spans(0, len(a), 32):
            variances[rows] = self._evaluate(values, own[rows], own[rows]).diagonal()
        return variances
