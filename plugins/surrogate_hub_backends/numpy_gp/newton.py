"""A trust-region Newton method inside bounds, for objectives whose values are costly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from surrogate_hub.arrays import FloatArray

_FIRST_RADIUS, _LARGEST_RADIUS, _LAST_RADIUS = 1.5, 2.5, 0.1


class Trial(NamedTuple):
    """An evaluated point. `expand` gives its gradient and curvature, until the next evaluation."""

    point: FloatArray
    value: float
    expand: Callable[[], tuple[FloatArray, FloatArray]] | None = None


def minimise(
    objective: Callable[[FloatArray], Trial],
    start: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    *,
    tolerance: Callable[[float], float],
    max_steps: int = 100,
) -> Trial:
    """Descend until a step promises to gain less than `tolerance(value reached)`."""
    trial = objective(start)
    best, radius, last_gradient, moved = Trial(trial.point, trial.value), _FIRST_RADIUS, None, start
    for _ in range(max_steps):
        if trial.expand is None:
            break
        gradient, curvature = trial.expand()
        if last_gradient is not None:
            curvature = _corrected(curvature, moved, gradient - last_gradient)
        last_gradient = gradient
        while True:
            trial = best  # Frees the last evaluation's matrices before the next are made.
            low = np.maximum(lower - best.point, -radius)
            high = np.minimum(upper - best.point, radius)
            step = _box_step(gradient, curvature, low, high)
            promised = -step @ (gradient + curvature @ step / 2)
            if radius < 1e-4 or not np.isfinite(promised):
                return best
            if promised < tolerance(best.value) * min(1.0, radius):
                # A short last step is safe without paying to evaluate it.
                short = np.maximum(low, -_LAST_RADIUS), np.minimum(high, _LAST_RADIUS)
                return Trial(best.point + _box_step(gradient, curvature, *short), best.value)
            trial = objective(best.point + step)
            kept, size = (best.value - trial.value) / promised, np.abs(step).max()
            if kept > 0.6:
                radius = min(max(radius, 2 * size), _LARGEST_RADIUS)
            elif not kept > 0.25:
                radius = size / (2 if kept > 0 else 3)
            if kept > 0:
                break
        moved, best = trial.point - best.point, Trial(trial.point, trial.value)
    return best


def _corrected(curvature: FloatArray, step: FloatArray, change: FloatArray) -> FloatArray:
    """Make an approximate Hessian agree with the gradient's change over the last step (BFGS)."""
    predicted = curvature @ step
    expected, seen = step @ predicted, step @ change
    if np.abs(step).max() > 1 or not 0.1 * expected < seen < 10 * expected:
        return curvature
    rest = curvature - np.outer(predicted, predicted / expected)
    return np.clip(seen / expected, 0.5, 1.0) * rest + np.outer(change, change / seen)


def _box_step(
    gradient: FloatArray, curvature: FloatArray, low: FloatArray, high: FloatArray
) -> FloatArray:
    """Minimise g's + s'Hs / 2 in a box around zero, by a primal-dual active set."""
    diagonal = curvature.diagonal() * (1 + 1e-8) + 1e-30
    hessian = curvature.copy()
    np.fill_diagonal(hessian, diagonal)
    alone = -gradient / diagonal
    side = np.sign(alone) * ((alone >= high) | (alone <= low))
    for attempt in range(10 * len(gradient)):
        step = high * (side > 0) + low * (side < 0)
        if len(free := (side == 0).nonzero()[0]):
            rows = hessian.take(free, axis=0)
            _, step[free], _ = lapack.dposv(rows.take(free, axis=1), -gradient[free] - rows @ step)
        alone = step - (gradient + hessian @ step) / diagonal
        # A variable that leaves one side is freed before it may go to the other.
        wanted = 1.0 * ((alone > high) & (side >= 0)) - ((alone < low) & (side <= 0))
        if not len(wrong := (wanted != side).nonzero()[0]):
            break
        # Changing all at once is fast but can cycle; one at a time cannot (Murty, 1974).
        wrong = wrong if attempt < 8 else wrong[:1]
        side[wrong] = wanted[wrong]
    return np.minimum(np.maximum(step, low), high)
