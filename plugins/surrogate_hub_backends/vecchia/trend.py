"""What all the rows say about the inducing points' coefficients v and the prior mean.

Whitened by Vecchia's factor of the remainder, the rows are a linear regression on their loadings.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import mean_basis
from surrogate_hub.gp import Cholesky
from surrogate_hub.gp.system import least_squares
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.vecchia.blocks import Block
from surrogate_hub_backends.vecchia.split import Split

_BLOCKS_AT_ONCE = 32


class Trend(NamedTuple):
    """The regression of all the rows on their loadings.

    Attributes:
        mean: The prior mean's coefficients.
        coefficients: The posterior mean of v, and `precision` the factor of its precision.
        deviance: Minus twice the rows' log density, less n log 2 pi.
    """

    mean: FloatArray
    coefficients: FloatArray
    precision: Cholesky
    deviance: float


def fit_trend(split: Split, y: FloatArray, blocks: list[Block], mean: FloatArray | int) -> Trend:
    """Take the prior mean's coefficients, or how many to estimate."""
    rank, terms = len(split.inducing_points), mean if isinstance(mean, int) else len(mean)
    triangle, log_determinant = _regress(split, y, blocks, terms)
    of_v, of_mean = triangle[:rank, rank:], triangle[rank:, rank:]
    likeliest = least_squares(of_mean[:, :-1], of_mean[:, -1])[0]
    chosen = np.asarray(likeliest if isinstance(mean, int) else mean, dtype=np.float64)
    less_mean = np.append(-chosen, 1.0)
    precision = Cholesky(triangle[:rank, :rank].T.copy(), rank)
    coefficients = precision.backward((of_v @ less_mean)[:, None])[:, 0]
    quadratic_form = float(np.sum((of_mean @ less_mean) ** 2))
    deviance = log_determinant + precision.log_determinant() + quadratic_form
    return Trend(chosen, coefficients, precision, deviance)


def _regress(
    split: Split, y: FloatArray, blocks: list[Block], terms: int
) -> tuple[FloatArray, float]:
    """Return R, from the QR of [loadings, mean's basis, y] whitened, and the log determinant.

    Normal equations would square a condition number that reaches 1e8 where there is no noise.
    """
    prior = np.r_[np.ones(len(split.inducing_points)), np.zeros(terms + 1)]
    triangle, log_determinant = np.asfortranarray(np.diag(prior)), 0.0
    for some in spans(0, len(blocks), _BLOCKS_AT_ONCE):
        whites, logs = zip(
            *parallel_map(partial(_whiten, split, y, terms), blocks[some]), strict=True
        )
        below, width = np.concatenate(whites), min(32, len(prior))
        triangle = lapack.dtpqrt(0, width, triangle, below, overwrite_a=True, overwrite_b=True)[0]
        log_determinant += sum(logs)
    return triangle * np.where(triangle.diagonal() < 0, -1, 1)[:, None], log_determinant


def _whiten(split: Split, y: FloatArray, terms: int, block: Block) -> tuple[FloatArray, float]:
    rows, given = split.take(block.rows), block.given
    factor = split.factorise(rows)
    whitening = factor.backward(np.eye(len(rows.x), len(rows.x) - given, -given)).T
    rest = np.column_stack([mean_basis(rows.x, terms), y[block.rows]])
    white = np.concatenate([whitening @ rows.loadings, whitening @ rest], axis=1)
    return white, 2 * float(np.log(factor.lower.diagonal()[given:]).sum())
