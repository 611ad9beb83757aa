"""Vecchia's (1988) factorisation: p(y) as a product over blocks, each given some earlier rows.

Rows come in random order, so each stage that doubles their number covers the whole table more
finely than the last. A stage is cut into blocks of nearby rows, which share their neighbours and
so one Cholesky factor (Guinness, 2018).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.threads import parallel_map
from surrogate_hub_backends.vecchia.nearness import Finder, compact_groups

_LARGEST_BLOCK = 64


class Block(NamedTuple):
    """The first `given` of `rows` are the earlier rows on which the rest are conditioned."""

    rows: IntArray
    given: int

    @property
    def own(self) -> IntArray:
        return self.rows[self.given :]


def plan_blocks(places: FloatArray, neighbours: int, share: float = 1.0) -> list[Block]:
    """Return the blocks of rows in random order, or an evenly spread `share` of each stage's."""
    n, size = len(places), min(_LARGEST_BLOCK, 8 + neighbours // 3)
    start = min(n, neighbours + size)
    blocks, turn = [Block(np.arange(start), 0)], np.arange(n)
    while start < n:
        stop = min(2 * start, n)
        order, starts = compact_groups(places[start:stop], -((start - stop) // size))
        turn[start + order] = np.arange(start, stop)
        groups, count = np.split(start + order, starts[1:]), int(np.ceil(share * len(starts)))
        chosen = [groups[i * len(groups) // count] for i in range(count)]
        work = partial(_with_neighbours, Finder(places[:stop]), places, turn, neighbours)
        blocks += parallel_map(work, chosen, worthwhile=count > 8)
        start = stop
    return blocks


def _with_neighbours(
    finder: Finder, places: FloatArray, turn: IntArray, neighbours: int, own: IntArray
) -> Block:
    """Condition on each row's nearest earlier row, then on each one's second nearest, and so on."""
    nearest = finder.nearest(places[own], 10 + neighbours // 14).T.ravel()
    given = by_rank(nearest[turn[nearest] < turn[own[0]]])[:neighbours]
    if len(given) < neighbours // 3:  # With few inputs, the rows are mostly each other's nearest.
        around = finder.nearest(places[own].mean(axis=0)[None], neighbours + len(own))[0]
        given = np.union1d(given, around[turn[around] < turn[own[0]]])
    return Block(np.concatenate([given, own]), len(given))


def by_rank(mentions: IntArray) -> IntArray:
    """Return the distinct rows in the order of their first mention."""
    return mentions[np.sort(np.unique(mentions, return_index=True)[1])]


def shuffled(n: int) -> IntArray:
    """Return a fixed random order. Appending rows leaves the earlier ones in the same order."""
    return np.argsort(np.random.PCG64(0).random_raw(n))
