"""Runs laid out as engineers lay them out, with new points anywhere inside the runs' ranges.

A layout fixes its own number of runs. The seed varies the response's coefficients `c`.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.stats import qmc

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks.problems.problem import TEST_ROWS, Problem, Split

Layout = Callable[[Generator], FloatArray]
Response = Callable[[FloatArray, FloatArray], FloatArray]


def hypercube(runs: int, inputs: int, rng: Generator) -> FloatArray:
    return qmc.LatinHypercube(inputs, rng=rng).random(runs)


def inside(x: FloatArray, rng: Generator) -> FloatArray:
    return rng.uniform(x.min(axis=0), x.max(axis=0), (TEST_ROWS, x.shape[1]))


def _grid(*levels: int) -> Layout:
    return lambda _: np.array(list(itertools.product(*(np.linspace(0, 1, k) for k in levels))))


def _time_courses(rng: Generator) -> FloatArray:
    return np.array([[*row, t] for row in hypercube(8, 3, rng) for t in np.linspace(0, 1, 20)])


def _one_at_a_time(rng: Generator) -> FloatArray:
    runs = [np.where(np.arange(3) == j, v, 0.5) for j in range(3) for v in np.linspace(0, 1, 9)]
    return np.unique(runs, axis=0)


def _operating_line(rng: Generator) -> FloatArray:
    x = hypercube(60, 3, rng)
    x[:, 1] = x[:, 0] + rng.uniform(-0.08, 0.08, len(x))
    return x


def _wave(u: FloatArray, c: FloatArray) -> FloatArray:
    return np.sin(6 * c[0] * u[:, 0]) * (1 + c[1] * u[:, 1]) + 2 * c[2] * u[:, 1] ** 2


def _beam_stress(u: FloatArray, c: FloatArray) -> FloatArray:
    length, width, height, load = (0.5 + u * [1.5, 1, c[0], 2 * c[1]]).T
    return load * length / (width * height**2)


def _curved(u: FloatArray, c: FloatArray) -> FloatArray:
    a, b, d, e, f = u.T
    return 10 + 3 * a + 2 * b + d + e * f + 2 * c[0] * a * (1 - a)


def _coupled(u: FloatArray, c: FloatArray) -> FloatArray:
    a, b, d = 2 * u.T - 1
    return a + 0.5 * b**2 + np.sin(d) + 0.6 * c[0] * a * b


def _decay(u: FloatArray, c: FloatArray) -> FloatArray:
    damping, frequency, amplitude, t = u.T
    return (
        (1 + amplitude) * np.exp(-(0.5 + 3 * c[0] * damping) * t) * np.cos((3 + 8 * frequency) * t)
    )


def _engine(u: FloatArray, c: FloatArray) -> FloatArray:
    return u @ [30, 20, 40] + 9 * c[0] * np.maximum(u[:, 1] - u[:, 0] - 0.15, 0)


def _draw(layout: Layout, response: Response, size: int, seed: int) -> Split:
    rng = stream(seed)
    c, x = rng.uniform(0.8, 1.2, 3), layout(rng)
    if size < len(x):
        raise SurrogateError(f"its layout has {len(x)} runs, so its size cannot be smaller.")
    new = inside(x, rng)
    return Split(x, response(x, c), new, response(new, c))


_LAYOUTS: dict[str, tuple[str, int, Layout, Response]] = {
    "hypercube": ("A Latin hypercube", 80, partial(hypercube, 80, 4), _beam_stress),
    "dense-grid": ("A grid of 15 by 15", 225, _grid(15, 15), _wave),
    "thin-grid": ("A grid of 25 by 3", 75, _grid(25, 3), _wave),
    "three-levels": ("A factorial of four inputs", 81, _grid(3, 3, 3, 3), _beam_stress),
    "two-levels": ("A factorial of five inputs", 32, _grid(2, 2, 2, 2, 2), _curved),
    "one-at-a-time": ("Three inputs, each varied alone", 25, _one_at_a_time, _coupled),
    "time-courses": ("Eight simulations at 20 times", 160, _time_courses, _decay),
    "operating-line": ("Two of three inputs move together", 60, _operating_line, _engine),
}
PROBLEMS = tuple(
    Problem(f"layout-{name}", description, size, partial(_draw, layout, response))
    for name, (description, size, layout, response) in _LAYOUTS.items()
)
