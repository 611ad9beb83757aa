"""Vecchia's (1988) factorisation: p(y) as a product over blocks, each given some earlier rows.

Rows come in random order, so each stage that doubles their number covers the whole table more
finely than the last. A stage is cut into blocks of nearby rows, which share their neighbours and
so one Cholesky factor (Guinness, 2018).
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.vecchia.nearness import Finder

_LARGEST_BLOCK = 64
# A block's rows share this many times the neighbours that one row would have alone.
_SHARING = 3


class Block(NamedTuple):
    """The first `given` of `rows` are the earlier rows on which the rest are conditioned."""

    rows: IntArray
    given: int

    @property
    def own(self) -> IntArray:
        return self.rows[self.given :]


def plan_blocks(places: FloatArray, neighbours: int, share: float = 1.0) -> list[Block]:
    """Return the blocks of rows in random order, or an evenly spread `share` of each stage's."""
    n, size = len(places), min(_LARGEST_BLOCK, neighbours + 4)
    start = min(n, _SHARING * neighbours + size)
    blocks, turn = [Block(np.arange(start), 0)], np.arange(n)
    while start < n:
        stop = min(2 * start, n)
        order = start + KDTree(places[start:stop], leafsize=size // 2, compact_nodes=False).indices
        turn[order] = np.arange(start, stop)
        groups = list(_halved(order, size))
        count = int(np.ceil(share * len(groups)))
        chosen = [groups[i * len(groups) // count] for i in range(count)]
        work = partial(_with_neighbours, Finder(places[:stop]), places, turn, neighbours)
        blocks += parallel_map(work, chosen, worthwhile=count > 8)
        start = stop
    return blocks


def _halved(rows: IntArray, size: int) -> Iterator[IntArray]:
    """Cut rows in a balanced tree's order along that tree's own branches."""
    if len(rows) <= size:
        yield rows
    else:
        for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            yield from _halved(half, size)


def _with_neighbours(
    finder: Finder, places: FloatArray, turn: IntArray, neighbours: int, own: IntArray
) -> Block:
    """Condition on each row's nearest earlier row, then on each one's second nearest, and so on."""
    nearest = finder.nearest(places[own], 12 + neighbours // 5).T.ravel()
    given = by_rank(nearest[turn[nearest] < turn[own[0]]])[: _SHARING * neighbours]
    if len(given) < neighbours:  # With few inputs, a block's rows are mostly each other's nearest.
        around = finder.nearest(places[own].mean(axis=0)[None], _SHARING * neighbours)[0]
        given = np.union1d(given, around[turn[around] < turn[own[0]]])
    return Block(np.concatenate([given, own]), len(given))


def by_rank(mentions: IntArray) -> IntArray:
    """Return the distinct rows in the order of their first mention."""
    return mentions[np.sort(np.unique(mentions, return_index=True)[1])]


def shuffled(n: int) -> IntArray:
    """Return a fixed random order. Appending rows leaves the earlier ones in the same order."""
    return np.argsort(np.random.PCG64(0).random_raw(n))
