"""Sums and products of kernels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import ClassVar, Self

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels.base import Kernel, Layout, Leaf
from surrogate_hub.kernels.pairs import Derivative, Pairs, summed
from surrogate_hub.kernels.parameter import Parameter, Slot


@dataclass(frozen=True, repr=False)
class Composite(Kernel):
    parts: tuple[Kernel, ...]

    _COMBINE: ClassVar[np.ufunc]

    @classmethod
    def of(cls, *kernels: Kernel) -> Self:
        return cls(tuple(p for k in kernels for p in (k.parts if isinstance(k, cls) else [k])))

    def leaves(self) -> tuple[Leaf, ...]:
        return tuple(leaf for part in self.parts for leaf in part.leaves())

    @property
    def shift_invariant(self) -> bool:
        return all(part.shift_invariant for part in self.parts)

    def map_leaves(self, change: Callable[[Leaf], Leaf]) -> Self:
        return type(self)(tuple(part.map_leaves(change) for part in self.parts))

    def bind(self, layout: Layout | int) -> Self:
        return type(self)(tuple(part.bind(layout) for part in self.parts))

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for part in self.parts for slot in part.slots)

    @cached_property
    def _shares(self) -> list[tuple[Kernel, slice]]:
        """Each part, with its share of the slots."""
        edges = accumulate((len(part.slots) for part in self.parts), initial=0)
        return list(zip(self.parts, (slice(*pair) for pair in pairwise(edges)), strict=True))

    def _amplitudes_by_part(self) -> list[list[int]]:
        return [[share.start + i for i in part.amplitudes()] for part, share in self._shares]

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        return reduce(self._COMBINE, (part.diagonal(values[own], a) for part, own in self._shares))


class Sum(Composite):
    """k = k_1 + k_2 + ..."""

    _COMBINE = np.add

    def amplitudes(self) -> list[int]:
        by_part = self._amplitudes_by_part()
        return [i for indices in by_part for i in indices] if all(by_part) else []

    def pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        return summed([part.pairs(values[share], a, b) for part, share in self._shares])

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(Composite):
    """k = k_1 k_2 ... One factor carries the variance; any other left unset is fixed at 1."""

    _COMBINE = np.multiply

    def amplitudes(self) -> list[int]:
        def precedence(indices: list[int]) -> tuple[bool, bool]:
            parameters = [self.slots[i].parameter for i in indices]
            return not any(p.fixed for p in parameters), any(p != Parameter() for p in parameters)

        return max(filter(None, self._amplitudes_by_part()), key=precedence, default=[])

    def bind(self, layout: Layout | int) -> Self:
        bound = super().bind(layout)
        parameters = [slot.parameter for slot in bound.slots]
        carrier = bound.amplitudes()
        for indices in bound._amplitudes_by_part():
            if len(indices) == 1 and indices != carrier and parameters[indices[0]] == Parameter():
                parameters[indices[0]] = Parameter(1.0, fixed=True)
        return bound.with_parameters(parameters)  # type: ignore[return-value]

    def pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        factors = [part.pairs(values[share], a, b) for part, share in self._shares]

        def with_the_rest() -> Iterator[tuple[Pairs, FloatArray]]:
            for factor in factors:
                yield factor, reduce(np.multiply, (f.matrix for f in factors if f is not factor))

        def derivatives() -> Iterator[Derivative]:
            for factor, rest in with_the_rest():
                yield from (derivative.times(rest) for derivative in factor.derivatives())

        def input_gradient(weights: FloatArray) -> FloatArray:
            return reduce(np.add, (f.input_gradient(weights * rest) for f, rest in with_the_rest()))

        return Pairs(reduce(np.multiply, (f.matrix for f in factors)), derivatives, input_gradient)

    def __repr__(self) -> str:
        return " * ".join(f"({p!r})" if isinstance(p, Sum) else repr(p) for p in self.parts)
