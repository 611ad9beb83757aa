"""Combinations of the inputs that were never run, though each input's own values were.

A hole is a polynomial of degree one or two that stays near zero on every run, and not on new
points: the sum of a mixture's fractions, the distance from an operating line, or the product of two
inputs that were only varied one at a time. Outside its range lies hidden extrapolation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, root_mean_square
from surrogate_hub.seeds import stream

_MOST_ROWS, _MOST_PAIRS = 400, 600
# The log odds against independent inputs at which a hole counts, beside those for the search.
_EVIDENCE = 7.0
_LEAST_SHARE = 0.08
# The runs' range of the polynomial is widened by this share, and by the rounding of a typed value.
_MARGIN, _ROUNDING = 0.15, 0.04
# Mean squares on the runs over those at new points: worth a look, nil but for rounding, and nil.
_SMALL, _ROUNDED, _NIL = 0.3, 1e-3, 1e-10


@dataclass(frozen=True)
class Hole:
    """p = the sum of coefficients * u_a * u_b over the terms (a, b). The runs have |p| < 1.

    Attributes:
        columns, centres, scales: u is 1, and then (column - centre) / scale for each.
    """

    columns: list[int]
    centres: list[float]
    scales: list[float]
    terms: list[list[int]]
    coefficients: list[float]

    def polynomial(self, x: FloatArray) -> FloatArray:
        u = np.column_stack([np.ones(len(x)), (x[:, self.columns] - self.centres) / self.scales])
        a, b = np.transpose(self.terms)
        return (u[:, a] * u[:, b]) @ self.coefficients

    def depth(self, x: FloatArray) -> FloatArray:
        """Return how far encoded rows lie inside the hole, with a sign; 0 outside it."""
        p = self.polynomial(x)
        return p - p.clip(-1, 1)


class FoundHole(NamedTuple):
    """A hole, with the columns that it is mainly about and the `share` of new points in it.

    Attributes:
        kind: "relation" if it is linear and exact, "one at a time", or "region".
    """

    hole: Hole
    columns: list[int]
    share: float
    kind: str


def find_holes(
    x: FloatArray, new: FloatArray, independent: Callable[[IntArray], int]
) -> list[FoundHole]:
    """Take encoded runs and new points, and what counts the independent runs of some columns.

    If a share s of new points lay in a hole, n independent runs would all miss it with a chance of
    about (1 - s)^(n - terms). That must be remote.
    """
    varied = np.flatnonzero(np.ptp(new, axis=0) > 0)
    if len(varied) < 2:
        return []
    centres = new[:, varied].mean(axis=0)
    scales = root_mean_square(new[:, varied] - centres)
    sample = x[stream(0).permutation(len(x))[:_MOST_ROWS]]
    runs, asked = (
        np.column_stack([np.ones(len(rows)), (rows[:, varied] - centres) / scales])
        for rows in (sample, new)
    )
    linear = np.column_stack([np.zeros(runs.shape[1], int), np.arange(runs.shape[1])])[None]
    found: list[FoundHole] = []
    for bases in (linear, _quadratic_bases(runs)):
        linear_holes = list(found)
        for terms, coefficients, ratio, rank in _near_zero(bases, runs, asked, bases is linear):
            used, local = np.unique(terms, return_inverse=True)
            own, columns = used[1:] - 1, varied[used[1:] - 1]
            parts = columns, centres[own], scales[own], local.reshape(terms.shape), coefficients
            hole = _spanning(Hole(*(part.tolist() for part in parts)), x)
            if bases is linear:
                sizes = np.abs(coefficients[1:])
                columns = columns[sizes > min(0.2, 2 * ratio**0.5 + 0.01) * sizes.max()]
            kind = "relation" if bases is linear and ratio < _ROUNDED else "region"
            if bases is not linear and _never_vary_together(sample[:, columns]):
                kind = "one at a time"
            share, count = np.mean(hole.depth(new) != 0), float(independent(columns))
            if kind == "region":
                count *= _share_off_baseline(sample[:, columns], new[:, columns])
                # With many terms for the runs, some polynomial is small by chance. Its ratio is
                # then about the square of this (Marchenko and Pastur).
                if ratio >= (1 - np.sqrt(rank / max(count, rank))) ** 3:
                    continue
            spare = count - rank
            evidence = -spare * np.log1p(-min(share, 0.999)) - np.log(len(bases) * len(terms) / 6)
            # A study of a baseline and a few steps from it has too few runs for that test.
            is_firm = evidence > _EVIDENCE or (kind != "region" and ratio < _NIL and spare > 0)
            is_told = any(
                {*columns} <= {*each.columns} and (each.kind == "relation" or kind == "region")
                for each in linear_holes
            )
            if is_firm and share > _LEAST_SHARE and not is_told:
                found.append(FoundHole(hole, columns.tolist(), float(share), kind))
    return found


def _quadratic_bases(runs: FloatArray) -> IntArray:
    """Return (pairs, 6, 2) terms, for the pairs of columns that look most dependent."""
    a, b = np.triu_indices(runs.shape[1] - 1, 1)
    if len(a) > _MOST_PAIRS:
        powers = np.array([runs[:, 1:], runs[:, 1:] ** 2])
        powers = (powers - powers.mean(axis=1, keepdims=True)) / (
            powers.std(axis=1)[:, None] + 1e-9
        )
        strength = sum((p.T @ q) ** 2 for p in powers for q in powers)
        likeliest = np.argsort(-np.asarray(strength)[a, b])[:_MOST_PAIRS]
        a, b = a[likeliest], b[likeliest]
    a, b, one = a + 1, b + 1, np.zeros_like(a)
    return np.array([[one, one], [one, a], [one, b], [a, a], [a, b], [b, b]]).transpose(2, 0, 1)


def _near_zero(
    bases: IntArray, runs: FloatArray, asked: FloatArray, every: bool
) -> Iterator[tuple[IntArray, FloatArray, float, int]]:
    """Yield polynomials of unit mean square at the new points, and little on the runs.

    Each comes with its mean square on the runs, and how many terms of its basis are independent.
    """

    def moments(u: FloatArray) -> FloatArray:
        features = u.T[bases[..., 0]] * u.T[bases[..., 1]]
        return features @ features.mT / len(u)

    sizes, axes = np.linalg.eigh(moments(asked))
    is_free = sizes > 1e-9 * sizes[:, -1:]  # An indicator is its own square, for one.
    whitening = axes * (is_free / np.sqrt(np.where(is_free, sizes, 1)))[:, None]
    on_runs = whitening.mT @ moments(runs) @ whitening + ~is_free[:, None] * np.eye(bases.shape[1])
    ratios, directions = np.linalg.eigh(on_runs)
    for i, k in np.argwhere(ratios[:, : None if every else 1] < _SMALL):
        yield bases[i], whitening[i] @ directions[i, :, k], max(ratios[i, k], 0), is_free[i].sum()


def _spanning(hole: Hole, x: FloatArray) -> Hole:
    """Shift and scale the polynomial so that the runs lie well within -1 and 1."""
    values = hole.polynomial(x)
    coefficients = np.array(hole.coefficients)
    coefficients[0] -= (values.max() + values.min()) / 2
    reach = np.ptp(values) / 2 * (1 + _MARGIN + 6 / len(x)) + _ROUNDING
    return replace(hole, coefficients=(coefficients / reach).tolist())


def _share_off_baseline(runs: FloatArray, new: FloatArray) -> float:
    """Runs that mostly leave an input at one value say little of how it combines with others."""
    baseline = np.median(runs, axis=0)
    ours, theirs = ((rows != baseline).mean(axis=0) for rows in (runs, new))
    return float((ours / np.maximum(theirs, 1e-9)).min(initial=1))


def _never_vary_together(pair: FloatArray) -> bool:
    return not (pair != np.median(pair, axis=0)).all(axis=1).any()
