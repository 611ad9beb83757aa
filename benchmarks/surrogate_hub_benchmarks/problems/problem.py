"""What a benchmark problem is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.options import stream

TEST_ROWS = 1000


class Split(NamedTuple):
    """Training runs x (n, d) and y (n,), and test runs."""

    x: FloatArray
    y: FloatArray
    x_test: FloatArray
    y_test: FloatArray


@dataclass(frozen=True)
class Problem:
    """One output to be learned.

    Attributes:
        size: The number of training runs, where a suite gives none.
        draw: Called as draw(size, seed, *paths of files). It may return fewer runs than `size`.
        files: What it reads, relative to the data folder.
        requires: The modules that it imports.
    """

    name: str
    description: str
    size: int
    draw: Callable[..., Split]
    files: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()


def simulated(
    simulator: Callable[[FloatArray, np.random.Generator], FloatArray],
    inputs: int,
    replicates: int = 1,
) -> Callable[[int, int], Split]:
    """Return a `draw` that runs simulator(x, rng) at random points of the unit cube."""

    def draw(size: int, seed: int) -> Split:
        design, noise, test = (stream(seed, key) for key in range(3))
        settings = design.random((-(-size // replicates), inputs))
        x, x_test = settings.repeat(replicates, axis=0)[:size], test.random((TEST_ROWS, inputs))
        return Split(x, simulator(x, noise), x_test, simulator(x_test, test))

    return draw
