"""Whether the training inputs were varied independently, as Sobol indices assume."""

import numpy as np
from scipy.special import fdtrc

from surrogate_hub.arrays import FloatArray, distinct_rows
from surrogate_hub.model.model import Model

_MOST_ROWS = 600
_STRONG = 0.5  # The share of an input's variance that the others explain; a correlation of 0.7.
_CHANCE = 1e-3


def dependent_inputs(model: Model) -> list[str]:
    """Name the inputs that the others largely explain, beyond chance."""
    x = model.recipe.encoding.expand(model.runs.x[distinct_rows(model.runs.x)[0]])
    x = x[:: -(-len(x) // _MOST_ROWS)]
    varies = np.ptp(x, axis=0) > 0
    x, owners = x[:, varies], model.recipe.encoding.inputs[varies]
    x = 2 * (x - x.min(axis=0)) / np.ptp(x, axis=0) - 1
    found = set()
    for column, owner in zip(x.T, owners, strict=True):
        others = x[:, owners != owner]
        # Curves too, and then each input alone, since a short table cannot afford them all.
        bases = [others, np.hstack([others, others**2, others**3])]
        if any(_explains(basis, column) for basis in bases) or _correlates(others, column):
            found.add(int(owner))
    return [model.inputs[i] for i in sorted(found)]


def _explains(basis: FloatArray, column: FloatArray) -> bool:
    rows, terms = basis.shape
    if not 0 < terms < rows - 2:
        return False
    basis, column = basis - basis.mean(axis=0), column - column.mean()
    weights = np.linalg.solve(basis.T @ basis + 1e-9 * np.eye(terms), column @ basis)
    left = np.sum((column - basis @ weights) ** 2) / np.sum(column**2)
    return _is_strong(left, rows, terms, _CHANCE)


def _correlates(others: FloatArray, column: FloatArray) -> bool:
    if not others.size or len(column) < 4:
        return False
    others, column = others - others.mean(axis=0), column - column.mean()
    shares = (column @ others) ** 2 / np.sum(others**2, axis=0) / np.sum(column**2)
    return _is_strong(1 - shares.max(), len(column), 1, _CHANCE / others.shape[1])


def _is_strong(unexplained: float, rows: int, terms: int, chance: float) -> bool:
    """Apply the adjusted R², and the F test."""
    spare, unexplained = rows - terms - 1, max(unexplained, 1e-15)
    ratio = (1 - unexplained) / terms / (unexplained / spare)
    return bool(
        1 - unexplained * (rows - 1) / spare > _STRONG and fdtrc(terms, spare, ratio) < chance
    )
