"""Layers of sparse GPs, stacked into a deep one."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from surrogate_hub.arguments import read_count
from surrogate_hub_backends.dmgp.features import (
    HIGHEST_LEVEL,
    AdditiveFeatures,
    Features,
    Sparse,
    TensorFeatures,
)
from surrogate_hub_backends.dmgp.linear import FlipoutLinear, times

FEATURES: dict[str, type[Features]] = {"additive": AdditiveFeatures, "tensor": TensorFeatures}


class Shape(NamedTuple):
    """The sizes of a network.

    Attributes:
        depth: The number of layers.
        width: The outputs of each layer but the last.
        layers: A key of FEATURES.
    """

    inputs: int
    depth: int
    width: int
    level: int
    layers: str

    def ends(self) -> Iterator[tuple[int, int]]:
        """Yield each layer's numbers of inputs and outputs."""
        return pairwise([self.inputs, *[self.width] * (self.depth - 1), 1])


class MarkovLayer(nn.Module):
    """GPs of inputs in [-1, 1], each around a linear trend, with learned variances.

    Without the trend a stack starts as a constant, through which no gradient passes.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        level: int,
        kind: type[Features] = AdditiveFeatures,
        generator: torch.Generator | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        read_count("level", level, most=HIGHEST_LEVEL)
        edge = 2**level / max(2**level - 2, 1)  # The outermost points then lie at -1 and 1.
        # A product of many correlations would otherwise be near zero everywhere.
        lengthscale = 2.0 * (inputs if kind is TensorFeatures else 1)
        self.features = kind(inputs, level, (-edge, edge), lengthscale, dtype)
        groups = self.features.groups
        groups = torch.cat([groups, groups.max() + 1 + torch.arange(inputs + 1)])
        self.linear = FlipoutLinear(len(groups), outputs, groups, generator, dtype)

    @property
    def slopes(self) -> Tensor:
        """The trend's (inputs, outputs) mean slopes, to be overwritten with a start."""
        return self.linear.mean.detach()[self.features.size : -1]

    def expand(self, x: Tensor) -> Sparse:
        return self.features(x).followed_by(nn.functional.pad(x, (0, 1), value=1.0))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.expand(x))


def _squashed(hidden: Tensor) -> Tensor:
    """Bring a layer's outputs into the next one's design, each row by itself."""
    return torch.tanh(hidden / 2)


class DeepMarkovGP(nn.Module):
    """Maps (n, inputs) in [-1, 1] to a draw of the (n, 1) outputs."""

    def __init__(
        self,
        shape: Shape,
        generator: torch.Generator | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.shape, kind = shape, FEATURES[shape.layers]
        self.stack = [
            MarkovLayer(*ends, shape.level, kind, generator, dtype) for ends in shape.ends()
        ]
        *self.hidden, self.last = self.stack
        for index, layer in enumerate(self.stack):
            self.add_module(f"layer{index}", layer)
        for first in self.hidden[:1]:  # Random projections of the inputs.
            first.slopes.div_(first.slopes.norm(dim=0))
        for later in self.hidden[1:]:  # About the identity, once squashed.
            later.slopes.add_(2 * torch.eye(shape.width))

    def last_features(self, x: Tensor, weights: Sequence[Tensor] | None = None) -> Sparse:
        """Pass x through the hidden layers: by Flipout, or under a stack of weights for each."""
        for index, layer in enumerate(self.hidden):
            x = _squashed(layer(x) if weights is None else times(layer.expand(x), weights[index]))
        return self.last.expand(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.last.linear(self.last_features(x))

    def kl(self) -> Tensor:
        return torch.stack([layer.linear.kl() for layer in self.stack]).sum()
