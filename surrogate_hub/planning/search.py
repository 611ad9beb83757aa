"""Maximising over the unit cube by the cross-entropy method, many points to a call.

Integers and categories make an acquisition a step function, and not every backend has gradients.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray

_UNIFORM_SAMPLES, _LOCAL_SAMPLES = 640, 384
_RESTARTS, _POPULATION, _ELITE = 4, 40, 6
_FIRST_STEP = 0.08
# The share of a step's variance that follows the elite's correlations, along an oblique ridge.
_CORRELATED = 0.64
_LEAST_ROUNDS = 9


class Criterion(NamedTuple):
    """What to maximise for one run.

    Attributes:
        log_value: Maps (m, inputs) rows to the (m,) logarithms of their worth.
        rows: Those to search around, the most promising first; or, if `is_finite`, the
            only ones that it can value.
    """

    log_value: Callable[[FloatArray], FloatArray]
    rows: FloatArray
    is_finite: bool = False


def maximise(
    function: Callable[[FloatArray], FloatArray], starts: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, float]:
    """Return the best point found and its value. `starts` (k, d) are worth looking around."""
    width = starts.shape[1]
    points = rng.random((_UNIFORM_SAMPLES, width))
    if len(starts):
        points = np.vstack([points, _around(starts, rng)])
    values = function(points)
    leaders = np.argsort(-values)[:_RESTARTS]
    best, values = points[leaders], values[leaders]
    centres, steps, each = best.copy(), np.full(best.shape, _FIRST_STEP), np.arange(len(best))
    if len(starts):  # A peak beside a run is no wider than its distance from that run.
        gaps = np.abs(best[:, None] - starts)
        gaps = gaps[each, gaps.sum(axis=2).argmin(axis=1)]
        steps = np.clip(gaps + np.median(gaps, axis=1)[:, None], _FIRST_STEP / 100, _FIRST_STEP)
    offsets = steps[:, None] * rng.standard_normal((len(best), _ELITE, width))
    for _ in range(min(_LEAST_ROUNDS + width, 30)):
        alone = steps[:, None] * rng.standard_normal((len(best), _POPULATION, width))
        along = rng.standard_normal((len(best), _POPULATION, _ELITE)) @ offsets
        moves = np.sqrt(1 - _CORRELATED) * alone + np.sqrt(_CORRELATED / _ELITE) * along
        population = (centres[:, None] + moves).clip(0, 1)
        found = function(population.reshape(-1, width)).reshape(len(best), _POPULATION)
        order = np.argsort(-found, axis=1)[:, :_ELITE]
        elite, top = population[each[:, None], order], found[each, order[:, 0]]
        better = top > values
        best[better], values[better] = elite[better, 0], top[better]
        # Measured from the old centre, a step stays long while the slope keeps its direction.
        offsets = elite - centres[:, None]
        steps = np.sqrt(np.mean(offsets**2, axis=1))
        centres = elite.mean(axis=1)
    return best[values.argmax()], float(values.max())


def _around(starts: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return steps from the starts, mostly the first: short in every input, or long in a few.

    Limits pin some inputs of a good run, and leave others free to move far.
    """
    size, width = shape = _LOCAL_SAMPLES // 2, starts.shape[1]
    short = 10 ** rng.uniform(-3, -0.5, (size, 1)) * rng.standard_normal(shape)
    is_moved = rng.random(shape) < 0.5 / width
    is_moved[np.arange(size), rng.integers(width, size=size)] = True
    long = is_moved * 10 ** rng.uniform(-1.5, 0.3, (size, 1)) * rng.choice([-1, 1], shape)
    origins = starts[(len(starts) * rng.random(2 * size) ** 3).astype(int)]
    return (origins + np.vstack([short, long])).clip(0, 1)
