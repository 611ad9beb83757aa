"""The linear system of an exact GP: K = kernel + noise, factorised, and the data solved by it.

Rasmussen and Williams (2006), algorithm 2.1, with the mean by generalised least squares.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.gp.cholesky import THREADED_FROM, Cholesky, panels
from surrogate_hub.kernels import Covariance
from surrogate_hub.kernels.pairs import Pairs
from surrogate_hub.threads import Result, parallel_map


def relative_nugget(n: int) -> float:
    """Return the least noise, over the prior variance, at which n rows factorise reliably."""
    return 1e-14 * max(n, 20)


def lower_pairs(
    kernel: Covariance, values: FloatArray, x: FloatArray, panel: slice, first: int
) -> Pairs:
    """Evaluate the columns `panel` of the kernel's matrix, from row `first` down."""
    whole = first == 0 and panel.stop == len(x)  # A kernel works on the same array only once.
    return kernel.pairs(values, x, x) if whole else kernel.pairs(values, x[first:], x[panel])


def invalid_kernel() -> SurrogateError:
    return SurrogateError(
        "The kernel is not a valid covariance on these inputs: "
        "its matrix is not finite and positive definite."
    )


def with_jitter(attempt: Callable[[float], Result]) -> Result:
    """Return attempt(0), or while it raises LinAlgError try ever larger multiples of the nugget."""
    for multiple in (0.0, 1e1, 1e3, 1e5):
        with suppress(LinAlgError):
            return attempt(multiple)
    raise invalid_kernel()


def factorise(
    kernel: Covariance, values: FloatArray, x: FloatArray, noise: FloatArray, known: FloatArray
) -> Cholesky:
    """Factorise K, given the factor `known` of its first rows (perhaps none)."""
    n, done = len(x), len(known)
    matrix = np.zeros((n, n))
    matrix[:done, :done] = known

    def fill(panel: slice) -> None:
        first = max(panel.start, done)
        matrix[first:, panel] = lower_pairs(kernel, values, x, panel, first).matrix

    if done < n:
        parallel_map(fill, panels(n), worthwhile=n - done >= THREADED_FROM)
        matrix.flat[done * (n + 1) :: n + 1] += noise[done:]
    return Cholesky(matrix, done)


class Solution(NamedTuple):
    """The data solved by K, where r is y less the prior mean.

    Attributes:
        mean: The coefficients of the prior mean.
        weights: (n,) K^-1 r.
        quadratic_form: r' K^-1 r.
        mean_directions: (n, terms) orthonormal columns that span L^-1 basis.
    """

    mean: FloatArray
    weights: FloatArray
    quadratic_form: float
    mean_directions: FloatArray

    def average_information(self, factor: Cholesky, products: FloatArray) -> FloatArray:
        """Return (dK_p w)' P (dK_q w) from the columns dK_p w, which are overwritten.

        P is K^-1 with the mean projected out. This is near the Hessian of -2 log p and costs only
        O(n^2) a parameter (Gilmour, Thompson and Cullis, 1995).
        """
        white, directions = factor.forward(products), self.mean_directions
        white -= directions.dot(directions.T.dot(white))
        return white.T.dot(white)


def least_squares(basis: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients that best fit y (n,), and orthonormal columns that span the basis.

    On a whitened basis and y, this is generalised least squares.
    """
    if basis.shape[1] > 1:
        directions, sizes, rotation = np.linalg.svd(basis, full_matrices=False)
        kept = sizes > 1e-12 * sizes[0]  # A category's columns sum to the intercept's.
        directions, to_coefficients = directions[:, kept], rotation[kept].T / sizes[kept]
    else:
        to_coefficients = basis.T.dot(basis) ** -0.5
        directions = basis.dot(to_coefficients)
    return to_coefficients.dot(y.dot(directions)), directions


def solve(
    factor: Cholesky, y: FloatArray, basis: FloatArray, mean: FloatArray | None = None
) -> Solution:
    """Solve for y (n,), under the given coefficients of the mean or else the GLS ones."""
    white_y, white_basis = factor.forward(y[:, None].copy())[:, 0], factor.forward(basis.copy())
    likeliest, directions = least_squares(white_basis, white_y)
    mean = likeliest if mean is None else mean
    white = white_y - white_basis.dot(mean)
    quadratic_form = float(white.dot(white))
    return Solution(mean, factor.backward(white[:, None])[:, 0], quadratic_form, directions)
