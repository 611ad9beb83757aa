"""Splitting runs so that some can be held out.

A run whose near twin stays behind is not held out at all: it would be predicted almost exactly.
"""

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, nearly_distinct_rows

FOLDS = 5
LEAST_SETTINGS = 3
LEAST_GROUPS = 4
# Twins lie within this share of the usual spacing between settings, and of the outputs' range.
_TWIN_SPACING, _TWIN_OUTPUT = 0.03, 0.02
_NEGLIGIBLE_TWINS = 0.1


def _twins(x: FloatArray, y: FloatArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return each row's setting, each group's first setting, and each setting's group."""
    first, setting = nearly_distinct_rows(x)
    outputs = np.nan_to_num(y).reshape(len(y), -1).T
    averages = [np.bincount(setting, each) / np.bincount(setting) for each in outputs]
    spacing = len(first) ** (-1 / x.shape[1])
    resolution = np.repeat([_TWIN_SPACING * spacing, _TWIN_OUTPUT], [x.shape[1], len(outputs)])
    leaders, group = nearly_distinct_rows(np.column_stack([x[first], *averages]), resolution)
    if len(leaders) > (1 - _NEGLIGIBLE_TWINS) * len(first):
        leaders = group = np.arange(len(first))
    return setting, leaders, group


def split_into_folds(
    x: FloatArray, y: FloatArray, rng: np.random.Generator, groups: IntArray | None = None
) -> IntArray:
    """Return each row's fold. A group shares one; without groups, repeats and near twins do."""
    if groups is not None:
        labels, group = np.unique(groups, return_inverse=True)
        return rng.permutation(len(labels))[group] % FOLDS
    setting, leaders, group = _twins(x, y)
    return rng.permutation(len(leaders))[group[setting]] % FOLDS


def without_twins(x: FloatArray, y: FloatArray) -> BoolArray:
    """Mark the runs at one setting of each group of near twins, for an honest leave-one-out."""
    setting, leaders, group = _twins(x, y)
    # Settings that differ only by rounding are twins as well, since leave-one-out tells them apart.
    leading_row = np.unique(setting, return_index=True)[1][leaders]
    kept = (x == x[leading_row[group[setting]]]).all(axis=1)
    return kept if kept.mean() < 1 - _NEGLIGIBLE_TWINS else np.ones(len(x), dtype=bool)
