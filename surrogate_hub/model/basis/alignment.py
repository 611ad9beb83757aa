"""Curve registration: moving each run's feature to one place, where a linear basis can hold it."""

from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray

LANDMARKS = ("level", "slope")
TAPS = 6  # Values are interpolated by Lagrange's polynomial through this many cells.
_POWER = 4
_MOST_CELLS = 40_000


def resampled(values: FloatArray, places: FloatArray, axis: int) -> FloatArray:
    """Interpolate each row of values (m, ...) at its own places (m, k) along an axis.

    Beyond the ends it stays level.
    """
    size = values.shape[axis]
    taps, places = min(TAPS, size), places.clip(0, size - 1)
    first = (places.astype(np.intp) - (taps // 2 - 1)).clip(0, size - taps)
    shape = [len(places)] + [-1 if i == axis else 1 for i in range(1, values.ndim)]
    gaps = places - first - np.arange(taps)[:, None, None]
    total = 0.0
    for tap in range(taps):
        others = np.delete(np.arange(taps), tap)
        weight = gaps[others].prod(axis=0) / (tap - others).prod()
        total += weight.reshape(shape) * np.take_along_axis(
            values, (first + tap).reshape(shape), axis
        )
    return np.asarray(total)


def find_landmarks(values: FloatArray, by: str) -> FloatArray:
    """Return (n, 2, axes): the centre and log width of each run's feature, in cells.

    They are the moments of a power of its slope, or of its height over the run's median.
    """
    axes = tuple(range(1, values.ndim))
    if by == "level":
        sizes = (values - np.median(values, axis=axes, keepdims=True)) ** 2
    else:
        sizes = np.add.reduce([np.gradient(values, axis=axis) ** 2 for axis in axes])
    weights = (sizes / (sizes.max(axis=axes, keepdims=True) + 1e-300)) ** (_POWER // 2) + 1e-30
    found = np.empty((len(values), 2, len(axes)))
    for axis in axes:
        shares = weights.sum(axis=tuple(other for other in axes if other != axis))
        shares, cells = shares / shares.sum(axis=1, keepdims=True), np.arange(values.shape[axis])
        found[:, 0, axis - 1] = centre = shares @ cells
        variance = np.vecdot(shares, (cells - centre[:, None]) ** 2)
        found[:, 1, axis - 1] = np.log(variance + 0.1) / 2
    return found


@dataclass(frozen=True)
class Alignment:
    """Along each axis, cell i of a run lies at ((i - centre) / width - start) / step in the frame.

    Attributes:
        by: One of LANDMARKS.
        stretches: Whether each run has a width of its own, or else 1.
        shape, frame: Those of the field, and of the aligned runs.
        picked: The only cells to restore, along each axis.
    """

    by: str
    stretches: bool
    shape: tuple[int, ...]
    frame: tuple[int, ...]
    start: FloatArray
    step: FloatArray
    picked: tuple[IntArray, ...] | None = None

    @classmethod
    def around(cls, found: FloatArray, by: str, stretches: bool, shape: tuple[int, ...]) -> Self:
        """Return the frame that holds runs with the landmarks that were `found`."""
        centres, widths = found[:, 0], np.exp(found[:, 1] * stretches)
        start = (-centres / widths).min(axis=0)
        length = ((np.array(shape) - 1 - centres) / widths).max(axis=0) - start
        # At twice the field's resolution, little is lost on the way back.
        cells = 2 * length * np.median(widths, axis=0) + 1
        most = min(_MOST_CELLS, 6 * prod(shape))
        cells = np.ceil(cells * min(most / cells.prod(), 1) ** (1 / len(shape))).clip(2)
        return cls(by, stretches, shape, tuple(map(int, cells)), start, length / (cells - 1))

    @property
    def size(self) -> int:
        """How many landmarks a run has."""
        return len(self.shape) * (1 + self.stretches)

    def own(self, found: FloatArray) -> FloatArray:
        """Return the (n, size) landmarks that it uses: the centres, then any log widths."""
        return found.reshape(len(found), -1)[:, : self.size]

    def _centre_and_width(self, landmarks: FloatArray, axis: int) -> tuple[FloatArray, FloatArray]:
        log_width = landmarks[:, len(self.shape) + axis, None] if self.stretches else np.zeros(1)
        return landmarks[:, axis, None], np.exp(log_width.clip(-30, 30))

    def aligned(self, values: FloatArray, landmarks: FloatArray) -> FloatArray:
        """Return the runs (n, cells) in the frame."""
        values = values.reshape(-1, *self.shape)
        for axis, size in enumerate(self.frame):
            centre, width = self._centre_and_width(landmarks, axis)
            grid = self.start[axis] + self.step[axis] * np.arange(size)
            values = resampled(values, centre + width * grid, axis + 1)
        return values.reshape(len(landmarks), prod(self.frame))

    @property
    def grid(self) -> tuple[IntArray, ...]:
        return self.picked or tuple(map(np.arange, self.shape))

    def places(self, landmarks: FloatArray, axis: int) -> FloatArray:
        """Return where each run's cells along an axis lie in the frame."""
        centre, width = self._centre_and_width(landmarks, axis)
        return ((self.grid[axis] - centre) / width - self.start[axis]) / self.step[axis]

    def restored(self, frames: FloatArray, landmarks: FloatArray) -> FloatArray:
        """Return aligned runs (m, cells) on the field's own grid."""
        values = frames.reshape(-1, *self.frame)
        for axis in range(len(self.shape)):
            values = resampled(values, self.places(landmarks, axis), axis + 1)
        return values.reshape(len(landmarks), prod(map(len, self.grid)))

    def only(self, cells: IntArray) -> tuple[Self, IntArray]:
        """Return one that restores little more than these cells, and where it puts them."""
        found = (np.unique(own, return_inverse=True) for own in np.unravel_index(cells, self.shape))
        picked, places = zip(*found, strict=True)
        return replace(self, picked=picked), np.ravel_multi_index(places, [*map(len, picked)])
