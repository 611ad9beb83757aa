"""What a benchmark problem is."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.seeds import stream

TEST_ROWS = 1000
TRUTH_ROWS = 4096  # Enough to resolve a sharp feature.


class Split(NamedTuple):
    """Training runs x (n, d) and y (n,), and test runs."""

    x: FloatArray
    y: FloatArray
    x_test: FloatArray
    y_test: FloatArray


class Simulator(NamedTuple):
    """A function on the unit cube whose truth is known. It is pickled, so it holds no lambda.

    Attributes:
        initial: The number of settings that every method starts from, each run `replicates` times.
        noise_std: The standard deviation of its normal noise, if it has any.
        minimum: The lowest value of `mean`, if the task is to find it and not to learn `mean`.
    """

    mean: Callable[[FloatArray], FloatArray]
    inputs: int
    initial: int
    noise_std: Callable[[FloatArray], FloatArray] | None = None
    replicates: int = 1
    minimum: float | None = None

    def run(self, x: FloatArray, shocks: FloatArray) -> FloatArray:
        """Return the outputs, given a standard normal number for each."""
        return self.mean(x) + (self.noise_std(x) * shocks if self.noise_std else 0)


class Campaign(NamedTuple):
    """A simulator, the inputs of its first runs, and the points where a final model is tested."""

    simulator: Simulator
    x: FloatArray
    x_test: FloatArray


class Feature(NamedTuple):
    """Something that the sweep times."""

    interface: str
    name: str


class StudyFiles(NamedTuple):
    """The files of a study's problem, and a hash of them and of its revision."""

    paths: tuple[Path, ...]
    digest: str


@dataclass(frozen=True)
class Problem:
    """One output to be learned or minimised, a feature to be timed, or a case of a study.

    Attributes:
        size: The number of training runs, where a suite gives none.
        draw: Called as draw(size, seed, *paths of files). It may return fewer runs than `size`.
        files: What it reads, relative to the data folder.
        requires: The modules that it imports.
        task: "fit" draws a `Split`. "learn" and "minimize" draw a `Campaign`, in which the method
            chooses runs until it has `size` of them. "sweep" draws a `Feature`. In a study it is
            left out, and `draw` returns whatever the methods take.
        revision: In a study, raise it when `draw` changes, to make the stored rows stale.
    """

    name: str
    description: str
    size: int
    draw: Callable[..., Any]
    files: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    task: str = "fit"
    revision: int = 1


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


def sequential(name: str, description: str, size: int, simulator: Simulator) -> Problem:
    """Return a problem in which each method goes on from the same Latin hypercube."""

    def draw(size: int, seed: int) -> Campaign:
        pickle.dumps(simulator)  # A lambda fails here, where it becomes the cell's reason.
        x = qmc.LatinHypercube(simulator.inputs, rng=stream(seed, 0)).random(simulator.initial)
        x = x.repeat(simulator.replicates, axis=0)
        if size <= len(x):
            raise SurrogateError(f"it starts from {len(x)} runs, so its size must be larger.")
        x_test = qmc.Sobol(simulator.inputs, rng=stream(seed, 2)).random(TRUTH_ROWS)
        return Campaign(simulator, x, x_test)

    task = "learn" if simulator.minimum is None else "minimize"
    return Problem(name, description, size, draw, task=task)
