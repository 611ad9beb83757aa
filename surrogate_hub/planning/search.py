"""Maximising a score over the unit cube from its values alone, many points to a call.

Integers and categories make the score a step function, and not every backend has gradients.
"""

from collections.abc import Callable

import numpy as np

from surrogate_hub.arrays import FloatArray

Score = Callable[[FloatArray], FloatArray]
_SCATTERED, _NEARBY = 768, 256
_CLIMBERS, _BROOD, _ELITE = 4, 40, 6
_FIRST_STEP, _SEPARATION = 0.08, 0.15


def maximise(
    score: Score, promising: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, float]:
    """Return the best point found and its score. `promising` (k, d) are worth looking around."""
    width = promising.shape[1]
    points = rng.random((_SCATTERED, width))
    if len(promising):
        steps = 10 ** rng.uniform(-3, -0.5, (_NEARBY, 1)) * rng.standard_normal((_NEARBY, width))
        around = promising[rng.integers(len(promising), size=_NEARBY)]
        points = np.vstack([points, (around + steps).clip(0, 1)])
    centres, values = _leaders(points, score(points))
    steps = np.full(centres.shape, _FIRST_STEP)
    if len(promising):  # A peak beside a run is no wider than its distance from that run.
        gaps = np.abs(centres[:, None] - promising).max(axis=2).min(axis=1)
        steps *= np.clip(gaps / _FIRST_STEP, 0.01, 1)[:, None]
    return _climb(score, centres, values, steps, rng)


def _leaders(points: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the best points that lie apart from one another."""
    left = np.argsort(-values)
    chosen: list[int] = []
    while len(left) and len(chosen) < _CLIMBERS:
        chosen.append(left[0])
        left = left[np.abs(points[left] - points[left[0]]).max(axis=1) > _SEPARATION]
    return points[chosen], values[chosen]


def _climb(
    score: Score, best: FloatArray, values: FloatArray, steps: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, float]:
    """Run a cross-entropy search from each point, side by side."""
    count, width = best.shape
    centres, each = best.copy(), np.arange(count)
    for _ in range(min(3 + width, 30)):
        moves = steps[:, None] * rng.standard_normal((count, _BROOD, width))
        moves[:, 0] = 0
        brood = (centres[:, None] + moves).clip(0, 1)
        scores = score(brood.reshape(-1, width)).reshape(count, _BROOD)
        order = np.argsort(-scores, axis=1)[:, :_ELITE]
        elite, top = brood[each[:, None], order], scores[each, order[:, 0]]
        better = top > values
        best[better], values[better] = elite[better, 0], top[better]
        # Measured from the old centre, a step stays long while the slope keeps its direction.
        reach = np.sqrt(np.mean((elite - centres[:, None]) ** 2, axis=1))
        centres, steps = elite.mean(axis=1), 0.2 * steps + 0.7 * reach
    return best[values.argmax()], float(values.max())
