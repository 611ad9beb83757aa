"""Whether a column follows from others: a result among the inputs, or inputs varied together."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import betainc

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows

if TYPE_CHECKING:
    from surrogate_hub.model.model import Model

_MOST_ROWS = 600
_MOST_STEPS = 30
_MOST_TERMS_OF_A_KIND = 600
_DEGREE = 5


class Dependence(NamedTuple):
    """What a regression found.

    Attributes:
        explained: The adjusted R².
        chance: A bound on the probability of so good a fit to an unrelated column.
    """

    explained: float = 0.0
    chance: float = 1.0

    def is_strong(self, chance: float = 1e-3) -> bool:
        return self.explained > 0.5 and self.chance < chance  # A correlation of 0.7.


def dependent_inputs(model: "Model") -> list[str]:
    """Name the inputs that the others largely explain. Sobol indices assume that there are none."""
    x = model.runs.pooled.x
    x = model.recipe.encoding.expand(x[sample_rows(x)])
    owners = model.recipe.encoding.inputs
    inputs = [x[:, owners == i] for i in range(len(model.inputs))]
    return [
        name
        for i, name in enumerate(model.inputs)
        if any(dependence(each, inputs[:i] + inputs[i + 1 :]).is_strong() for each in inputs[i].T)
    ]


def sample_rows(x: FloatArray) -> IntArray:
    """Pick as many distinct rows as a regression needs."""
    rows = np.random.default_rng(0).permutation(len(x))[: 20 * _MOST_ROWS]
    return rows[distinct_rows(x[rows])[0][:_MOST_ROWS]]


def dependence(target: FloatArray, others: list[FloatArray]) -> Dependence:
    """Regress target (n,) on other variables: (n, 1) for a number, indicators for a category."""
    if not (others := _not_swept(target, others)):
        return Dependence()
    table = np.column_stack([target, *others])
    table = table[distinct_rows(table)[0]]  # Repeated rows are no further evidence.
    varies = np.ptp(table, axis=0) > 0
    if not varies[0] or varies.sum() < 2:
        return Dependence()
    columns = _short_tailed(table.T[varies])
    return _forward_selection(columns[0], _terms(columns[1:]))


def _not_swept(target: FloatArray, others: list[FloatArray]) -> list[FloatArray]:
    """Leave out a variable that alone sets most rows apart: six time courses are six designs."""
    if len(np.unique(target)) == len(target):
        return others
    rng = np.random.default_rng(0)
    codes = [distinct_rows(each)[1] for each in (target[:, None], *others)]
    hashes = np.array([rng.integers(2**40, size=len(target))[each] for each in codes])
    total = hashes.sum(axis=0)
    rows = len(np.unique(total))
    left = [len(np.unique(total - each)) for each in hashes[1:]]
    return [each for each, count in zip(others, left, strict=True) if count > 0.6 * rows]


def _short_tailed(x: FloatArray) -> FloatArray:
    """Map each row to [-1, 1], through logs or ranks where a tail would let a few runs decide."""

    def skew_and_kurtosis() -> tuple[FloatArray, FloatArray]:
        z = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return np.mean(z * z * z, axis=1), np.mean((z * z) ** 2, axis=1)

    x = x / np.abs(x).max(axis=1, keepdims=True)
    logged = (x.min(axis=1) > 0) & (skew_and_kurtosis()[0] > 0.5)
    x[logged] = np.log(x[logged])
    skew, kurtosis = skew_and_kurtosis()
    for j in np.flatnonzero((np.abs(skew) > 1) | (kurtosis > 5)):
        x[j] = np.searchsorted(np.sort(x[j]), x[j])
    return 2 * (x - x.min(axis=1, keepdims=True)) / np.ptp(x, axis=1, keepdims=True) - 1


def _terms(x: FloatArray) -> list[FloatArray]:
    """Return (terms, n) for each kind: the columns of x (p, n), their curves, and interactions."""
    (p, n), pairs = x.shape, math.comb(len(x), 2)
    powers = legvander(x, _DEGREE).transpose(0, 2, 1)[:, 1:].astype(np.float64)
    curves = powers[:, 1:].reshape(-1, n)
    kinds = [x, curves] if len(curves) <= _MOST_TERMS_OF_A_KIND else [x]
    for degree in (1, 3):
        if 0 < pairs * degree**2 <= _MOST_TERMS_OF_A_KIND:
            first, second = np.triu_indices(p, 1)
            products = powers[first, :degree, None] * powers[second, None, :degree]
            kinds.append(products.reshape(-1, n))
    return kinds


def _forward_selection(y: FloatArray, kinds: list[FloatArray]) -> Dependence:
    """Add the most helpful term in turn, and keep the fit that chance is least likely to give.

    That chance is the F test's p-value, times the number of ways to choose such terms (Bonferroni).
    Each further term, and each further kind, is allowed half of the chance that is left.
    """
    n, x = len(y), np.vstack(kinds)
    choices = np.concatenate(
        [np.full(len(kind), len(kind) * 2.0**i) for i, kind in enumerate(kinds)]
    )
    commonest = np.unique(y, return_counts=True)[1].max() / n
    x, residual = x - x.mean(axis=1, keepdims=True), y - y.mean()
    total, lengths, basis = residual @ residual, np.sum(x**2, axis=1), np.empty((0, n))
    best, ways, unexplained = Dependence(), 1.0, 1.0
    for k in range(1, min(_MOST_STEPS, n - 3) + 1):
        gains = np.where(lengths > 1e-9, (x @ residual) ** 2 / np.maximum(lengths, 1e-9), 0)
        left = np.maximum(unexplained - gains / total, 1e-12)
        scores = (n - k - 1) / 2 * np.log(left) + np.log(choices)
        chosen = np.argmin(np.where(gains > 0, scores, np.inf))
        if gains[chosen] <= 1e-12 * total:
            break
        direction = x[chosen] - basis.T @ (basis @ x[chosen])
        direction /= np.linalg.norm(direction)
        basis, lengths = np.vstack([basis, direction]), lengths - (x @ direction) ** 2
        residual = residual - (residual @ direction) * direction
        unexplained, spare, ways = left[chosen], n - k - 1, 2 * ways * choices[chosen] / k
        # A column with few levels can be matched exactly by luck.
        p_value = max(
            betainc(spare / 2, k / 2, unexplained), commonest**spare * (commonest > 1 / n)
        )
        chance = max(p_value * max(ways, 1), 1e-12)  # Among the certain, the closest fit wins.
        if chance <= best.chance:
            best = Dependence(1 - unexplained * (n - 1) / spare, chance)
        elif chance > 1e4 * max(best.chance, 1e-2):
            break
    return best
