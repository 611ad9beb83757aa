"""How well one column follows from others, by a quick regression that allows for chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import betainc

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows

_SAMPLE_ROWS = 600
_DEGREE = 6
_MOST_TERMS = 30
_MOST_PRODUCTS = 500
_MOST_COLUMNS_TO_CURVE = 100
_ROUNDING = 1e-12  # A share of the variance this small counts as none.


@dataclass(frozen=True, eq=False)
class Variable:
    """A column that varies: its numbers, or a category's codes."""

    name: str
    values: FloatArray
    is_category: bool = False

    @cached_property
    def level_count(self) -> int:
        return len(np.unique(self.values))

    @cached_property
    def commonest_share(self) -> float:
        return np.unique(self.values, return_counts=True)[1].max() / len(self.values)

    @property
    def has_fine_values(self) -> bool:
        """Whether most rows have a value of their own, as a computed result would."""
        return self.level_count > 0.75 * len(self.values)

    @cached_property
    def is_evenly_spaced(self) -> bool:
        steps = [np.diff(levels) for levels in self._levels_and_logs()]
        return any(np.ptp(step) < 0.05 * step.mean() for step in steps)

    @cached_property
    def unevenness(self) -> float:
        """Kolmogorov's statistic against a uniform or log-uniform design: mostly below 1.5."""
        even = np.linspace(0, 1, self.level_count)
        spreads = [(levels - levels[0]) / np.ptp(levels) for levels in self._levels_and_logs()]
        return min(np.abs(spread - even).max() for spread in spreads) * math.sqrt(len(even))

    def _levels_and_logs(self) -> list[FloatArray]:
        levels = np.unique(self.values)
        return [levels, np.log(levels / levels[0])] if levels[0] > 0 else [levels]

    @cached_property
    def scaled(self) -> FloatArray:
        """The values in [-1, 1], as logs or ranks where a long tail would let a few rows decide."""
        values = self.values / np.abs(self.values).max()
        if _has_long_tail(values) and values.min() > 0:
            values = np.log(values)
        if _has_long_tail(values):
            values = np.searchsorted(np.sort(values), values).astype(np.float64)
        return 2 * (values - values.min()) / np.ptp(values) - 1

    @cached_property
    def terms(self) -> FloatArray:
        """(n, p) functions of this column alone, the simplest first."""
        if self.is_category:
            return (self.values[:, None] == np.unique(self.values)[1:]).astype(np.float64)
        polynomials = legvander(self.scaled, min(_DEGREE, self.level_count - 1))
        return polynomials[:, 1:].astype(np.float64)


_Term = tuple[Variable, FloatArray]


@dataclass(frozen=True)
class Dependence:
    """What a regression found.

    Attributes:
        explained: The adjusted R².
        chance: A bound on the probability of so good a fit to an unrelated column.
        main: The column that explains most.
    """

    explained: float = 0.0
    chance: float = 1.0
    main: Variable | None = None


def sample(variables: Sequence[Variable]) -> list[Variable]:
    """Return the variables on some of their distinct rows, but for any that is then constant."""
    rows = np.random.default_rng(0).permutation(len(variables[0].values))[: 20 * _SAMPLE_ROWS]
    values = np.column_stack([variable.values[rows] for variable in variables])
    values = values[distinct_rows(values)[0][:_SAMPLE_ROWS]]
    return [
        Variable(variable.name, column, variable.is_category)
        for variable, column in zip(variables, values.T, strict=True)
        if np.ptp(column) > 0
    ]


def dependence(target: Variable, others: Sequence[Variable]) -> Dependence:
    """Regress `target` on polynomials of the others and on their products in pairs."""
    if not others:
        return Dependence()
    # Repeated rows are no further evidence.
    rows = _distinct_rows([target, *others])
    straight = [(other, other.terms[:, 0]) for other in others]
    if len(others) > _MOST_COLUMNS_TO_CURVE:
        return _stepwise(target, straight, rows)
    curved = [(other, term) for other in others for term in other.terms.T[1:]]
    # With few rows only a simple fit can convince; with many, a richer one explains more.
    choices = [straight, straight + curved + _products(others, 1)]
    if len(rows) >= 30 and (products := _products(others, 4)):
        choices.append(straight + curved + products)
    fits = [_stepwise(target, terms, rows) for terms in choices]
    return min(fits, key=lambda fit: (max(fit.chance, 1e-9), -fit.explained))


def _products(variables: Sequence[Variable], degree: int) -> list[_Term]:
    if math.comb(len(variables), 2) * degree**2 > _MOST_PRODUCTS:
        return []
    return [
        (first, a * b)
        for first, second in combinations(variables, 2)
        for a, b in product(first.terms.T[:degree], second.terms.T[:degree])
    ]


def _distinct_rows(variables: Sequence[Variable]) -> IntArray:
    if any(variable.level_count == len(variable.values) for variable in variables):
        return np.arange(len(variables[0].values))
    return distinct_rows(np.column_stack([variable.values for variable in variables]))[0]


def _stepwise(target: Variable, terms: Sequence[_Term], rows: IntArray) -> Dependence:
    """Add the most helpful term in turn, and stop where chance is the least likely reason."""
    x = np.array([term for _, term in terms])[:, rows]
    x -= x.mean(axis=1, keepdims=True)
    residual = target.scaled[rows] - target.scaled[rows].mean()
    total, n = residual @ residual, len(rows)
    lengths = np.einsum("ij,ij->i", x, x)
    smallest = 1e-9 * lengths + _ROUNDING
    basis = np.empty((0, n))
    best, least, main = Dependence(), math.inf, None
    for k in range(1, min(len(terms), _MOST_TERMS, n - 3) + 1):
        gains = np.where(lengths > smallest, (x @ residual) ** 2 / np.maximum(lengths, smallest), 0)
        chosen = int(np.argmax(gains))
        if gains[chosen] <= _ROUNDING * total:
            break
        main = main or terms[chosen][0]
        direction = x[chosen] - basis.T @ (basis @ x[chosen])
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        lengths = lengths - (x @ direction) ** 2
        residual = residual - (residual @ direction) * direction
        left = max(residual @ residual / total, _ROUNDING)
        chance = _chance(target, n, k, left) * math.comb(len(terms), k)
        if chance <= least:
            least = chance
            best = Dependence(1 - left * (n - 1) / (n - k - 1), min(chance, 1), main)
    return best


def _chance(target: Variable, n: int, k: int, unexplained: float) -> float:
    """Return the F test's p-value for k terms that were chosen beforehand."""
    p_value = betainc((n - k - 1) / 2, k / 2, min(unexplained, 1))
    if target.has_fine_values:
        return p_value
    return max(p_value, target.commonest_share ** (n - k - 1))  # Few levels can match by luck.


def _has_long_tail(values: FloatArray) -> bool:
    centred = values - values.mean()
    z = centred / centred.std()
    return bool(abs(np.mean(z**3)) > 1 or np.mean(z**4) > 5)
