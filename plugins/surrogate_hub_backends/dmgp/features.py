"""The sparse expansion of a GP with the Laplace kernel, k = exp(-sum_j |a_j - b_j| / lengthscale).

The features are phi(x) = k(x, U) R^-1, where U is a design and R'R = k(U, U) (Ding, Tuo and
Shahrampour, "A sparse expansion for deep Gaussian processes"). The kernel is Markov, so given
the coarser points, a point matters only between its two neighbours. Each level therefore has
one feature that is not zero, with a closed form, and neither R nor the zeros are ever formed.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.memory import require_memory
from surrogate_hub_backends.dmgp.designs import (
    dyadic_design,
    refinement_count,
    refinements,
    sparse_grid_size,
)

HIGHEST_LEVEL = 30
_FARTHEST = 35.0  # In lengthscales. A feature is lost in rounding by then, and exp stays finite.


class Sparse(NamedTuple):
    """Rows of `size` features, given by the (..., k) `values` at `indices`; the rest are zero."""

    indices: Tensor
    values: Tensor
    size: int

    def dense(self) -> Tensor:
        zeros = self.values.new_zeros((*self.values.shape[:-1], self.size))
        return zeros.scatter(-1, self.indices, self.values)

    def followed_by(self, columns: Tensor) -> "Sparse":
        """Append (..., c) dense features."""
        size = self.size + columns.shape[-1]
        places = torch.arange(self.size, size, device=columns.device).expand(columns.shape)
        indices, values = torch.cat([self.indices, places], -1), [self.values, columns]
        return Sparse(indices, torch.cat(values, -1), size)


def _pieces(level: int, lengthscale: float) -> FloatArray:
    """Tabulate the left and right half of each feature on the unit interval, in design order.

    At the distance t = slope x + shift from its point, in lengthscales, a half is
    near exp(-t) - far exp(t). That is zero at the neighbour; with none it only decays.
    """
    points = dyadic_design(level)
    gaps = 0.5 ** np.frexp(np.arange(1, 2**level))[1]
    neighbours = np.column_stack([points - gaps > 0, points + gaps < 1])
    shared = np.exp(-2 * gaps / lengthscale)[:, None] * neighbours
    pull = shared / (1 - shared)
    height = (1 + pull.sum(axis=1, keepdims=True)) ** -0.5  # Its std given its neighbours.
    slope = np.array([-1.0, 1.0]) / lengthscale
    columns = slope, -slope * points[:, None], height * (1 + pull), height * pull
    return np.array([column.ravel() for column in np.broadcast_arrays(*columns)])


class _Dyadic(nn.Module):
    """Maps (..., d) inputs to each level's active cell and its feature, both (..., d, level)."""

    halves: Tensor
    pieces: Tensor

    def __init__(
        self, level: int, bounds: tuple[float, float], lengthscale: float, dtype: torch.dtype | None
    ) -> None:
        super().__init__()
        self.low, self.span = bounds[0], bounds[1] - bounds[0]
        pieces = torch.tensor(_pieces(level, lengthscale / self.span))
        self.register_buffer("pieces", pieces.to(dtype or torch.get_default_dtype()), False)
        self.register_buffer("halves", 2 ** torch.arange(1, level + 1), False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        unit = ((x - self.low) / self.span)[..., None]
        half = (unit.detach().clamp(0, 1) * self.halves).long().clamp_(max=self.halves - 1)
        rows = half + (self.halves - 2)
        slope, shift, near, far = (column.take(rows) for column in self.pieces)
        growth = torch.addcmul(shift, slope, unit).clamp(max=_FARTHEST).exp()
        return half >> 1, near / growth - far * growth


class Features(nn.Module, ABC):
    """Maps (..., inputs) to sparse features, whose design lies within `bounds` along each input.

    Attributes:
        size: The number of features.
        groups: (size,) numbers the separate GPs that the features expand.
    """

    REMEDY: ClassVar[str]  # For a design that does not fit in memory.
    groups: Tensor
    starts: Tensor

    def __init__(
        self,
        inputs: int,
        level: int,
        bounds: tuple[float, float] = (0.0, 1.0),
        lengthscale: float = 1.0,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        if min(inputs, level) < 1 or not (bounds[0] < bounds[1] and lengthscale > 0):
            raise SurrogateError(
                "Features need inputs, level and lengthscale above zero and rising bounds, not "
                f"{inputs}, {level}, {lengthscale} and {bounds}."
            )
        read_count("level", level, most=HIGHEST_LEVEL)
        self.inputs, (self.size, active) = inputs, self.counts(inputs, level)
        self.require_memory(inputs, level, 8 * (self.size + 3 * inputs * active + 24 * 2**level))
        self.along = _Dyadic(level, bounds, lengthscale, dtype)
        for name, table in self._tables(inputs, level).items():
            self.register_buffer(name, table, persistent=False)

    @classmethod
    def require_memory(cls, inputs: int, level: int, n_bytes: float) -> None:
        size = cls.counts(inputs, level)[0]
        task = f"A design of level {level} on {inputs} inputs, with {size:,} points,"
        require_memory(n_bytes, task, cls.REMEDY)

    @staticmethod
    @abstractmethod
    def counts(inputs: int, level: int) -> tuple[int, int]:
        """Return how many features there are, and how many of them are active in a row."""

    @abstractmethod
    def _tables(self, inputs: int, level: int) -> dict[str, Tensor]: ...

    @abstractmethod
    def _combined(self, cell: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Turn each input's cells and values into the indices and values of the features."""

    def forward(self, x: Tensor) -> Sparse:
        if x.ndim < 2 or x.shape[-1] != self.inputs:
            raise SurrogateError(f"x must have shape (rows, {self.inputs}), not {tuple(x.shape)}.")
        return Sparse(*self._combined(*self.along(x)), self.size)


class AdditiveFeatures(Features):
    """Each input's features on `dyadic_design`, side by side: a sum of one GP for each input."""

    REMEDY = "Use a lower level."

    @staticmethod
    def counts(inputs: int, level: int) -> tuple[int, int]:
        return inputs * (2**level - 1), inputs * level

    def _tables(self, inputs: int, level: int) -> dict[str, Tensor]:
        each, columns = 2**level - 1, torch.arange(inputs)
        starts = each * columns[:, None] + 2 ** torch.arange(level) - 1
        return {"groups": columns.repeat_interleave(each), "starts": starts}

    def _combined(self, cell: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        return (cell + self.starts).flatten(-2), value.flatten(-2)


class TensorFeatures(Features):
    """Products of the inputs' features on `sparse_grid`: one GP with the product kernel."""

    REMEDY = "Use additive layers (layers='additive') in place of tensor ones, or a lower level."
    halvings: Tensor

    @staticmethod
    def counts(inputs: int, level: int) -> tuple[int, int]:
        return sparse_grid_size(inputs, level), refinement_count(inputs, level)

    def _tables(self, inputs: int, level: int) -> dict[str, Tensor]:
        halvings = torch.tensor(np.column_stack(list(refinements(inputs, level))))
        counts, groups = 2 ** halvings.sum(dim=0), halvings.new_zeros(self.size)
        return {"groups": groups, "starts": counts.cumsum(0) - counts, "halvings": halvings}

    def _combined(self, cell: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        index, product = torch.zeros_like(self.starts), value.new_ones(())
        for column, halvings in enumerate(self.halvings):
            index = (index << halvings) + cell[..., column, :].index_select(-1, halvings)
            product = product * value[..., column, :].index_select(-1, halvings)
        return index + self.starts, product
