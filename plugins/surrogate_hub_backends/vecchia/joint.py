"""The joint distribution of the remainder's errors at many points.

The points join Vecchia's factorisation after the training rows, in blocks, each conditioned on
nearby rows and on nearby points that came before it (Katzfuss et al., 2020).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.vecchia.blocks import Block, by_rank, plan_blocks
from surrogate_hub_backends.vecchia.cells import Cells
from surrogate_hub_backends.vecchia.split import Rows, Split

# Earlier points come from other neighbourhoods, so they are not quite as smooth as a block
# expects. This much noise, over their variance, keeps it from amplifying the difference.
_MISMATCH = 1e-4
_FEWEST_EARLIER_POINTS = 200
_TRIALS, _TRIALS_AT_ONCE = 2048, 128


class _Link(NamedTuple):
    """own errors = carry @ given errors + fresh @ independent normals."""

    block: Block
    carry: FloatArray
    fresh: FloatArray


class Chain:
    """Turns independent normals into correlated errors, in a time linear in the points."""

    def __init__(
        self, split: Split, cells: Cells, x: FloatArray, places: FloatArray, variance: FloatArray
    ) -> None:
        """Take distinct points in random order, with their errors' variances."""
        self._split, self._cells, self._x, self._places = split, cells, x, places
        blocks = plan_blocks(places, max(cells.neighbours, _FEWEST_EARLIER_POINTS))
        self._links = parallel_map(partial(self._link, variance), blocks)

    def _link(self, variance: FloatArray, block: Block) -> _Link:
        split, x, given = self._split, self._x[block.rows], block.given
        nearest = self._cells.rows.nearest(self._places[block.own], self._cells.neighbours)
        known = split.take(by_rank(nearest.T.ravel())[: self._cells.neighbours + 4 * len(nearest)])
        noise = split.nugget * split.prior(x)
        noise[:given] += _MISMATCH * variance[block.rows[:given]]
        parts = zip(known, (x, split.loadings(x), noise), strict=True)
        factor = split.factorise(Rows(*map(np.concatenate, parts)))
        lower = np.tril(factor.lower[len(known.x) :, len(known.x) :])
        carry = solve_triangular(
            lower[:given, :given], lower[given:, :given].T, lower=True, trans=1
        )
        return _Link(block, carry.T, lower[given:, given:].copy())

    def correlate(self, normals: FloatArray) -> FloatArray:
        """Overwrite the (points, count) normals with errors, and return them."""
        for block, carry, fresh in self._links:
            earlier = normals[block.rows[: block.given]]
            normals[block.own] = carry @ earlier + fresh @ normals[block.own]
        return normals

    def variances(self) -> FloatArray:
        """Return the errors' variances: exactly, or for many points to about 3% from trials."""
        m, rng = len(self._x), np.random.default_rng(0)
        total = np.zeros(m)
        for some in spans(0, min(m, _TRIALS), _TRIALS_AT_ONCE):
            shape = m, some.stop - some.start
            if m <= _TRIALS:
                errors = self.correlate(np.eye(*shape, -some.start))
            else:
                errors = self.correlate(rng.standard_normal(shape) / np.sqrt(_TRIALS))
            total += np.vecdot(errors, errors)
        return total
