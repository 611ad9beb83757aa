"""Kernel expansions f(x) = sum_j weights_j k(x, site_j), such as a posterior mean.

What depends only on the sites is worked out once, and functions of one kind share each array
operation. At a single point, the count of those operations is most of the cost.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from surrogate_hub.arrays import FloatArray

# For some of the functions, an (n, m) array to which its covariances with the sites are added.
Covariances = Mapping[int, FloatArray]
NONE: Covariances = {}


class Expansion(Protocol):
    """Some number p of functions, at the rows of x (m, d)."""

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        """Return the (p, m) values."""

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the values, and their (p, m, d) derivatives."""


class PairwiseExpansion(NamedTuple):
    """Serves any kernel, through its `pairs`."""

    kernel: Any
    values: FloatArray
    sites: FloatArray
    weights: FloatArray

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        matrix = self.kernel.pairs(self.values, x, self.sites).matrix
        for covariances in wanted.values():
            covariances += matrix.T
        return (matrix @ self.weights)[None]

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        pairs = self.kernel.pairs(self.values, x, self.sites)
        slopes = pairs.input_gradient(np.broadcast_to(self.weights, pairs.matrix.shape))
        return (pairs.matrix @ self.weights)[None], slopes[None]


class Joined(NamedTuple):
    """Several expansions, each of a group of the functions. `order` sorts those."""

    parts: Sequence[Expansion]
    groups: Sequence[list[int]]
    order: list[int]

    def __call__(self, x: FloatArray, wanted: Covariances = NONE) -> FloatArray:
        values = [
            part(x, {group.index(i): own for i, own in wanted.items() if i in group})
            for part, group in zip(self.parts, self.groups, strict=True)
        ]
        return np.concatenate(values).take(self.order, axis=0)

    def with_gradient(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        each = zip(*(part.with_gradient(x) for part in self.parts), strict=True)
        values, slopes = (np.concatenate(arrays).take(self.order, axis=0) for arrays in each)
        return values, slopes


def expand(kernels: Sequence[Any], sites: FloatArray, weights: FloatArray) -> Expansion:
    """Return a function for each of p kernels, at its own values, with weights (p, n)."""
    groups: dict[object, list[int]] = {}
    for i, kernel in enumerate(kernels):
        groups.setdefault((type(kernel), kernel.family) if kernel.family else i, []).append(i)
    parts = [
        kernels[group[0]].expansion([kernels[i] for i in group], sites, weights[group])
        for group in groups.values()
    ]
    order = np.argsort(np.concatenate([*groups.values()])).tolist()
    return parts[0] if len(parts) == 1 else Joined(parts, [*groups.values()], order)
