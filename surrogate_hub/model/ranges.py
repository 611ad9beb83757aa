"""Where the training runs lie, and which new rows fall outside."""

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.model.encoding import Encoding

# How far beyond the runs, as a share of their range, is "well outside". A few random runs
# leave wide gaps at the ends of the range that they were drawn from, so it grows for those.
_MARGIN, _GAPS = 0.1, 3


class TrainingRange:
    def __init__(self, encoding: Encoding, x: FloatArray, succeeded: BoolArray) -> None:
        """Take the checked rows, and which succeeded for each output (n, outputs)."""
        self._encoding, x = encoding, encoding.expand(x)
        self._firsts = np.unique(encoding.inputs, return_index=True)[1]
        # An output whose runs failed in some region knows nothing there.
        low = np.array([x[rows].min(axis=0) for rows in succeeded.T])
        high = np.array([x[rows].max(axis=0) for rows in succeeded.T])
        share = np.clip(_GAPS / succeeded.sum(axis=0), _MARGIN, 0.25)[:, None]
        rounding = 1e-7 * np.maximum(np.abs(low), np.abs(high)) * (high == low)
        margin = share * (high - low) + rounding
        self._far = (low - margin).max(axis=0), (high + margin).min(axis=0)
        self._near = (
            np.maximum((low - rounding).min(axis=0), self._far[0]),
            np.minimum((high + rounding).max(axis=0), self._far[1]),
        )

    def outside(self, x: FloatArray, *, well: bool = False) -> BoolArray:
        """Return (m, inputs): which values of checked rows lie outside, or `well` outside."""
        (low, high), x = self._far if well else self._near, self._encoding.expand(x)
        marks = (x < low) | (x > high)
        if x.shape[1] == len(self._firsts):
            return marks
        return np.logical_or.reduceat(marks, self._firsts, axis=-1)
