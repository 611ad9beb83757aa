"""Kernels that depend only on r = |(a - b) / lengthscale|, the scaled Euclidean distance."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.errors import BackendError, SurrogateError
from surrogate_hub.kernels.base import Leaf
from surrogate_hub.kernels.expansion import NONE, Covariances, Expansion
from surrogate_hub.kernels.pairs import Dense, Derivative, Pairs, SquaredOffsets, log_derivative
from surrogate_hub.kernels.parameter import Kind, Scalar, Setting

# |a|^2 + |b|^2 - 2ab is several times faster than differences, but errs by 1e-16 |b|^2.
_LARGEST_EXPANDED_NORM = 100.0
# In an expansion that error matters only times the weights. This keeps the product under 1e-10,
# and the covariances within 1e-12.
_LARGEST_WEIGHTED_NORM, _LEAST_WEIGHT = 1e6, 100.0
# The few arrays of this many covariances that a profile needs fit in a core's own cache.
_BLOCK = 2**15
_UNIT_VARIANCE = np.ones(1)


class Profile(NamedTuple):
    """The covariance k, its slope -(dk/dr) / r, and the derivatives for any shape parameters."""

    matrix: FloatArray
    slope: Callable[[], FloatArray]
    shape_derivatives: Callable[[], Iterable[Derivative]] = tuple


@dataclass(frozen=True, repr=False)
class Radial(Leaf):
    """k = variance correlation(r). Subclass it, and write `correlation`, for a profile of your own.

    Further dataclass fields are shape parameters, which are learned and passed by name.
    """

    lengthscale: Setting = None
    variance: Scalar = None
    isotropic: bool = field(default=False, kw_only=True)

    # The multiple of r^2 that the profile takes, which saves it a pass over the matrix.
    _MULTIPLE: ClassVar[float] = 1.0
    # Where the slope is unbounded as r nears 0, expanded squares lose all their digits.
    _SMOOTH: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "correlation" in vars(cls):  # It replaces any parent's own steps.
            cls.profile, cls._MULTIPLE, cls._SMOOTH = Radial.profile, 1.0, False  # type: ignore[method-assign]

    @cached_property
    def _shapes(self) -> list[str]:
        common = {each.name for each in fields(Radial)}
        return [each.name for each in fields(self) if each.name not in common]

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("lengthscale", *self._shapes, "variance")}

    def kind(self, name: str) -> Kind:
        return {"lengthscale": Kind.LENGTH, "variance": Kind.VARIANCE}.get(name, Kind.SHAPE)

    def correlation(self, r: FloatArray, **shapes: float) -> FloatArray:
        """Return the correlation at each scaled distance in the array r. At 0 it must be 1."""
        raise NotImplementedError("a subclass of Radial writes correlation(self, r)")

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        """Evaluate at squares = _MULTIPLE r^2, which may be overwritten."""
        r, shapes = np.sqrt(squares), values[len(values) - 1 - len(self._shapes) : -1]

        def correlation(r: FloatArray, shapes: FloatArray = shapes) -> FloatArray:
            named = dict(zip(self._shapes, shapes.tolist(), strict=True))
            return self._call_user_code(self.correlation, [r], named, r.shape)

        def slope() -> FloatArray:
            by_log = values[-1] * log_derivative(lambda factor: correlation(r * factor))
            return np.divide(-by_log, squares, out=np.zeros(r.shape), where=squares > 0)

        def by_shape(own: FloatArray) -> Derivative:
            by_log = log_derivative(lambda factor: correlation(r, shapes * factor**own))
            return Dense(values[-1] * by_log)

        if not abs((peak := correlation(np.zeros((1, 1))).item()) - 1) < 1e-12:
            raise SurrogateError(f"The correlation of {self.name} must be 1 at r = 0, not {peak}.")
        matrix = values[-1] * correlation(r)
        return Profile(matrix, slope, lambda: map(by_shape, np.eye(len(shapes))))

    def squares(self, a: FloatArray, b: FloatArray) -> FloatArray:
        """Return what the profile takes, between scaled rows that are centred on b."""
        b_norms = np.vecdot(b, b)
        if not self._SMOOTH or b_norms.max() > _LARGEST_EXPANDED_NORM:
            squares = cdist(a, b, "sqeuclidean")
            squares *= self._MULTIPLE
            return squares
        left, right = np.empty((len(a), a.shape[1] + 2)), np.empty((len(b), a.shape[1] + 2))
        left[:, :-2], left[:, -2], left[:, -1] = a, b_norms if a is b else np.vecdot(a, a), 1.0
        right[:, :-2], right[:, -2], right[:, -1] = -2 * b, 1.0, b_norms
        right *= self._MULTIPLE
        # The solves want the longer side first, and this spares them a transposing copy.
        return left.dot(right.T) if len(a) >= len(b) else right.dot(left.T).T

    def _pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        lengthscale = values[: 1 if self.isotropic else a.shape[1]]
        centre, same = np.full(len(b), 1 / len(b)).dot(b), a is b
        a = (a - centre) / lengthscale
        b = a if same else (b - centre) / lengthscale
        profile = self.profile(self.squares(a, b), values)

        def offsets() -> Iterator[FloatArray]:
            return map(np.subtract.outer, a.T, b.T)

        def derivatives() -> Iterator[Derivative]:
            slope = profile.slope()
            if self.isotropic:
                yield Dense(slope * self.squares(a, b) / self._MULTIPLE)
            elif self._SMOOTH:
                yield SquaredOffsets(slope, a, b)
            else:
                yield from (Dense(slope * offset**2) for offset in offsets())
            yield from profile.shape_derivatives()
            yield Dense(profile.matrix)

        def input_gradient(weights: FloatArray) -> FloatArray:
            pull = weights * profile.slope()
            if self._SMOOTH:
                return (pull @ b - a * pull.sum(axis=1)[:, None]) / lengthscale
            return -np.column_stack([np.vecdot(pull, each) for each in offsets()]) / lengthscale

        return Pairs(profile.matrix, derivatives, input_gradient)

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        values, sites = self.values(), sites[:, self.inputs]
        lengthscale = values[: 1 if self.isotropic else len(self.inputs)]
        squares = self.describe_squares(x[:, self.inputs], sites, lengthscale)
        if type(self).profile is not Radial.profile:
            return self.profile(squares, values).matrix
        shapes = zip(self._shapes, values[-1 - len(self._shapes) : -1].tolist(), strict=True)
        try:
            return values[-1] * self.correlation(np.sqrt(squares), **dict(shapes))
        except (TypeError, AttributeError) as error:
            raise BackendError(f"The kernel {self.name} cannot be exported: {error}.") from error

    def describe_squares(self, a: FloatArray, b: FloatArray, lengthscale: Any = 1.0) -> Any:
        """Return what the profile takes, in the NumPy that export can trace."""
        a, b = ((rows - b.mean(axis=0)) / lengthscale for rows in (a, b))
        if not self._SMOOTH or (norms := np.vecdot(b, b)).max() > _LARGEST_EXPANDED_NORM:
            return self._MULTIPLE * sum((a[:, [j]] - own) ** 2 for j, own in enumerate(b.T))
        right = self._MULTIPLE * np.vstack([-2 * b.T, np.ones(len(b)), norms])
        return np.column_stack([a, np.vecdot(a, a), np.ones(len(a))]) @ right

    @property
    def family(self) -> Hashable:
        return self.inputs if self._SMOOTH and not self._shapes else None

    def expansion(
        self, kernels: Sequence[Self], sites: FloatArray, weights: FloatArray
    ) -> Expansion:
        if not self.family:
            return super().expansion(kernels, sites, weights)
        values = np.array([np.resize(k.values()[:-1], len(self.inputs)) for k in kernels])
        maps = np.eye(sites.shape[1])[:, self.inputs] / values[:, None]
        variances = np.array([kernel.values()[-1:] for kernel in kernels])
        return RadialExpansion(self, maps, sites[None], weights, variances)


class RadialExpansion:
    """f_i(x) = sum_j weights_ij variance_i correlation(|(x - sites_ij) maps_i|), if that is smooth.

    Args:
        maps: (p, d, k), which turn rows into coordinates whose unit is a lengthscale.
        sites: (p, n, d), or (1, n, d) if they are shared. Likewise x may be (p, m, d).
        variances: (p, 1).
    """

    def __init__(
        self,
        kernel: Radial,
        maps: FloatArray,
        sites: FloatArray,
        weights: FloatArray,
        variances: FloatArray,
    ) -> None:
        centres = sites.mean(axis=1, keepdims=True)
        z = (sites - centres) @ maps
        norms = np.vecdot(z, z)[..., None]
        self._kernel, self._variances = kernel, variances
        self._weights, self._scaled_weights = weights, (weights * variances)[..., None]
        # A row is [z, |z|^2 + 1, 1] and a site is [-2 z, 1, |z|^2 - 1]: their product is r^2.
        self._maps = np.concatenate([maps, np.zeros((*maps.shape[:2], 2))], axis=2)
        self._shifts = np.eye(self._maps.shape[2])[-1] - centres @ self._maps
        right = kernel._MULTIPLE * np.concatenate([-2 * z, np.ones(norms.shape), norms - 1], axis=2)
        self._right = np.ascontiguousarray(right.mT)
        self._back = self._maps.mT / (-2 * kernel._MULTIPLE)
        largest = _LARGEST_WEIGHTED_NORM / np.abs(self._scaled_weights).max(initial=_LEAST_WEIGHT)
        self._distant_sites = None if norms.max() <= max(largest, _LARGEST_EXPANDED_NORM) else z

    def _rows(self, x: FloatArray) -> FloatArray:
        rows = x @ self._maps
        rows += self._shifts
        rows[..., -2] = np.vecdot(rows, rows)
        return rows

    def _correlations(self, rows: FloatArray) -> Profile:
        """Return those of all the functions at once, (p, m, n)."""
        if self._distant_sites is None:
            squares = rows @ self._right
        else:
            squares = np.stack([*map(self._kernel.squares, rows[..., :-2], self._distant_sites)])
        return self._kernel.profile(squares, _UNIT_VARIANCE)

    def _block(self, i: int, sites: slice, rows: FloatArray) -> FloatArray:
        """Return one function's covariances between some sites and its rows."""
        if self._distant_sites is None:
            squares = self._right[i, :, sites].T @ rows.T
        else:
            squares = cdist(self._distant_sites[i, sites], rows[:, :-2], "sqeuclidean")
            squares *= self._kernel._MULTIPLE
        return self._kernel.profile(squares, self._variances[i]).matrix

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        rows = self._rows(x)
        if rows.shape[1] * self._weights.size <= _BLOCK:
            correlations = self._correlations(rows).matrix
            for i, covariances in wanted.items():
                covariances += correlations[i].T * self._variances[i]
            return (correlations @ self._scaled_weights)[..., 0]
        values = np.zeros(rows.shape[:2])
        for i, weights in enumerate(self._weights):
            for sites in spans(0, len(weights), max(8, _BLOCK // rows.shape[1])):
                values[i] += weights[sites] @ (block := self._block(i, sites, rows[i]))
                if i in wanted:
                    wanted[i][sites] += block
        return values

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        profile = self._correlations(rows := self._rows(x))
        by_row = (profile.slope() * self._scaled_weights.mT) @ self._right.mT
        by_row += 2 * rows * by_row[..., -2:-1]
        return (profile.matrix @ self._scaled_weights)[..., 0], by_row @ self._back


def _decay(squares: FloatArray, variance: float) -> tuple[FloatArray, FloatArray]:
    """Return s = sqrt(squares) and variance exp(-s). Rounding can leave a square negative."""
    s = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.log(variance) - s
    return s, np.exp(decay, out=decay)


class RBF(Radial):
    """k = variance exp(-r^2 / 2), for responses that are smooth to every order."""

    _MULTIPLE = -0.5

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        # k = slope = v exp(squares)
        matrix = np.exp(squares, out=squares)
        matrix *= values[-1]
        return Profile(matrix, lambda: matrix)


class Matern12(Radial):
    """k = variance exp(-r), for responses that are continuous but have no slope."""

    _SMOOTH = False

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        # k = v exp(-r), slope = k / r
        r, matrix = _decay(squares, values[-1])
        return Profile(matrix, lambda: np.divide(matrix, r, out=np.zeros(r.shape), where=r > 0))


class Matern32(Radial):
    """k = variance (1 + s) exp(-s), where s = sqrt(3) r."""

    _MULTIPLE = 3.0

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        # k = (s + 1) v exp(-s), slope = 3 v exp(-s)
        matrix, decay = _decay(squares, values[-1])
        matrix += 1
        matrix *= decay
        return Profile(matrix, lambda: 3 * decay)


class Matern52(Radial):
    """k = variance (1 + s + s^2 / 3) exp(-s), where s = sqrt(5) r."""

    _MULTIPLE = 5.0

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        # k = (s^2 / 3 + (s + 1)) v exp(-s), slope = 5 / 3 (s + 1) v exp(-s)
        matrix = squares * (1 / 3)
        linear, decay = _decay(squares, values[-1])
        linear += 1
        linear *= decay
        matrix *= decay
        matrix += linear
        return Profile(matrix, lambda: linear * (5 / 3))


@dataclass(frozen=True, repr=False)
class RationalQuadratic(Radial):
    """k = variance (1 + r^2 / (2 alpha))^-alpha, a mixture of RBFs of many lengthscales."""

    alpha: Scalar = None

    def profile(self, squares: FloatArray, values: FloatArray) -> Profile:
        # With u = r^2 / (2 alpha): k = v (1 + u)^-alpha, slope = k / (1 + u)
        alpha, variance = values[-2:]
        u = np.abs(squares, out=squares)
        u /= 2 * alpha
        matrix = variance * np.exp(-alpha * np.log1p(u))
        return Profile(
            matrix,
            lambda: matrix / (1 + u),
            lambda: [Dense(alpha * matrix * (u / (1 + u) - np.log1p(u)))],
        )
