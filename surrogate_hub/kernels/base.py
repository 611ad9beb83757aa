"""The algebra of kernels: a kernel is a leaf with one formula, or a sum or product of kernels."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from surrogate_hub.arguments import as_list, read_count, read_seed
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.gaussian import draw_centred, require_joint_memory
from surrogate_hub.kernels.covariance import Covariance
from surrogate_hub.kernels.pairs import Derivative, Pairs, summed
from surrogate_hub.kernels.parameter import Kind, Parameter, Slot, as_parameter
from surrogate_hub.memory import require_memory


class Layout(NamedTuple):
    """Which array columns each input fills (a category fills several), and how to find an input."""

    columns: Sequence[tuple[int, ...]]
    find: Callable[[str | int], int]

    @classmethod
    def plain(cls, width: int) -> "Layout":
        def find(position: str | int) -> int:
            if not isinstance(position, Integral) or not 0 <= int(position) < width:
                raise SurrogateError(
                    f"The kernel asks for input {position!r}, "
                    f"but the inputs here are the positions 0 to {width - 1}."
                )
            return int(position)

        return cls([(column,) for column in range(width)], find)


class Kernel(Covariance):
    """An immutable description of a covariance function.

    `bind` ties it to the columns of an array. A bound kernel lists its numbers as `slots`,
    and its numerical methods take their `values` as one flat array in that order.
    """

    @abstractmethod
    def leaves(self) -> tuple["Leaf", ...]:
        """Return the kernels that this one is composed of, from left to right."""

    @abstractmethod
    def map_leaves(self, change: Callable[["Leaf"], "Leaf"]) -> "Kernel":
        """Return the same composition of changed leaves."""

    @abstractmethod
    def bind(self, layout: Layout | int) -> "Kernel":
        """Resolve input names to columns and give each per-input parameter its own slot."""

    @property
    @abstractmethod
    def slots(self) -> tuple[Slot, ...]:
        """Each number of a bound kernel, with its start, bounds and columns."""

    def values(self) -> FloatArray:
        """Return each slot's value, or 1 where it has none."""
        given = (slot.parameter.value for slot in self.slots)
        return np.array([1.0 if value is None else value for value in given])

    def with_parameters(self, parameters: Sequence[Parameter]) -> "Kernel":
        """Return this bound kernel with a new Parameter in each slot."""
        remaining = iter(parameters)
        return self.map_leaves(lambda leaf: leaf.refilled(remaining))

    def fixed_at(self, values: ArrayLike) -> "Kernel":
        """Return this bound kernel with its slots fixed at these values."""
        return self.with_parameters([Parameter(value, fixed=True) for value in np.ravel(values)])

    def __call__(self, a: ArrayLike, b: ArrayLike | None = None) -> FloatArray:
        """Return the (n, m) covariances at the parameters' values, taking 1 where none is set."""
        rows = _as_rows(a)
        others = rows if b is None else _as_rows(b)
        if others.shape[1] != rows.shape[1]:
            raise SurrogateError(f"a has {rows.shape[1]} inputs, but b has {others.shape[1]}.")
        bound = self.bind(rows.shape[1])
        return bound.pairs(bound.values(), rows, others).matrix

    def sample_prior(self, x: ArrayLike, count: int = 1, *, seed: int | None = 0) -> FloatArray:
        """Return (count, m) joint draws of the zero-mean prior at the rows of x."""
        count, rows = read_count("count", count), _as_rows(x)
        require_joint_memory(len(rows))
        require_memory(
            16 * count * len(rows), f"{count:,} draws at {len(rows):,} points", "Draw fewer."
        )
        rng = np.random.default_rng(read_seed(seed))
        return draw_centred(self(rows), count, rng)

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum.of(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product.of(self, other) if isinstance(other, Kernel) else NotImplemented


def _as_rows(x: ArrayLike) -> FloatArray:
    try:
        rows = np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise SurrogateError(f"A kernel takes rows of numbers: {error}.") from None
    if rows.ndim > 2 or not rows.size or not np.isfinite(rows).all():
        found = "NaN or infinity" if rows.ndim <= 2 and rows.size else f"the shape {rows.shape}"
        raise SurrogateError(
            f"A kernel takes (rows, inputs) finite numbers, but was given {found}."
        )
    return rows.reshape(-1, 1) if rows.ndim < 2 else rows


@dataclass(frozen=True, repr=False)
class Leaf(Kernel):
    """A kernel with one formula, on all inputs or on those named or numbered in `inputs`."""

    inputs: Any = field(default=None, kw_only=True)

    KINDS: ClassVar[Mapping[str, Kind]]
    shift_invariant = True

    def __post_init__(self) -> None:
        if self.inputs is not None:
            inputs = tuple(as_list(self.inputs))
            if not inputs:
                raise SurrogateError(f"{self.name} was given an empty list of inputs.")
            object.__setattr__(self, "inputs", inputs)
        self._store({name: self._checked(name, given) for name, given in self.settings().items()})

    @property
    def name(self) -> str:
        return type(self).__name__

    def settings(self) -> dict[str, Any]:
        """Return each parameter by name: a Parameter, or a tuple of one per input."""
        return {name: getattr(self, name) for name in self.KINDS}

    def kind(self, name: str) -> Kind:
        return self.KINDS[name]

    def is_per_input(self, name: str) -> bool:
        lengths = (Kind.LENGTH, Kind.PERIOD, Kind.WIDTH)
        return self.kind(name) in lengths and not getattr(self, "isotropic", False)

    def _store(self, settings: dict[str, Any]) -> None:
        vars(self).update(settings)

    def changed(self, settings: dict[str, Any], inputs: Any) -> Self:
        """Return a copy with settings that are already checked."""
        other = copy(self)
        vars(other).pop("slots", None)
        vars(other)["inputs"] = inputs
        other._store(settings)
        return other

    def _checked(self, name: str, given: Any) -> Any:
        several = isinstance(given, Mapping | list | tuple) or np.ndim(given) > 0
        if several and not self.is_per_input(name):
            raise SurrogateError(f"The {name} of this {self.name} is one number, not {given!r}.")

        def one(value: Any) -> Parameter:
            parameter = as_parameter(value)
            if parameter.value == 0 and self.kind(name) is not Kind.CUSTOM:
                raise SurrogateError(f"The {name} of {self.name} must be positive, not 0.")
            return parameter

        if isinstance(given, Mapping):
            return {key: one(value) for key, value in given.items()}
        return tuple(map(one, given)) if several else one(given)

    def bind(self, layout: Layout | int) -> Self:
        layout = layout if isinstance(layout, Layout) else Layout.plain(layout)
        everything = range(len(layout.columns))
        used = list(everything if self.inputs is None else map(layout.find, self.inputs))
        if len(set(used)) < len(used):
            raise SurrogateError(f"{self.name} names an input twice: {self.inputs}.")

        def spread(name: str, given: Any) -> tuple[Parameter, ...]:
            if isinstance(given, Parameter):
                given = [given] * len(used)
            elif isinstance(given, Mapping):
                by_input = {layout.find(key): value for key, value in given.items()}
                if not by_input.keys() <= set(used):
                    raise SurrogateError(
                        f"The {name} of {self.name} names {list(given)}, "
                        f"but its inputs are only {list(self.inputs)}."
                    )
                given = [by_input.get(index, Parameter()) for index in used]
            elif len(given) != len(used):
                raise SurrogateError(
                    f"{self.name} has {len(given)} values of {name} for {len(used)} inputs."
                )
            return tuple(p for p, i in zip(given, used, strict=True) for _ in layout.columns[i])

        settings = {
            name: spread(name, given) if self.is_per_input(name) else given
            for name, given in self.settings().items()
        }
        return self.changed(settings, tuple(c for index in used for c in layout.columns[index]))

    def on_columns(self, kept: Sequence[int]) -> Self:
        """Return this bound kernel for an array that holds only the columns `kept`."""
        stay = [i for i, column in enumerate(self.inputs) if column in kept]
        settings = {
            name: tuple(given[i] for i in stay) if self.is_per_input(name) else given
            for name, given in self.settings().items()
        }
        return self.changed(settings, tuple(kept.index(self.inputs[i]) for i in stay))

    def refilled(self, parameters: Iterator[Parameter]) -> Self:
        settings = {
            name: tuple(next(parameters) for _ in given)
            if self.is_per_input(name)
            else next(parameters)
            for name, given in self.settings().items()
        }
        return self.changed(settings, self.inputs)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        slots: list[Slot] = []
        for name, given in self.settings().items():
            if self.is_per_input(name):
                each = zip(given, self.inputs, strict=True)
                slots += [Slot(name, self.kind(name), p, (column,), True) for p, column in each]
            else:
                slots.append(Slot(name, self.kind(name), given, self.inputs))
        return tuple(slots)

    def amplitudes(self) -> list[int]:
        variances = (Kind.VARIANCE, Kind.SLOPE_VARIANCE)
        return [i for i, slot in enumerate(self.slots) if slot.kind in variances]

    def leaves(self) -> tuple["Leaf", ...]:
        return (self,)

    def map_leaves(self, change: Callable[["Leaf"], "Leaf"]) -> Kernel:
        return change(self)

    @abstractmethod
    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        """Evaluate the formula on arrays that hold only this kernel's inputs."""

    def _call_user_code(
        self,
        function: Callable[..., Any],
        arrays: Sequence[FloatArray],
        parameters: Mapping[str, float],
        shape: tuple[int, ...],
    ) -> FloatArray:
        def shapes() -> str:
            return " and ".join(str(array.shape) for array in arrays)

        try:
            # A search visits extreme values; the solver turns away any that are not finite.
            with np.errstate(all="ignore"):
                matrix = np.array(function(*map(np.copy, arrays), **parameters), dtype=np.float64)
        except Exception as error:
            raise SurrogateError(
                f"The kernel {self.name} failed on arrays of shape {shapes()}: {error!r}."
            ) from error
        if matrix.shape != shape:
            raise SurrogateError(
                f"The kernel {self.name} returned shape {matrix.shape} for arrays of shape "
                f"{shapes()}; it must return a number for every pair of rows, {shape}."
            )
        return matrix

    def pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        if self.inputs == tuple(range(a.shape[1])):
            return self._pairs(values, a, b)
        own = self._pairs(values, a.take(self.inputs, axis=1), b.take(self.inputs, axis=1))

        def input_gradient(weights: FloatArray) -> FloatArray:
            gradient = np.zeros(a.shape)
            gradient[:, self.inputs] = own.input_gradient(weights)
            return gradient

        return own._replace(input_gradient=input_gradient)

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        return np.full(len(a), values[-1])  # A stationary kernel's variance is its last slot.

    def __repr__(self) -> str:
        shown = {name: given for name, given in self.settings().items() if given != Parameter()}
        shown |= {
            name: vars(self)[name] for name in ("inputs", "isotropic") if vars(self).get(name)
        }
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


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

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        return reduce(self._COMBINE, (part.describe(x, sites) for part in self.parts))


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
