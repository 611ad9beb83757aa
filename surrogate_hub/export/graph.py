"""A predictor as a graph of a few operations on vectors, for one row of inputs.

A vector of width 1 combines with one of any width. Truth is 1, and falsehood 0.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError

# Each is the NumPy function of its name.
ELEMENTWISE = frozenset(
    {"add", "subtract", "multiply", "divide", "power", "minimum", "maximum", "less", "equal"}
    | {"absolute", "square", "sqrt", "exp", "log", "sin", "tanh", "rint", "where"}
)


def _gather(_: None, table: FloatArray, index: FloatArray) -> FloatArray:
    places = np.nan_to_num(index).clip(0, table.shape[1] - 1).astype(np.intp)
    return np.take_along_axis(table, places, axis=1)


def _concatenate(_: None, *parts: FloatArray) -> FloatArray:
    rows = max(map(len, parts))
    return np.hstack([np.broadcast_to(part, (rows, part.shape[1])) for part in parts])


# Each takes the step's data, then its (m, width) arguments.
_OTHERS: dict[str, Callable[..., FloatArray]] = {
    "constant": lambda values: values[None],
    "matmul": lambda matrix, a: a @ matrix,
    "take": lambda places, a: a[:, places],
    "sum": lambda _, a: a.sum(axis=1, keepdims=True),
    "gather": _gather,
    "concatenate": _concatenate,
}


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One operation, whose result has this width.

    Attributes:
        data: A "constant"'s values, a "matmul"'s matrix, or the places that "take" takes.
    """

    operation: str
    arguments: tuple["Step", ...]
    width: int
    data: Any = None

    @np.errstate(all="ignore")
    def apply(self, arguments: Iterable[FloatArray]) -> FloatArray:
        if self.operation in ELEMENTWISE:
            return np.asarray(getattr(np, self.operation)(*arguments), np.float64)
        return _OTHERS[self.operation](self.data, *arguments)


class Factored(NamedTuple):
    """What K = cross(sites) + diag(noise) is made from, where `cross` follows from `at` alone."""

    cross: Step
    at: Step
    sites: FloatArray
    noise: FloatArray


class Graph:
    """Makes the steps that follow from one row of inputs, and makes none twice.

    Attributes:
        forms: Steps that are cross K^-1 cross'. A format may factorise K itself, to be smaller.
    """

    def __init__(self, inputs: int) -> None:
        self.input = Step("input", (), inputs)
        self.forms: dict[Step, Factored] = {}
        self._known: dict[tuple[Any, ...], Step] = {}

    def step(self, operation: str, arguments: Sequence[Step], width: int, data: Any = None) -> Step:
        new = Step(operation, tuple(arguments), width, data)
        if arguments and all(each.operation == "constant" for each in arguments):
            return self.constant(new.apply(each.data[None] for each in arguments))
        digest = None if data is None else blake2b(np.ascontiguousarray(data).data).digest()
        return self._known.setdefault((operation, new.arguments, width, digest), new)

    def constant(self, values: Any) -> Step:
        values = np.array(values, np.float64)
        if values.size != max(values.shape[-1:], default=1):
            raise TypeError(f"an array of shape {values.shape} is not one row")
        return self.step("constant", (), values.size, values.ravel())

    def elementwise(self, operation: str, *arguments: Step) -> Step:
        width = np.broadcast_shapes(*((each.width,) for each in arguments))[0]
        neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(operation)
        if operation in ("add", "multiply") and arguments[0].operation == "constant":
            arguments = arguments[::-1]
        first, last = arguments[0], arguments[-1]
        if last.operation == "constant" and first.width == width and np.all(last.data == neutral):
            return first
        return self.step(operation, arguments, width)

    def concatenate(self, parts: Sequence[Step]) -> Step:
        if len(parts := [part for part in parts if part.width]) == 1:
            return parts[0]
        return self.step("concatenate", parts, sum(part.width for part in parts))

    def take(self, source: Step, places: Any) -> Step:
        """Return some elements, in a way that depends on no more of the graph than they do."""
        places = np.arange(source.width)[places].reshape(-1)
        if not len(places):
            return self.constant(np.empty(0))
        if source.operation == "take":
            return self.take(source.arguments[0], source.data[places])
        if source.operation == "concatenate":
            widths = [part.width for part in source.arguments]
            owners = np.repeat(np.arange(len(widths)), widths)
            if len(used := np.unique(owners[places])) < len(widths):
                fewer = self.concatenate([source.arguments[i] for i in used])
                return self.take(fewer, np.isin(owners, used).cumsum()[places] - 1)
        if np.array_equal(places, np.arange(source.width)):
            return source
        return self.step("take", [source], len(places), places)

    def matmul(self, row: Step, matrix: FloatArray) -> Step:
        """A single sum moves inside sums and products, so that a low-rank kernel stays cheap."""
        if len(matrix) != row.width:
            raise ValueError(f"a row of {row.width} cannot multiply a matrix of {len(matrix)} rows")
        if matrix.shape[1] == 1:
            if row.operation == "matmul":
                return self.matmul(row.arguments[0], row.data @ matrix)
            if _has_low_rank_term(row):
                terms = (self.matmul(each, matrix) for each in row.arguments)
                return self.elementwise("add", *terms)
        return self.step("matmul", [row], matrix.shape[1], matrix)

    def substituted(self, results: Sequence[Step], stand_ins: Mapping[Step, Step]) -> list[Step]:
        """Return the same results, with other steps in the place of some."""
        new = dict(stand_ins)
        for step in schedule(results):
            if step not in new and not new.keys().isdisjoint(step.arguments):
                arguments = [new.get(each, each) for each in step.arguments]
                new[step] = self.step(step.operation, arguments, step.width, step.data)
        return [new.get(step, step) for step in results]


def _has_low_rank_term(row: Step) -> bool:
    is_sum = row.operation == "add" and all(each.width == row.width for each in row.arguments)
    return is_sum and any(
        each.operation == "matmul" or _has_low_rank_term(each) for each in row.arguments
    )


def schedule(results: Iterable[Step]) -> list[Step]:
    """Return the steps that the results need, each after its arguments."""
    done: dict[Step, None] = {}
    pending = [*results][::-1]
    while pending:
        if waiting := [each for each in pending[-1].arguments if each not in done]:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return [*done]


def require_size(steps: Iterable[Step], most: int, kind: str) -> None:
    if (size := sum(step.data.size for step in steps if step.data is not None)) > most:
        raise SurrogateError(
            f"The export needs {size:,} numbers, and {kind} may hold {most:,}. Export fewer "
            "outputs with model.only, or the medians alone (uncertainty=False, --no-uncertainty)."
        )


def evaluate(results: Sequence[Step], x: FloatArray) -> list[FloatArray]:
    """Return each result's (m, width) values at the rows of x."""
    steps, values = schedule(results), dict[Step, FloatArray]()
    last_user = {each: step for step in steps for each in step.arguments}
    for step in steps:
        own = (values[each] for each in step.arguments)
        values[step] = x if step.operation == "input" else step.apply(own)
        for each in {*step.arguments}.difference(results):
            if last_user[each] is step:
                del values[each]
    return [np.broadcast_to(values[step], (len(x), step.width)) for step in results]
