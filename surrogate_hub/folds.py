"""Splitting runs so that some can be held out."""

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, nearly_distinct_rows

FOLDS = 5
LEAST_SETTINGS = 3


def split_into_folds(x: FloatArray, rng: np.random.Generator) -> IntArray:
    """Return each row's fold. Repeats of a setting, even to within rounding, share one."""
    first, setting = nearly_distinct_rows(x)
    return rng.permutation(len(first))[setting] % FOLDS
