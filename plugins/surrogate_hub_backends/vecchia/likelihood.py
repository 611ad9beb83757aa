"""Vecchia's likelihood as something to minimise, on a bounded sample of its blocks.

With L the factor of a block's covariance, the columns of L'^-1 that belong to the block's own rows
turn y into their independent errors given the earlier rows. Those columns are `whitening` here.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.gp import Cholesky, Likelihood, Trial
from surrogate_hub.gp.likelihood import Space
from surrogate_hub.gp.system import least_squares
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.vecchia.blocks import Block
from surrogate_hub_backends.vecchia.split import local_nugget


class _Solved(NamedTuple):
    """One block's system, solved for the columns of the mean's basis and then y.

    Attributes:
        whitening: (rows, own).
        white: (own, columns) whitened.
        earlier: (rows, columns) solved by the covariance of the given rows alone, then zeros.
    """

    whitening: FloatArray
    white: FloatArray
    earlier: FloatArray
    log_determinant: float


class BlockLikelihood(Likelihood):
    """Its `settings` are only the blocks' own rows; `table` holds their neighbours too."""

    def __init__(self, space: Space, table: Settings, mean_terms: int, blocks: list[Block]) -> None:
        super().__init__(space, table.take(np.concatenate([b.own for b in blocks])), mean_terms)
        self._table, self._blocks, self._terms = table, blocks, mean_terms
        self._relative_nugget = local_nugget(len(table))

    def __call__(self, point: FloatArray) -> Trial:
        values = self.space.values(point)
        try:
            solved = parallel_map(partial(self._solve, values), self._blocks)
        except LinAlgError:
            return Trial(point, np.inf, None)
        white = np.concatenate([each.white for each in solved])
        mean = least_squares(white[:, :-1], white[:, -1])[0]
        residuals = white @ (less_mean := np.append(-mean, 1.0))
        log_determinant = sum(each.log_determinant for each in solved)
        trial, scale = self._profiled(point, log_determinant, residuals @ residuals, residuals)
        expand = partial(self._expand_blocks, solved, less_mean, values, scale)
        # A sample of the rows has only its share of their say against a prior.
        share = len(self.settings) / len(self._table)
        return self._priors.added_to(trial._replace(expand=expand), share)

    def _noise_share(self, point: FloatArray) -> float:
        values, block = self.space.values(point), self._blocks[-1]  # The finest block.
        try:
            precisions = self._solve(values, block).whitening[block.given :].diagonal() ** 2
        except LinAlgError:
            return 1.0
        return float(values[-1] * np.median(precisions * self._table.relative_noise[block.own]))

    def _solve(self, values: FloatArray, block: Block) -> _Solved:
        (rows, given), table = block, self._table
        x = table.x[rows]
        matrix = self.space.kernel.pairs(values[:-1], x, x).matrix.copy()
        noise = values[-1] * table.relative_noise[rows]
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + self._relative_nugget) + noise)
        factor = Cholesky(matrix)
        white = factor.forward(np.column_stack([mean_basis(x, self._terms), table.y[rows]]))
        own = len(rows) - given
        both = np.eye(len(rows), own + white.shape[1], -given)
        both[:given, own:] = white[:given]
        factor.backward(both)
        log_determinant = 2 * float(np.log(factor.lower.diagonal()[given:]).sum())
        return _Solved(both[:, :own], white[given:], both[:, own:], log_determinant)

    def _expand_blocks(
        self, solved: list[_Solved], less_mean: FloatArray, values: FloatArray, scale: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the average information, as the exact likelihood does."""
        parts = parallel_map(
            lambda i: self._slopes(self._blocks[i], solved[i], less_mean, values),
            range(len(solved)),
        )
        traces, shifts, stretches = zip(*parts, strict=True)
        free, white = self.space.free, np.concatenate([each.white for each in solved])
        shift, stretch = (np.concatenate(each)[:, free] for each in (shifts, stretches))
        gradient = (
            np.sum(traces, axis=0)[free] - (white @ less_mean) @ (2 * shift + stretch) / scale
        )
        information = (2 * shift.T @ shift + stretch.T @ stretch) / scale
        return self._with_repeats(gradient, information, values[-1] * scale)

    def _slopes(
        self, block: Block, solved: _Solved, less_mean: FloatArray, values: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Say how each parameter moves a block's conditional distribution.

        Returns:
            The slopes of its log determinant (p,); and, whitened and each (own, p), those of its
            mean and of its covariance applied to the errors.
        """
        x, whitening = self._table.x[block.rows], solved.whitening
        noise = values[-1] * self._table.relative_noise[block.rows]
        precision = whitening @ whitening.T
        noise_trace = precision.diagonal() @ noise
        precision.flat[:: len(x) + 1] *= 1 + self._relative_nugget
        vectors = solved.earlier @ less_mean, whitening @ (solved.white @ less_mean)
        pairs = self.space.kernel.pairs(values[:-1], x, x)
        each = [(d.totals(precision), *map(d.apply, vectors)) for d in pairs.derivatives()]
        each.append((np.array([noise_trace]), *((noise * v)[:, None] for v in vectors)))
        traces, *products = (np.concatenate(part, axis=-1) for part in zip(*each, strict=True))
        if amplitudes := self._amplitudes:  # The nugget follows the kernel's diagonal.
            shares = values[amplitudes] / values[amplitudes].sum()
            for product, vector in zip(products, vectors, strict=True):
                nugget = self._relative_nugget * pairs.matrix.diagonal()
                product[:, amplitudes] += np.outer(nugget * vector, shares)
        return traces, whitening.T @ products[0], whitening.T @ products[1]
