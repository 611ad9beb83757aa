"""Splitting runs so that some can be held out.

A run whose near-duplicate stays behind is not held out at all: it is predicted almost exactly.
"""

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, nearly_distinct_rows

FOLDS = 5
LEAST_SETTINGS = 3
LEAST_GROUPS = 4
# Near-duplicates lie within these shares of the usual spacing, and of the range of each output.
_NEAR_IN_SPACING, _NEAR_IN_OUTPUT = 0.03, 0.02
# Fewer near-duplicates than this cannot flatter a score.
_NEGLIGIBLE_SHARE = 0.1
# Of a field, evenly spaced columns are compared. Fewer columns only keep more runs together.
_MOST_OUTPUTS = 256


def _near_duplicates(x: FloatArray, y: FloatArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return each row's setting, each cluster's first setting, and each setting's cluster."""
    first, setting = nearly_distinct_rows(x)
    y = y.reshape(len(y), -1)
    outputs = np.nan_to_num(y[:, :: -(-y.shape[1] // _MOST_OUTPUTS)]).T
    averages = [np.bincount(setting, each) / np.bincount(setting) for each in outputs]
    spacing = len(first) ** (-1 / x.shape[1])
    resolution = np.repeat(
        [_NEAR_IN_SPACING * spacing, _NEAR_IN_OUTPUT], [x.shape[1], len(outputs)]
    )
    leaders, cluster = nearly_distinct_rows(np.column_stack([x[first], *averages]), resolution)
    if len(leaders) > (1 - _NEGLIGIBLE_SHARE) * len(first):
        leaders = cluster = np.arange(len(first))
    return setting, leaders, cluster


def split_into_folds(
    x: FloatArray,
    y: FloatArray,
    rng: np.random.Generator,
    groups: IntArray | None = None,
    count: int = FOLDS,
) -> IntArray:
    """Return each row's fold. A group shares one, or else repeats and near-duplicates do."""
    if groups is not None:
        labels, group = np.unique(groups, return_inverse=True)
        return rng.permutation(len(labels))[group] % count
    setting, leaders, cluster = _near_duplicates(x, y)
    return rng.permutation(len(leaders))[cluster[setting]] % count


def clusters_of_near_duplicates(x: FloatArray, y: FloatArray) -> IntArray:
    """Return a label for each row, which repeats and near-duplicates share."""
    setting, _, cluster = _near_duplicates(x, y)
    return cluster[setting]


def without_near_duplicates(x: FloatArray, y: FloatArray) -> BoolArray:
    """Mark the runs at one setting of each cluster of near-duplicates, for leave-one-out."""
    setting, leaders, cluster = _near_duplicates(x, y)
    # Settings that differ only by rounding count as well, since leave-one-out tells them apart.
    leading_row = np.unique(setting, return_index=True)[1][leaders]
    kept = (x == x[leading_row[cluster[setting]]]).all(axis=1)
    return kept if kept.mean() < 1 - _NEGLIGIBLE_SHARE else np.ones(len(x), dtype=bool)
