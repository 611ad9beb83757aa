"""Correlated inputs: a Gaussian copula that gives the stated Pearson correlations (Nataf)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import eval_hermitenorm, factorial

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.marginals import Distribution, Marginal
from surrogate_hub.tables import InputSchema, as_table, find_column
from surrogate_hub.text import listing, quote

_TERMS, _SINGULAR = 60, 1e-10
Pairs = dict[tuple[int, int], float]


@dataclass(frozen=True, eq=False)
class Copula:
    """The dependence of some inputs.

    Attributes:
        stated: The inputs' own correlations, by their positions.
        matrix: The (inputs, inputs) correlations of their normal scores.
    """

    stated: Pairs
    matrix: FloatArray

    @cached_property
    def inputs(self) -> list[int]:
        return sorted({i for pair in self.stated for i in pair})

    @cached_property
    def factor(self) -> FloatArray:
        return np.linalg.cholesky(self.matrix[np.ix_(self.inputs, self.inputs)]).astype(float)

    def correlated(self, independent: FloatArray) -> FloatArray:
        scores = independent.copy()
        scores[:, self.inputs] = independent[:, self.inputs] @ self.factor.T
        return scores

    def independent(self, scores: FloatArray) -> FloatArray:
        found = scores.copy()
        found[:, self.inputs] = np.linalg.solve(self.factor, scores[:, self.inputs].T).T
        return found


def read_copula(stated: Any, schema: InputSchema, marginals: Sequence[Marginal]) -> Copula | None:
    """Take a dict by pairs of inputs, or a matrix: of every input, or a frame of some."""
    if stated is None:
        return None
    read = _from_dict if isinstance(stated, Mapping) else _from_matrix
    if not (pairs := {pair: r for pair, r in read(stated, schema.names).items() if r != 0}):
        return None
    given, matrix, names = np.eye(len(marginals)), np.eye(len(marginals)), schema.names
    expansions = {i: _expansion(i, schema, marginals[i]) for i in sorted({*np.ravel([*pairs])})}
    for (i, j), r in pairs.items():
        what = f"The correlation of {quote(names[i])} and {quote(names[j])}"
        if not -1 < r < 1:
            raise SurrogateError(
                f"{what} must lie strictly between -1 and 1, but is {r:g}."
                + " State an exact relation as a constraint." * (abs(r) == 1)
            )
        given[i, j] = given[j, i] = r
        matrix[i, j] = matrix[j, i] = _of_scores(r, expansions[i] * expansions[j], what)
    _require_possible(given, [*expansions], names, "")
    _require_possible(matrix, [*expansions], names, " for inputs with these distributions")
    return Copula(pairs, matrix)


def _from_dict(stated: Mapping[Any, Any], names: Sequence[str]) -> Pairs:
    pairs: Pairs = {}
    for key, r in stated.items():
        if not (isinstance(key, tuple) and len(key) == 2 and isinstance(r, Real)):
            raise SurrogateError(
                f"correlation is stated as in {{('load', 'span'): 0.6}}, not {key!r}: {r!r}."
            )
        i, j = sorted(find_column(name, names, "For the correlation, x") for name in key)
        if i == j and r != 1:
            raise SurrogateError(f"The correlation of {quote(names[i])} with itself is 1, not {r}.")
        if i != j and abs(pairs.setdefault((i, j), float(r)) - float(r)) > 0:
            both = f"{quote(names[i])} and {quote(names[j])}"
            raise SurrogateError(f"The correlation of {both} is stated as {pairs[i, j]} and {r}.")
    return pairs


def _from_matrix(stated: Any, names: Sequence[str]) -> Pairs:
    table = as_table(stated, "correlation")
    is_labelled = table.is_named and not all(name.isdigit() for name in table.names)
    own = table.names if is_labelled else names
    if (len(table), len(table.names)) != (len(own), len(own)):
        raise SurrogateError(
            f"correlation must be a dict such as {{('load', 'span'): 0.6}}, or a {len(own)} by "
            f"{len(own)} matrix, but is {len(table)} by {len(table.names)}."
        )
    matrix = np.column_stack([table.numbers(j) for j in range(len(own))])
    if not (np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
        raise SurrogateError("A correlation matrix must be symmetric, with ones on its diagonal.")
    cells = combinations(range(len(own)), 2)
    return _from_dict({(own[i], own[j]): matrix[i, j] for i, j in cells}, names)


def _expansion(i: int, schema: InputSchema, marginal: Marginal) -> FloatArray:
    """Return the standardised input's coefficients in Hermite polynomials of its normal score."""
    z, orders = np.linspace(-8, 8, 4000), np.arange(_TERMS)[:, None]
    weights, values = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum(), marginal.from_normal(z)
    source = marginal.source if isinstance(marginal, Distribution) else None
    problem = "is a category" if schema.levels[i] else "does not vary" * (not np.ptp(values))
    if source is not None and not np.isfinite((getattr(source, "var", None) or source.variance)()):
        problem = "has no finite variance"
    if problem:
        raise SurrogateError(f"{quote(schema.names[i])} {problem}, so it has no correlation.")
    values = (values - weights @ values) / np.ptp(values)
    polynomials = eval_hermitenorm(orders, z) / np.sqrt(factorial(orders))
    return polynomials @ (weights * values) / np.sqrt(weights @ values**2)


def _of_scores(correlation: float, products: FloatArray, what: str) -> float:
    """Solve correlation = sum of products[k] r^k for the scores' r (Mehler's formula)."""
    from scipy.optimize import brentq

    reached = np.polynomial.Polynomial(products)
    if not reached(-1) < correlation < reached(1):
        raise SurrogateError(
            f"{what} cannot be {correlation:g}: with their distributions it lies between "
            f"{reached(-1):.3g} and {reached(1):.3g}."
        )
    return brentq(reached - correlation, -1, 1)


def _require_possible(
    matrix: FloatArray, inputs: list[int], names: Sequence[str], proviso: str
) -> None:
    def least(some: list[int]) -> float:
        return np.linalg.eigvalsh(matrix[np.ix_(some, some)])[0]

    if least(inputs) > _SINGULAR:
        return
    for i in [*inputs]:  # Leave out those that are not to blame.
        if least(rest := [j for j in inputs if j != i]) <= _SINGULAR:
            inputs = rest
    raise SurrogateError(
        f"The correlations among {listing([names[i] for i in inputs])} are impossible together"
        f"{proviso}: their matrix is not positive definite (it has the eigenvalue "
        f"{least(inputs):.2g})."
    )
