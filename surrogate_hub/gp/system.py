"""The linear system of an exact GP: K = kernel + noise, factorised, and the data solved by it.

Rasmussen and Williams (2006), algorithm 2.1, with the mean by generalised least squares.
"""

from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.errors import SurrogateError
from surrogate_hub.gp.cholesky import THREADED_FROM, Cholesky, block_size
from surrogate_hub.kernels import Covariance
from surrogate_hub.kernels.pairs import Pairs
from surrogate_hub.threads import parallel_map


def relative_nugget(n: int) -> float:
    """Return the least noise, over the prior variance, at which n rows factorise reliably."""
    return 1e-14 * max(n, 20)


def panels(n: int) -> list[slice]:
    return spans(0, n, block_size(n) or 1)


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
        misfit: r' K^-1 r.
        mean_directions: (n, terms) orthonormal columns that span L^-1 basis.
    """

    mean: FloatArray
    weights: FloatArray
    quadratic_form: float
    mean_directions: FloatArray


def solve(
    factor: Cholesky, y: FloatArray, basis: FloatArray, mean: FloatArray | None = None
) -> Solution:
    """Solve for y, under the given coefficients of the mean or else the likeliest ones."""
    white_y, white_basis = factor.forward(y[:, None].copy())[:, 0], factor.forward(basis.copy())
    if basis.shape[1] > 1:
        directions, sizes, rotation = np.linalg.svd(white_basis, full_matrices=False)
        kept = sizes > 1e-12 * sizes[0]  # A category's columns sum to the intercept's.
        directions, sizes, rotation = directions[:, kept], sizes[kept], rotation[kept]
        to_coefficients = rotation.T / sizes
    else:
        to_coefficients = white_basis.T.dot(white_basis) ** -0.5
        directions = white_basis.dot(to_coefficients)
    if mean is None:
        mean = to_coefficients.dot(white_y.dot(directions))
    white = white_y - white_basis.dot(mean)
    quadratic_form = float(white.dot(white))
    return Solution(mean, factor.backward(white[:, None])[:, 0], quadratic_form, directions)
