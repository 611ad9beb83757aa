"""The kernel of a feature model: a GP on learned coordinates, an additive part and a rough one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels import RBF, Covariance, Matern32, Matern52
from surrogate_hub.kernels.expansion import NONE, Covariances
from surrogate_hub.kernels.pairs import Pairs, summed
from surrogate_hub.kernels.radial import RadialExpansion
from surrogate_hub_backends.auto.additive import (
    AdditiveExpansion,
    additive_diagonal,
    additive_pairs,
    cosines,
    describe_additive,
)
from surrogate_hub_backends.auto.coordinates import Coordinates, Placed, Placement

BASES = {"RBF": RBF(), "Matern52": Matern52()}
MOST_ACTIVE = 12
_REACH = 1.3
_ARRAYS = ("columns", "low", "span", "numbers")

_coordinates = cache(Coordinates)
_rough = cache(Matern32().bind)


class _Rows(NamedTuple):
    """Rows x, with what the kernel needs of them whatever its values."""

    x: FloatArray
    unit: FloatArray
    active_unit: FloatArray
    cosines: FloatArray


@dataclass(frozen=True, eq=False)
class FeatureKernel(Covariance):
    """The sum of the three parts.

    The coordinates' values come first, and have any sign. The rest are positive, with derivatives
    by their logarithms: the base's variance, then the additive part's, then the rough part's.

    Attributes:
        columns: The columns that it reads, the most relevant first.
        low, span: Their range over the runs, which it maps to [0, 1].
        reach: How far the warps keep their formula beyond the runs; see Coordinates.
    """

    base: str
    columns: IntArray
    low: FloatArray
    span: FloatArray
    numbers: FloatArray
    reach: float = _REACH
    remembered: tuple[_Rows, ...] = ()

    shift_invariant = False

    @property
    def coordinates(self) -> Coordinates:
        return _coordinates(len(self.columns), min(len(self.columns), MOST_ACTIVE), self.reach)

    def values(self) -> FloatArray:
        return self.numbers

    def _shares(self, values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        main, each = self.coordinates.count + 1, self.coordinates.active + 1
        return values[:main], values[main : main + each], values[main + each :]

    def amplitudes(self) -> list[int]:
        main, additive, rough = self._shares(np.arange(len(self.numbers)))  # type: ignore[arg-type]
        return [int(i) for i in (main[-1], *additive[:-1], rough[-1])]

    def _unit(self, x: FloatArray) -> FloatArray:
        return (x.take(self.columns, axis=1) - self.low) / self.span

    def _rows(self, x: FloatArray) -> _Rows:
        for rows in self.remembered:
            if rows.x is x:
                return rows
        active_unit = (unit := self._unit(x))[:, : self.coordinates.active]
        return _Rows(x, unit, active_unit, cosines(active_unit))

    def remembering(self, x: FloatArray) -> "FeatureKernel":
        # Two are enough: the training rows, and those being predicted.
        return replace(self, remembered=(*self.remembered[-1:], self._rows(x)))

    def place(self, x: FloatArray) -> FloatArray:
        """Return the learned coordinates, in which one unit is one lengthscale."""
        return self.coordinates.at(self.numbers).place(self._unit(x)).z

    def pairs(self, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        main, additive, rough = self._shares(values)
        u = self._rows(a)
        v = u if a is b else self._rows(b)
        terms = [
            self.coordinates.pairs(BASES[self.base], main, u.unit, v.unit),
            additive_pairs(additive, u.active_unit, u.cosines, v.cosines),
            _rough(self.coordinates.active).pairs(rough, u.active_unit, v.active_unit),
        ]

        def input_gradient(weights: FloatArray) -> FloatArray:
            by_unit = terms[0].input_gradient(weights)
            by_unit[:, : self.coordinates.active] += sum(
                t.input_gradient(weights) for t in terms[1:]
            )
            gradient = np.zeros(a.shape)
            gradient[:, self.columns] = by_unit / self.span
            return gradient

        return summed(terms)._replace(input_gradient=input_gradient)

    def diagonal(self, values: FloatArray, a: FloatArray) -> FloatArray:
        main, additive, rough = self._shares(values)
        return main[-1] + rough[-1] + additive_diagonal(additive, self._rows(a).cosines)

    def _describe_additive(self, x: FloatArray, sites: FloatArray) -> tuple[FloatArray, FloatArray]:
        # In the columns' own order, the members of an ensemble have the very same cosines.
        order = np.argsort(self.columns[: self.coordinates.active])
        columns, low, span = self.columns[order], self.low[order], self.span[order]
        values = self._shares(self.numbers)[1][[*order, -1]]
        return describe_additive(values, *((a[:, columns] - low) / span for a in (x, sites)))

    def describe(self, x: FloatArray, sites: FloatArray) -> FloatArray:
        main, _, rough = self._shares(self.numbers)
        u, v = (self._unit(rows)[:, : self.coordinates.active] for rows in (x, sites))
        base, matern = BASES[self.base], Matern32()
        return (
            base.profile(base.describe_squares(self.place(x), self.place(sites)), main).matrix
            + matern.profile(matern.describe_squares(u, v, rough[:-1]), rough).matrix
            + self._describe_additive(x, sites)[0]
        )

    def describe_diagonal(self, x: FloatArray) -> FloatArray:
        main, _, rough = self._shares(self.numbers)
        return main[-1] + rough[-1] + self._describe_additive(x, np.zeros(x.shape))[1]

    @property
    def family(self) -> Hashable:
        return self.base, len(self.columns)

    def expansion(
        self, kernels: Sequence["FeatureKernel"], sites: FloatArray, weights: FloatArray
    ) -> "FeatureExpansion":
        return FeatureExpansion(kernels, sites, weights)

    def to_json(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {"base": self.base, "reach": self.reach, **arrays}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "FeatureKernel":
        columns, low, span, numbers = (np.array(saved[name]) for name in _ARRAYS)
        reach = saved.get("reach", 1.0)  # As in every version 1 file.
        return cls(saved["base"], columns, low, span, numbers, reach)


class FeatureExpansion:
    """An `Expansion` of feature kernels of one family."""

    def __init__(
        self, kernels: Sequence[FeatureKernel], sites: FloatArray, weights: FloatArray
    ) -> None:
        columns, low, span = (np.array([getattr(k, name) for k in kernels]) for name in _ARRAYS[:3])
        shares = zip(*(kernel._shares(kernel.numbers) for kernel in kernels), strict=True)
        main, additive, rough = map(np.array, shares)
        self._placement = Placement.stacked([k.coordinates.at(k.numbers) for k in kernels])
        self._to_unit = np.eye(sites.shape[1])[columns] / span[..., None]
        self._origins = (low / span)[..., None]

        base, z = BASES[kernels[0].base], self._placed(sites).z
        identity = np.tile(np.eye(z.shape[2]), (len(z), 1, 1))
        self._main = RadialExpansion(base, identity, z, weights, main[:, -1:])
        active = np.s_[:, : kernels[0].coordinates.active]
        maps = self._to_unit[active].mT / rough[:, None, :-1]
        self._rough = RadialExpansion(Matern32(), maps, sites[None], weights, rough[:, -1:])
        self._additive = AdditiveExpansion(
            additive, columns[active], low[active], span[active], sites, weights
        )

    def _placed(self, x: FloatArray) -> Placed:
        # With the rows last in memory, NumPy's inner loops are long.
        return self._placement.place((self._to_unit @ x.T - self._origins).mT)

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        main = self._main(self._placed(x).z, wanted)
        return main + self._rough(x, wanted) + self._additive(x, wanted)

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        values, by_z = self._main.with_gradient((placed := self._placed(x)).z)
        slopes = self._placement.back_to_inputs(placed, by_z) @ self._to_unit
        for part in self._rough, self._additive:
            own, own_slopes = part.with_gradient(x)
            values, slopes = values + own, slopes + own_slopes
        return values, slopes
