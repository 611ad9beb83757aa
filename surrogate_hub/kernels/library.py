"""Another library's kernel object, as a kernel whose slots are that object's free numbers."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels.base import Layout
from surrogate_hub.kernels.custom import Custom
from surrogate_hub.kernels.parameter import Kind, Parameter, Slot

# The search holds a curvature for every pair of them, from a derivative of the kernel by each.
MOST_PARAMETERS = 300
_BOUNDARY_MARGIN = 1e-9  # The libraries' transforms are infinite on a bound.


class LibraryKernel(Custom):
    """Like a custom function, it sees inputs and outputs unscaled, and nothing multiplies it.

    A slot's kind only tells the search where to look. Its columns are () for all the inputs.

    Attributes:
        source: A private copy of the object.
    """

    library: ClassVar[str]
    source: Any
    _own_slots: tuple[Slot, ...]
    _name: str

    def __init__(self, name: str, source: Any, slots: Iterable[Slot]) -> None:
        own = tuple(slots)
        if len(own) > MOST_PARAMETERS:
            raise SurrogateError(
                f"The kernel {name} has {len(own):,} numbers to learn, and the limit is "
                f"{MOST_PARAMETERS}. Train the others beforehand, and freeze them."
            )
        parameters = {slot.name: slot.parameter for slot in own}
        vars(self).update(_name=name, source=source, _own_slots=own)
        vars(self).update(inputs=None, parameters=parameters)

    @abstractmethod
    def covariances(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        """Have the library evaluate the (n, m) covariances."""

    @property
    def name(self) -> str:
        return self._name

    def bind(self, layout: Layout | int) -> Self:
        if self.inputs is not None:  # It always takes all the columns.
            return self
        bound = super().bind(layout)
        width = len(bound.inputs)
        if any(column >= width for slot in self._own_slots for column in slot.columns):
            raise SurrogateError(f"The kernel {self.name} is for more inputs than {width}.")
        # A fault of the object is named here, and not deep in a search.
        bound._evaluate(bound.values(), np.ones((2, width)), np.ones((3, width)))
        return bound

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(
            slot._replace(parameter=self.parameters[slot.name], columns=slot.columns or self.inputs)
            for slot in self._own_slots
        )

    def amplitudes(self) -> list[int]:
        return []

    def _evaluate(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        def function(a: FloatArray, b: FloatArray) -> FloatArray:
            return self.covariances(values, a, b)

        return self._call_user_code(function, [a, b], {}, (len(a), len(b)))

    def _key(self) -> tuple[Any, ...]:
        return id(self.source), self.inputs, *self.parameters.values()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LibraryKernel) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"{self.name}(...)"


def slots_of(
    name: str,
    values: FloatArray,
    limits: tuple[Any, Any],
    kind: Kind,
    inputs: Sequence[int] | None,
    priors: Sequence[Any] | None = None,
) -> list[Slot]:
    """Return a slot for each element of one of an object's parameters.

    Slots are positive. So unless `is_positive(limits)`, `values` must be the library's
    unconstrained ones, and the slots hold their exponentials.

    Args:
        values: With the inputs, if there is one for each, along the last axis.
        inputs: The columns that it acts on; None for all.
    """
    low, high = (np.broadcast_to(limit, values.shape).ravel() for limit in limits)
    across = values.shape[-1] if values.ndim and kind not in (Kind.VARIANCE, Kind.CUSTOM) else 1
    slots = []
    for i, value in enumerate(values.ravel().tolist()):
        label = f"{name}[{i}]" if values.size > 1 else name
        columns = tuple(inputs or ())
        if across > 1:
            columns = columns[i % across :][:1] or (i % across,)
        if not is_positive(limits):
            slots.append(Slot(f"exp({label})", Kind.CUSTOM, Parameter(np.exp(value)), ()))
            continue
        bounds = low[i] * (1 + _BOUNDARY_MARGIN), high[i] * (1 - _BOUNDARY_MARGIN)
        stated = Parameter(None, bounds, prior=priors[i] if priors else None)
        start = np.clip(value, stated.bounds[0] or 0, stated.bounds[1] or np.inf)
        parameter = Parameter(start or None, stated.bounds, prior=stated.prior)
        slots.append(Slot(label, kind, parameter, columns))
    return slots


def is_positive(limits: tuple[Any, Any]) -> bool:
    return bool(np.all(np.asarray(limits[0]) >= 0))
