"""The Cholesky factor K = L L' and its solves, in blocks.

SciPy's LAPACK holds the interpreter lock and NumPy's matrix product does not. With LAPACK on
the diagonal blocks and products for the rest, Python threads can share the work, at about
LAPACK's speed. Call these inside `serial_blas`.
"""

import math

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.threads import parallel_map

# Below this size, handing a block to another thread costs more than it saves.
THREADED_FROM = 400


def block_size(n: int) -> int:
    return n if n <= 256 else 96 if n <= 3000 else 256


def panels(n: int) -> list[slice]:
    return spans(0, n, block_size(n) or 1)


class Cholesky:
    """K = L L', factorised in place. Raises LinAlgError if K is not positive definite.

    The lower triangle of `lower` holds L; what lies above the diagonal has no meaning.
    """

    def __init__(self, matrix: FloatArray, done: int = 0) -> None:
        """Factorise the lower triangle in place. The first `done` rows hold their factor."""
        self.lower = matrix
        n = len(matrix)
        if 0 < done < n:
            matrix[done:, :done] = _forward(matrix[:done, :done], matrix[done:, :done].T.copy()).T
        for panel in spans(done, n, block_size(n)):
            self._eliminate(panel)

    @classmethod
    def of_factor(cls, lower: FloatArray) -> "Cholesky":
        """Wrap an L computed elsewhere. Some libraries mark a failure only with NaN."""
        if not np.isfinite(lower.diagonal()).all():
            raise LinAlgError("The covariance matrix is not positive definite.")
        return cls(lower, len(lower))

    def _eliminate(self, panel: slice) -> None:
        lower, before, n = self.lower, slice(panel.start), len(self.lower)

        def update(rows: slice) -> None:
            lower[rows, panel] -= lower[rows, before] @ lower[panel, before].T

        if panel.start:
            halves = spans(panel.start, n, min(1024, (n - panel.start + 1) // 2))
            parallel_map(update, halves, worthwhile=(n - panel.start) * panel.start > 50_000)
        upper, info = lapack.dpotrf(lower[panel, panel].T, overwrite_a=True, clean=False)
        if info or not math.isfinite(upper[-1, -1]):
            raise LinAlgError("The covariance matrix is not positive definite.")
        lower[panel, panel] = upper.T
        if panel.stop < n:
            below = lower[panel.stop :, panel]
            below[:] = blas.dtrsm(1.0, upper, below.T, trans_a=True).T

    def log_determinant(self) -> float:
        """Return log det K."""
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def forward(self, rhs: FloatArray) -> FloatArray:
        """Overwrite the C-ordered rhs (n, k) with L^-1 rhs, and return it."""
        return _forward(self.lower, rhs)

    def backward(self, rhs: FloatArray) -> FloatArray:
        """Overwrite the C-ordered rhs (n, k) with L'^-1 rhs, and return it."""
        return _backward(self.lower, rhs)

    def solve(self, rhs: FloatArray) -> FloatArray:
        """Return K^-1 rhs, for rhs (n, k)."""
        return self.backward(self.forward(rhs.copy()))

    def describe_form(self, rows: FloatArray) -> FloatArray:
        """Return r K^-1 r' for each row r, in the NumPy that export can trace: with no solve."""
        # Solving from this side makes L^-1 L exact to rounding, which the variances need.
        upper, total = self.backward(np.eye(n := len(self.lower))), np.zeros(())
        for panel in spans(0, n, 64):  # In panels, so that few of its zeros are kept.
            white = rows[:, : panel.stop] @ upper[: panel.stop, panel]
            total = total + (white**2).sum(axis=1)
        return total

    def inverse_diagonal(self) -> FloatArray:
        """Return the diagonal of K^-1."""
        n = len(self.lower)
        parts = parallel_map(
            lambda panel: self.trace_weights(panel).diagonal().copy(),
            panels(n),
            worthwhile=n >= THREADED_FROM,
        )
        return np.concatenate(parts)

    def trace_weights(self, panel: slice) -> FloatArray:
        """Return W, such that tr(K^-1 S) sums W * S[panel.start:, panel] over the panels.

        S must be symmetric. The diagonal of W is that of K^-1.
        """
        trailing = self.lower[panel.start :, panel.start :]
        width = panel.stop - panel.start
        if width == len(trailing):  # LAPACK inverts a small matrix fastest in packed form.
            packed, _ = lapack.dpftri(width, lapack.dtrttf(trailing.T)[0], overwrite_a=True)
            packed += packed
            weights = lapack.dtfttr(width, packed)[0].T
            weights.ravel()[:: width + 1] *= 0.5
        else:
            weights = _backward(trailing, _forward(trailing, np.eye(len(trailing), width)))
            weights[width:] *= 2
        return weights


def _half(lower: FloatArray, rhs: FloatArray) -> int:
    """Return where to split a solve, or 0 to leave it to BLAS. Halves make the largest products."""
    assert rhs.flags.c_contiguous
    if len(lower) <= 72 or (rhs.shape[1] < 32 and lower.flags.c_contiguous):
        return 0
    return len(lower) // 16 * 8


def _solve_block(block: FloatArray, rhs: FloatArray, transposed: bool) -> FloatArray:
    # The transposes are Fortran-ordered views, so BLAS works in place.
    if rhs.shape[1] == 1:
        rhs[:, 0] = blas.dtrsv(block.T, rhs[:, 0], trans=not transposed)
    elif rhs.size:
        blas.dtrsm(1.0, block.T, rhs.T, side=1, trans_a=transposed, overwrite_b=True)
    return rhs


def _forward(lower: FloatArray, rhs: FloatArray) -> FloatArray:
    if not (h := _half(lower, rhs)):
        return _solve_block(lower, rhs, transposed=False)
    rhs[h:] -= lower[h:, :h] @ _forward(lower[:h, :h], rhs[:h])
    _forward(lower[h:, h:], rhs[h:])
    return rhs


def _backward(lower: FloatArray, rhs: FloatArray) -> FloatArray:
    if not (h := _half(lower, rhs)):
        return _solve_block(lower, rhs, transposed=True)
    rhs[:h] -= lower[h:, :h].T @ _backward(lower[h:, h:], rhs[h:])
    _backward(lower[:h, :h], rhs[:h])
    return rhs
