"""Distances between points of the unit cube."""

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray


def nearest(known: FloatArray, points: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
    """Return the (m, count) distances from each point to its nearest known ones, and which."""
    from scipy.spatial import KDTree

    return KDTree(known).query(points, range(1, count + 1))


def distance_to(known: FloatArray, points: FloatArray, neighbour: int = 1) -> FloatArray:
    """Return each point's distance to the nearest known one, or the second nearest, and so on."""
    if len(known) < neighbour:
        return np.full(len(points), np.inf)
    return nearest(known, points, neighbour)[0][:, -1]
