"""What the levels of the inputs can resolve.

A held-out run lies on the same levels as the others, so no validation sees what a member does
between them. Each member is kept from varying on a finer scale than their spacing instead.
"""

import numpy as np

from surrogate_hub.arrays import FloatArray, nonzero_ranges, robust_ranges

# Of the spacing. Neighbouring levels then correlate by 0.14, so categories can still be unrelated.
SHORTEST_LENGTHSCALE = 0.5
# As many as a central composite design has.
_FEW_LEVELS = 5


def _gaps(x: FloatArray) -> FloatArray:
    """Return the gaps between each column's sorted values, infinite within a level."""
    gaps = np.diff(np.sort(x, axis=0), axis=0)
    return np.where(gaps > 1e-5 * robust_ranges(x), gaps, np.inf)


def level_spacing(x: FloatArray) -> FloatArray:
    """Return each column's least gap between levels, at most half its range.

    It is next to nothing for a column whose values do not repeat.
    """
    return np.minimum(_gaps(x).min(axis=0, initial=np.inf), nonzero_ranges(x) / 2)


def is_coarse(x: FloatArray, *, grouped: bool) -> bool:
    """Say whether new points will err mainly where validation cannot see, between the levels.

    So it is where every input has few levels, as in a factorial or composite design, and on a grid
    or sweep with an input at three levels. Between two, every member draws much the same line.
    """
    levels = 1 + np.isfinite(_gaps(x)).sum(axis=0)
    return bool(levels.max() <= min(_FEW_LEVELS, len(x) - 1) or (grouped and 3 in levels))
