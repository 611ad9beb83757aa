"""Failure regions, each known by its most likely point: the nearest among standard normals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from surrogate_hub.analysis.failure.estimate import Sample
from surrogate_hub.analysis.failure.limit_state import LimitState
from surrogate_hub.arrays import BoolArray, FloatArray, IntArray

_MOST_SEARCHES, _LEAST_SHARE = 12, 0.01
# In standard deviations: the step of a difference, and how far apart two regions' points lie.
_STEP, _APART = 1e-3, 0.5
# A region is taken to reach this share of the way from its point back to the medians.
_REACH = 0.4


@dataclass(frozen=True)
class FailureRegion:
    """One way to fail.

    Attributes:
        share: Of the probability of failure, roughly.
        point: Its most likely setting (the design point), by input.
        scores: That setting in standard deviations from the medians, by input that varies.
        limit: The limit that is passed there, in words.
        runs: How many runs in it have reached a limit.
    """

    share: float
    point: dict[str, Any]
    scores: dict[str, float]
    limit: str
    runs: int

    @property
    def distance(self) -> float:
        """The point's distance from the medians, in standard deviations."""
        return float(np.linalg.norm([*self.scores.values()]))


def find_regions(state: LimitState, sample: Sample) -> list[FailureRegion]:
    """Search from the likeliest failure that no region explains yet. The largest comes first."""
    chance = state.of_rarer(sample.chance)
    mass = sample.weights * chance
    if not mass.any():
        return []
    kept = mass > 1e-9 * mass.max()
    u, mass = sample.u[kept], mass[kept] / mass.sum()
    # The noise is one more normal, which need be only as large as it takes to fail.
    starts = np.column_stack([u, np.maximum(-ndtri(chance[kept]), 0)])
    lengths, is_left = np.linalg.norm(starts, axis=1), np.ones(len(u), bool)
    points: list[FloatArray] = []
    for _ in range(_MOST_SEARCHES):
        start = starts[np.where(is_left, lengths, np.inf).argmin()]
        point = _nearest_failure(state, start)
        if all(np.linalg.norm(point - other) > _APART for other in points):
            points.append(point)
        is_left &= ~_lies_beyond(u, start[:-1]) & ~_lies_beyond(u, point[:-1])
        if mass[is_left].sum() < _LEAST_SHARE:
            break
    found = np.where(np.abs(points) < _STEP / 10, 0, points)
    centres = found[:, :-1]
    shares = np.bincount(_nearest_plane(u, centres), mass, len(points))
    runs = state.normals(state.model.runs.x[state.reached(1)])
    owners = _nearest_plane(runs, centres)
    rows, limits = state.rows(centres)[0], state.score(found)[0].argmax(axis=1)
    names = [state.model.inputs[i] for i in state.varied]
    return [
        FailureRegion(
            float(shares[i]),
            state.space.setting(rows[i]),
            dict(zip(names, centres[i].tolist(), strict=True)),
            state.limits[limits[i]].describe(state.model),
            int(_lies_beyond(runs[owners == i], centres[i]).sum()),
        )
        for i in np.argsort(-shares)
        if shares[i] >= min(_LEAST_SHARE, shares.max())
    ]


def _lies_beyond(u: FloatArray, point: FloatArray) -> BoolArray:
    return u @ point >= (1 - _REACH) * point @ point


def _nearest_plane(u: FloatArray, points: FloatArray) -> IntArray:
    """Return, for each of u, the point whose tangent plane it lies furthest beyond."""
    lengths = np.linalg.norm(points, axis=1)
    return (u @ points.T / (lengths + 1e-9) - lengths).argmax(axis=1)


def _nearest_failure(state: LimitState, start: FloatArray) -> FloatArray:
    """Move a failing point as near to the origin as it will go."""
    from scipy.optimize import minimize

    limit = state.score(start[None])[0].argmax()

    def margins(points: FloatArray) -> FloatArray:
        found, factors = state.score(points)
        return np.where(factors > 0, found[:, limit], -1.0)

    def slopes(point: FloatArray) -> FloatArray:
        steps = _STEP * np.eye(len(point))
        up, down = margins(point + np.vstack([steps, -steps])).reshape(2, -1)
        return (up - down) / (2 * _STEP)

    if margins(0 * start[None])[0] > 0:
        return 0 * start
    # An input with steps, such as a category, has no slope to follow, and stays where it is.
    first = slopes(start)
    is_free, scale = first != 0, np.linalg.norm(first)
    is_free[-1], best = True, start
    if scale > 0:
        result = minimize(
            lambda point: (point @ point / 2, point),
            start,
            jac=True,
            method="SLSQP",
            bounds=[(-9, 9) if free else (at, at) for at, free in zip(start, is_free, strict=True)],
            constraints={
                "type": "ineq",
                "fun": lambda point: margins(point[None]) / scale,
                "jac": lambda point: slopes(point) / scale,
            },
            options={"maxiter": 40, "ftol": 1e-5},
        )
        if result.x @ result.x < start @ start and margins(result.x[None])[0] > -_STEP * scale:
            best = result.x
    for i in np.flatnonzero(~is_free):
        trial = np.where(np.arange(len(best)) == i, 0, best)
        best = trial if margins(trial[None])[0] >= min(margins(best[None])[0], 0) else best
    return best
