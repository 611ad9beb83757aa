"""Sequential quadratic programming from many starts at once, with one call of the model a step.

Each start minimises max_i (f_i(u) - r_i), for its own reference point r, subject to c(u) <= 0 and
a box. A model costs little more for hundreds of rows than for one, so the starts move in step.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray

# Takes (k, p, d) points, of which the first of each p is a trial, and the (k,) starts that they
# belong to. Returns (k, p, goals + constraints) values, which vary by about 1 over the box.
Function = Callable[[FloatArray, IntArray], FloatArray]

# A GP's mean has about eight good digits, so the difference is wider than is usual.
_DIFFERENCE = 2e-5
_FIRST_RADIUS, _LEAST_RADIUS = 0.2, 1e-8
# The cost of breaking a linearised constraint, and the curvature that keeps the problem convex.
_ELASTIC, _CURVATURE = 1e3, 1e-2
_STEPS_PER_DIGIT = 3
# A start is given up if it is behind a rival by this many times the gain that it expects.
_BEHIND, _SAME_BASIN = 30.0, 0.03
SLACK = 1e-7  # How far above zero a constraint may end.


def descend(
    function: Function,
    starts: FloatArray,
    references: FloatArray,
    box: FloatArray,
    tolerance: float,
    kinds: IntArray,
    to_beat: FloatArray | None = None,
) -> FloatArray:
    """Return where the (k, d) starts end, within the (2, d) box.

    Args:
        references: (k, goals). Starts with the same one are rivals, of which only the best matters.
        tolerance: The gain that is not worth another step.
        kinds: (k,) labels of the starts whose functions are the same.
        to_beat: (k,) values that are already known to be reached.
    """
    (k, d), goals = starts.shape, references.shape[1]
    ends, live = starts.clip(*box), np.arange(k)
    rivals = (references[:, None] == references).all(axis=2)
    alike = rivals & (kinds[:, None] == kinds)
    reached = np.full(k, np.inf) if to_beat is None else to_beat.copy()
    u, (values, slopes) = ends.copy(), _with_slopes(function, ends, live, box)
    level = _level(values, references)
    leading = slopes[live, (values[:, :goals] - references).argmax(axis=1)]
    hessian = np.eye(d) * (np.linalg.norm(leading, axis=1) / _FIRST_RADIUS + 1e-6)[:, None, None]
    radius, penalties = np.full(k, _FIRST_RADIUS), np.zeros((k, values.shape[1] - goals))
    # Convergence is at least linear, so the steps needed grow with the digits wanted.
    for count in range(int(-np.log10(tolerance) * (_STEPS_PER_DIGIT + d / 2))):
        own = references[live]
        room = (box[:, None] - u).clip(-radius[:, None], radius[:, None])
        offsets = np.hstack([values[:, :goals] - own - level[:, None], values[:, goals:]])
        steps, weights = _steps(hessian, slopes, offsets.clip(-1e3), goals, room)
        penalties = np.maximum(1.5 * weights[:, goals:], 0.75 * weights[:, goals:] + penalties / 2)
        merit = _merit(values, own, penalties)
        expected = merit - _merit(values + (slopes @ steps[..., None])[..., 0], own, penalties)
        is_kept = (values[:, goals:] <= SLACK).all(axis=1)
        reached[live] = np.minimum(reached[live], np.where(is_kept, level, np.inf))
        goes_on = (expected > tolerance) | (~is_kept & (expected > tolerance * SLACK))
        goes_on &= radius > _LEAST_RADIUS
        if count >= 2:
            best = np.where(rivals[live], reached, np.inf).min(axis=1)
            goes_on &= merit - _BEHIND * expected < best
            goes_on &= ~_follows(u, merit, alike[np.ix_(live, live)])
        if not goes_on.all():
            state: list[Any]
            state = [live, u, values, slopes, hessian, radius, penalties, steps, weights, merit]
            live, u, values, slopes, hessian, radius, penalties, steps, weights, merit = (
                each[goes_on] for each in state
            )
            if not len(live):
                break
        trials = (u + steps).clip(*box)
        new_values, new_slopes = _with_slopes(function, trials, live, box)
        # Where constraints cannot be met, their weights say nothing of the final curvature.
        weights /= np.where(weights.sum(axis=1) > _ELASTIC / 2, _ELASTIC, 1)[:, None]
        change = (weights[:, None] @ (new_slopes - slopes))[:, 0]
        hessian = _updated(hessian, steps, change)
        is_better = _merit(new_values, references[live], penalties) < merit
        length = np.abs(steps).max(axis=1)
        radius = np.where(is_better, np.maximum(radius, 2 * length), 0.4 * length)
        for old, new in ((u, trials), (values, new_values), (slopes, new_slopes)):
            old[is_better] = new[is_better]
        ends[live], level = u, _level(values, references[live])
    return ends


def _level(values: FloatArray, references: FloatArray) -> FloatArray:
    return (values[:, : references.shape[1]] - references).max(axis=1)


def _merit(values: FloatArray, references: FloatArray, penalties: FloatArray) -> FloatArray:
    broken = np.maximum(values[:, references.shape[1] :], 0)
    return _level(values, references) + (penalties * broken).sum(axis=1)


def _follows(u: FloatArray, merit: FloatArray, rivals: BoolArray) -> BoolArray:
    """Say which starts have come up behind a rival."""
    is_near = np.abs(u[:, None] - u).max(axis=2) < _SAME_BASIN
    return (is_near & rivals & (merit < merit[:, None])).any(axis=1)


def _with_slopes(
    function: Function, u: FloatArray, which: IntArray, box: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return (k, values) and their (k, values, d) forward differences."""
    d = u.shape[1]
    steps = np.where(u + _DIFFERENCE > box[1], -_DIFFERENCE, _DIFFERENCE)[:, None]
    values = function(u[:, None] + steps * np.eye(d + 1, d, -1), which)
    return values[:, 0], (values[:, 1:] - values[:, :1]).mT / steps


def _steps(
    hessian: FloatArray, slopes: FloatArray, offsets: FloatArray, goals: int, room: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each quadratic programme's step p, and the multiplier of each value.

    It minimises p'Bp / 2 + t + elastic s, where each linearised goal is at most t and each
    constraint at most s >= 0. In coordinates w that whiten it, that is the least |w| with G w >= h,
    which non-negative least squares solves (Lawson and Hanson's reduction).
    """
    from scipy.optimize import nnls

    k, count, d = slopes.shape
    whitening = np.linalg.inv(np.linalg.cholesky(hessian))
    system = np.zeros((k, d + 3, count + 2 * d + 1))  # G', and then h.
    system[:, :d, :-1] = np.concatenate([-whitening @ slopes.mT, whitening, -whitening], axis=2)
    system[:, d, :goals] = _CURVATURE**-0.5
    system[:, d + 1, goals:count] = system[:, d + 1, -1] = _ELASTIC**-0.5
    system[:, -1, :count], system[:, -1, count:-1] = offsets, np.hstack([room[0], -room[1]])
    system[:, -1, :goals] += 1 / _CURVATURE
    system[:, -1, goals:count] += 1
    system[:, -1, -1] = 1
    system[:, -1] /= _ELASTIC**0.5  # About |w|. The residual loses digits unless that is near 1.
    sizes = np.linalg.norm(system, axis=1)
    system /= sizes[:, None]
    target, found = np.eye(d + 3)[-1], np.zeros(sizes.shape)
    for each, own in zip(system, found, strict=True):
        with suppress(RuntimeError):  # If it cycles, this start takes no step.
            own[:] = nnls(each, target, maxiter=10 * len(own))[0]
    fitted = (system @ found[..., None])[..., 0]
    scale = _ELASTIC**0.5 / np.maximum(1 - fitted[:, -1:], 1e-12)
    steps = (fitted[:, None, :d] @ whitening)[:, 0] * scale
    return steps.clip(*room), (found / sizes)[:, :count] * scale


def _updated(hessian: FloatArray, steps: FloatArray, change: FloatArray) -> FloatArray:
    """Return the BFGS update, with Powell's damping to keep it positive definite."""
    image = (hessian @ steps[..., None])[..., 0]
    old = (steps * image).sum(axis=1, keepdims=True) + 1e-300
    new = (steps * change).sum(axis=1, keepdims=True)
    share = 0.8 * old / np.maximum(old - new, 0.8 * old)
    added = (share * change + (1 - share) * image) / np.sqrt(share * new + (1 - share) * old)
    removed = image / np.sqrt(old)
    hessian = hessian + added[:, :, None] * added[:, None] - removed[:, :, None] * removed[:, None]
    return hessian + 1e-11 * np.eye(steps.shape[1]) * np.abs(hessian).max((1, 2), keepdims=True)
