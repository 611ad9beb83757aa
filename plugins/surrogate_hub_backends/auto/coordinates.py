"""Learned coordinates for a radial kernel: each input warped, and a few ridges across them.

With u in [0, 1], w = log(1 + (e^c - 1) u) / c - 1/2. The coordinates are w / lengthscale for
every input and height tanh(a . w + b) for every ridge. Only the first `active` inputs are warped
and enter the ridges.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.kernels.pairs import Dense, Pairs
from surrogate_hub.kernels.radial import Radial

RIDGES = 3


class Placed(NamedTuple):
    """Rows in the learned coordinates z, with the steps on the way."""

    unit: FloatArray
    stretch: FloatArray
    warped: FloatArray
    ridges: FloatArray
    z: FloatArray


class Placement(NamedTuple):
    """The map to the coordinates at given values. `stacked`, it maps (p, m, d) rows at once."""

    inverse_lengths: FloatArray
    curvature: FloatArray
    growth: FloatArray
    least: FloatArray
    most: FloatArray
    offsets: FloatArray
    heights: FloatArray
    directions: FloatArray

    @classmethod
    def stacked(cls, placements: Sequence["Placement"]) -> "Placement":
        *vectors, directions = map(np.array, zip(*placements, strict=True))
        return cls._make([*(each[:, None] for each in vectors), directions])

    def place(self, u: FloatArray) -> Placed:
        active_unit = u[..., : (active := self.growth.shape[-1])]
        unlimited = 1 + self.growth * active_unit
        stretch = np.minimum(np.maximum(unlimited, self.least), self.most)
        beyond = (unlimited - stretch) / stretch
        warped = (np.log(stretch) + beyond) / self.curvature - 0.5
        ridges = np.tanh(warped @ self.directions.mT + self.offsets)
        if active < u.shape[-1]:
            warped = np.concatenate([warped, u[..., active:] - 0.5], axis=-1)
        z = np.concatenate([warped * self.inverse_lengths, ridges * self.heights], axis=-1)
        return Placed(active_unit, stretch, warped, ridges, z)

    def back_to_inputs(self, rows: Placed, by_z: FloatArray) -> FloatArray:
        """Turn derivatives by the coordinates into those by u."""
        active = self.growth.shape[-1]
        gradient = by_z[..., :-RIDGES] * self.inverse_lengths
        through_ridges = by_z[..., -RIDGES:] * (1 - rows.ridges**2) * self.heights
        gradient[..., :active] += through_ridges @ self.directions
        gradient[..., :active] *= self.growth / (self.curvature * rows.stretch)
        return gradient


class Coordinates:
    """Takes its values in the order: log lengthscales, curvatures c, a, b, heights.

    Beyond the runs a warp keeps its formula until its slope has changed by the factor `reach`, and
    then goes straight on. A change of formula at the last run is one that no validation can see,
    and it spoils the extrapolation of a smooth response.
    """

    def __init__(self, inputs: int, active: int, reach: float) -> None:
        self.inputs, self.active, self.reach = inputs, active, reach
        self.count = inputs + active + RIDGES * (active + 2)

    def at(self, values: FloatArray) -> Placement:
        d, f, end = self.inputs, self.active, self.count
        curvature = values[d : d + f]
        curvature = np.where(np.abs(curvature) < 1e-4, 1e-4, curvature)  # The formula is 0/0 at 0.
        directions = values[d + f : end - 2 * RIDGES].reshape(RIDGES, f)
        offsets, heights = values[end - 2 * RIDGES : end].reshape(2, RIDGES)
        growth = np.expm1(curvature)
        least, most = np.minimum(1 + growth, 1) / self.reach, np.maximum(1 + growth, 1) * self.reach
        return Placement(
            np.exp(-values[:d]), curvature, growth, least, most, offsets, heights, directions
        )

    @cached_property
    def _links(self) -> tuple[IntArray, FloatArray]:
        """A link is one value moving one coordinate. Return each link's coordinate and value."""
        d, f = self.inputs, self.active
        ridge, each_input = d + np.arange(RIDGES), d + np.repeat(np.arange(RIDGES), f)
        moved = np.r_[np.arange(d), np.arange(f), each_input, ridge, ridge, each_input]
        owners = np.r_[np.arange(self.count), d + np.tile(np.arange(f), RIDGES)]
        return moved, np.eye(self.count)[owners]

    def _rates(self, placement: Placement, rows: Placed) -> FloatArray:
        """Return (n, links) derivatives, for rows within the unit cube."""
        inverse_lengths, c, *_, heights, directions = placement
        n, warped = len(rows.z), rows.warped[:, : self.active]
        by_curvature = (np.exp(c) * rows.unit / rows.stretch - warped - 0.5) / c
        steepness = (1 - rows.ridges**2) * heights
        links = (
            -rows.z[:, : self.inputs],
            by_curvature * inverse_lengths[: self.active],
            (steepness[:, :, None] * warped[:, None]).reshape(n, -1),
            steepness,
            rows.ridges,
            (steepness[:, :, None] * directions * by_curvature[:, None]).reshape(n, -1),
        )
        return np.concatenate(links, axis=1)

    def pairs(self, base: Radial, values: FloatArray, a: FloatArray, b: FloatArray) -> Pairs:
        """Evaluate `base` between the coordinates of a and b. The last value is its variance."""
        placement = self.at(values)
        left = placement.place(a)
        right = left if b is a else placement.place(b)
        centre = right.z.sum(axis=0) / len(b)
        z_a = left.z - centre
        z_b = z_a if b is a else right.z - centre
        profile = base.profile(base.squares(z_a, z_b), values)

        def derivatives() -> list["Moved | Dense"]:
            rates = self._rates(placement, left)
            other_rates = rates if b is a else self._rates(placement, right)
            moved = Moved(profile.slope(), z_a, z_b, rates, other_rates, *self._links)
            return [moved, Dense(profile.matrix)]

        def input_gradient(weights: FloatArray) -> FloatArray:
            return placement.back_to_inputs(left, -_pull(weights * profile.slope(), z_a, z_b))

        return Pairs(profile.matrix, derivatives, input_gradient)


def _pull(weights: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
    """Return sum_j weights_ij (a_i - b_j)."""
    return a * weights.dot(np.ones((len(b), 1))) - weights.dot(b)


class Moved(NamedTuple):
    """dK_p = -slope (a - b) . (da/dp - db/dp), summed over the links of each value p."""

    slope: FloatArray
    a: FloatArray
    b: FloatArray
    a_rates: FloatArray
    b_rates: FloatArray
    coordinate: IntArray
    owners: FloatArray

    def times(self, factor: FloatArray) -> "Moved":
        return self._replace(slope=self.slope * factor)

    def transposed(self) -> "Moved":
        return Moved(self.slope.T, self.b, self.a, self.b_rates, self.a_rates, *self[5:])

    def apply(self, vector: FloatArray) -> FloatArray:
        weighted, k = self.slope * vector, self.coordinate
        by_link = self.a.take(k, axis=1) * weighted.dot(self.b_rates)
        by_link -= self.a_rates * _pull(weighted, self.a, self.b).take(k, axis=1)
        through_b = (self.b_rates * self.b.take(k, axis=1)).dot(self.owners)
        return by_link.dot(self.owners) - weighted.dot(through_b)

    def totals(self, weights: FloatArray) -> FloatArray:
        weighted, links = self.slope * weights, np.arange(len(self.coordinate))
        by_pair = self.a_rates.T.dot(_pull(weighted, self.a, self.b))
        by_pair += self.b_rates.T.dot(_pull(weighted.T, self.b, self.a))
        return -by_pair[links, self.coordinate].dot(self.owners)
