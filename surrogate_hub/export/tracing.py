"""A stand-in for a NumPy array, which records what is done to it as a graph.

It acts as one row, of shape (1, width). So the formulas that predict can also describe themselves.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from surrogate_hub.export.formulas import FORMULAS
from surrogate_hub.export.graph import ELEMENTWISE, Graph, Step


class Traced(NDArrayOperatorsMixin):
    def __init__(self, graph: Graph, step: Step) -> None:
        self.graph, self.step = graph, step

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.step.width

    def __len__(self) -> int:
        return 1

    def __bool__(self) -> bool:
        raise TypeError("a description cannot branch on its inputs; use np.where")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a description cannot put its inputs into an array; use np.column_stack")

    def any(self) -> bool:
        """It may be so, and code that has a shortcut for zeros must take the general way."""
        return True

    def step_of(self, value: Any) -> Step:
        return value.step if isinstance(value, Traced) else self.graph.constant(value)

    def _of(self, step: Step) -> "Traced":
        return Traced(self.graph, step)

    def copy(self) -> "Traced":
        return self._of(self.step)

    def clip(self, low: Any, high: Any) -> Any:
        return FORMULAS["clip"](self, low, high)

    def take(self, places: Any, axis: int) -> "Traced":
        _require_columns(axis)
        return self[:, places]

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        _require_columns(axis)
        return self._of(self.graph.step("sum", [self.step], 1) if self.shape[1] > 1 else self.step)

    def __getitem__(self, index: Any) -> "Traced":
        if (places := _columns(index)) is None:
            return self.copy()
        return self._of(self.graph.take(self.step, places))

    def __setitem__(self, index: Any, values: Any) -> None:
        new, places = self.step_of(values), np.arange(self.step.width)
        places[_columns(index)] = np.squeeze(self.step.width + np.arange(new.width))
        self.step = self.graph.take(self.graph.concatenate([self.step, new]), places)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if (ufunc, method) == (np.logical_or, "reduceat"):
            group = np.searchsorted(given[1], np.arange(self.shape[1]), side="right") - 1
            return self @ np.eye(len(given[1]))[group] > 0
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        target = options.pop("out", [None])[0]
        result = self._call(name, given, options)
        if not isinstance(target, Traced):
            return result
        target.step = result.step
        return target

    def __array_function__(
        self, function: Callable[..., Any], _: Any, given: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        return self._call(function.__name__, given, options)

    def _call(self, name: str, given: Sequence[Any], options: dict[str, Any]) -> Any:
        graph = self.graph
        if name == "power" and np.isscalar(given[1]) and given[1] in (0.5, 2):
            name, given = "square" if given[1] == 2 else "sqrt", given[:1]
        if name in ELEMENTWISE and not options:
            return self._of(graph.elementwise(name, *map(self.step_of, given)))
        if name == "matmul" and not isinstance(given[1], Traced):
            matrix = np.array(given[1], np.float64)
            return self._of(graph.matmul(given[0].step, matrix.reshape(len(matrix), -1)))
        if name in ("column_stack", "hstack", "concatenate", "stack"):
            _require_columns(options.get("axis", int(name in ("column_stack", "hstack"))))
            return self._of(graph.concatenate([*map(self.step_of, given[0])]))
        if name == "take_along_axis":
            table, index = map(self.step_of, given[:2])
            return self._of(graph.step("gather", [table, index], index.width))
        if name not in FORMULAS:
            raise TypeError(f"a description cannot use np.{name} like this")
        return FORMULAS[name](*given, **options)


def _require_columns(axis: int) -> None:
    if axis not in (1, -1):
        raise TypeError("a description works along the last axis, since rows are independent")


def _columns(index: Any) -> Any:
    """Return the index over the columns, or None for all. A new axis changes nothing."""
    rows, *rest = index if isinstance(index, tuple) else (index,)
    rest = [each for each in rest if each is not None]
    if len(rest) > 1 or not (rows is ... or (isinstance(rows, slice) and range(1)[rows])):
        raise TypeError("a description indexes only columns, as in x[:, columns]")
    return (list(rest[0]) if isinstance(rest[0], tuple) else rest[0]) if rest else None


def inputs(count: int) -> Any:
    """Return the row of inputs of a new graph."""
    graph = Graph(count)
    return Traced(graph, graph.input)


def pinned(row: Any) -> Any:
    """Return the same row, as a step that no simplification reaches past."""
    return Traced(row.graph, row.graph.step("add", [row.step, row.step_of(0)], row.step.width))
