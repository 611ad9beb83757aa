"""Spoiled, bounded and ill-scaled responses on a Latin hypercube. The test runs are unspoiled."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks.problems.layouts import hypercube, inside
from surrogate_hub_benchmarks.problems.problem import Problem, Split

Response = Callable[[FloatArray], FloatArray]


def _smooth(x: FloatArray) -> FloatArray:
    return 10 + 3 * np.sin(3 * x[:, 0]) + 2 * x[:, 1] ** 2 + x[:, 0] * x[:, 2]


def _peak(x: FloatArray) -> FloatArray:
    return x[:, 0] + 3 / (1 + np.sum((x - [0.4, 0.6]) ** 2, axis=1) / 0.08**2)


def _floored(x: FloatArray) -> FloatArray:
    return 10 * np.maximum(0, x[:, 0] + x[:, 1] * x[:, 2] - 0.9)


def _passes(x: FloatArray) -> FloatArray:
    return (x[:, 0] + x[:, 1] * x[:, 2] > 0.75).astype(float)


def _power_law(x: FloatArray) -> FloatArray:
    return np.prod((0.2 + x) ** [3, -2, 1], axis=1)


def _waves(u: FloatArray) -> FloatArray:
    return np.sin(5 * u[:, 0]) + u[:, 0] * u[:, 1] + 0.5 * np.cos(3 * u[:, 2])


def _draw(response: Response, inputs: int, size: int, seed: int) -> Split:
    x = hypercube(size, inputs, rng := stream(seed))
    new = inside(x, rng)
    return Split(x, response(x), new, response(new))


def _spoiled(factors: Sequence[float], code: float, size: int, seed: int) -> Split:
    """Multiply a run's output by each factor, and add the code to it."""
    split = _draw(_smooth, 3, size, seed)
    rows = stream(seed, 1).choice(size, len(factors), replace=False)
    split.y[rows] = split.y[rows] * factors + code
    return split


def _over_decades(size: int, seed: int) -> Split:
    u, y, new, y_new = _draw(_waves, 3, size, seed)
    x, x_new = (np.c_[10 ** (6 * v[:, 0] - 8), 10 ** (4 * v[:, 1]), v[:, 2]] for v in (u, new))
    return Split(x, y, x_new, y_new)


def _margin(size: int, seed: int) -> Split:
    """Only the safe designs were kept, but the test runs include those that fail."""

    def margin(x: FloatArray) -> FloatArray:
        length, width, height, load = x.T
        return width * height**2 / (24 * load * length) - 1

    x = [0.5, 20, 20, 50] + hypercube(size, 4, rng := stream(seed)) * [1.5, 40, 60, 450]
    x = x[margin(x) > 0]
    new = inside(x, rng)
    return Split(x, margin(x), new, margin(new))


PROBLEMS = tuple(
    Problem(f"response-{name}", description, size, draw)
    for name, description, size, draw in (
        ("wild-runs", "Two runs are 60% off", 75, partial(_spoiled, [1.6, 0.4], 0)),
        ("unconverged", "Three runs are 3% off", 75, partial(_spoiled, [1.03, 0.97, 1.03], 0)),
        ("failure-code", "One run holds -999", 75, partial(_spoiled, [0], -999)),
        ("floor", "Zero over most of the inputs", 80, partial(_draw, _floored, 3)),
        ("pass-fail", "An output of 0 or 1", 100, partial(_draw, _passes, 3)),
        ("margin", "A margin of safety, positive in every run", 60, _margin),
        ("decades", "Two inputs that span decades", 60, _over_decades),
        ("peak", "A resonance that several runs see", 100, partial(_draw, _peak, 2)),
        ("power-law", "A power law over four decades", 60, partial(_draw, _power_law, 3)),
    )
)
