"""What every format is printed from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surrogate_hub.arrays import IntArray
from surrogate_hub.export.graph import Graph, Step


class Input(NamedTuple):
    """An input, with the range of the runs. A category's value is the index of its level."""

    name: str
    low: float
    high: float
    typical: float
    levels: tuple[str, ...] | None


class Results(NamedTuple):
    """Some outputs of a new run, in the user's units, with the ends of its 95% interval."""

    median: Step
    mean: Step
    std: Step
    lower: Step
    upper: Step


@dataclass(frozen=True)
class Description:
    """A model, as steps from one row of inputs.

    Attributes:
        fields: The name, the outputs and the shape of each curve or map.
        results: Gives those of the outputs at some positions.
        status: -1 if the row is not valid and the results are NaN, 1 if it extrapolates, or else 0.
    """

    inputs: Sequence[Input]
    outputs: Sequence[str]
    fields: Sequence[tuple[str, IntArray, tuple[int, ...]]]
    graph: Graph
    results: Callable[[IntArray | slice], Results]
    status: Step

    def offered(self, uncertainty: bool) -> dict[str, Step]:
        """Return what a program gets of all the outputs, by name."""
        results = self.results(slice(None))._asdict()
        return {name: results[name] for name in ("median", "mean", "std")[: 1 + 2 * uncertainty]}
