"""A trained deep GP as an even mixture of shallow ones, one for each draw of its hidden weights.

The draws are made once, so a row gets the same prediction on every call and in any batch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Moments, State
from surrogate_hub_backends.dmgp.features import Sparse
from surrogate_hub_backends.dmgp.linear import times
from surrogate_hub_backends.dmgp.network import FEATURES, DeepMarkovGP, Shape

_COMPONENTS = 64
_CHUNK_NUMBERS = 2**20
_FADING = 0.5  # The distance outside the data, in half ranges, over which they are forgotten.


def new_network(shape: Shape, batch_size: int, seed: int) -> DeepMarkovGP:
    """Return an untrained network, unless training it or predicting would not fit in memory."""
    kind, numbers = FEATURES[shape.layers], 0
    for inputs, outputs in shape.ends():
        size, active = kind.counts(inputs, shape.level)
        rows = max(batch_size, _COMPONENTS)
        numbers += 3 * _COMPONENTS * size * outputs + 4 * rows * active * (outputs + 2)
        kind.require_memory(inputs, shape.level, 8 * numbers)
    with torch.device("cpu"):
        return DeepMarkovGP(shape, torch.Generator().manual_seed(seed), torch.float64)


@contextmanager
def gradients(wanted: bool) -> Iterator[None]:
    """Record gradients or not, whatever mode the caller is in."""
    with torch.inference_mode(False), torch.set_grad_enabled(wanted):
        yield


class Box(NamedTuple):
    """The range of the training inputs, which the first layer's design spans."""

    centre: FloatArray
    radius: FloatArray

    @classmethod
    def around(cls, x: FloatArray) -> "Box":
        radius = np.ptp(x, axis=0) / 2
        return cls(x.min(axis=0) + radius, np.where(radius > 0, radius, 1.0))

    def nearest(self, x: FloatArray) -> tuple[Tensor, FloatArray]:
        """Return the nearest points of the box, in [-1, 1], and each one's correlation with x."""
        unit = (x - self.centre) / self.radius
        inside = np.ascontiguousarray(unit.clip(-1, 1))
        outside = np.abs(unit - inside).clip(max=1e3) / _FADING
        return torch.from_numpy(inside), np.exp(-np.vecdot(outside, outside) / 2)


@dataclass(frozen=True)
class DeepPosterior:
    """Outside the box the features would vanish, and the uncertainty with them.

    So there the function fades from its value on the box to a standard normal one.

    Attributes:
        weights: For each hidden layer, (components, size, outputs) draws.
    """

    native: DeepMarkovGP
    weights: list[Tensor]
    box: Box
    noise_variance: float

    @classmethod
    def of(cls, network: DeepMarkovGP, box: Box, noise_variance: float) -> "DeepPosterior":
        weights = []
        with gradients(False):
            for layer in network.hidden:  # Opposite pairs cancel the mean's first-order error.
                deviations = layer.linear.deviations(_COMPONENTS // 2)
                weights.append(layer.linear.mean + torch.cat([deviations, -deviations]))
        return cls(network, weights, box, noise_variance)

    def _chunks(self, rows: int, copies: int) -> list[slice]:
        shape = self.native.shape
        active = FEATURES[shape.layers].counts(max(shape.inputs, shape.width), shape.level)[1]
        return spans(0, rows, max(1, _CHUNK_NUMBERS // (active * copies)))

    def _last_features(self, x: Tensor) -> Sparse:
        """Return (components, m, active) features. Without hidden layers there is one component."""
        return self.native.last_features(x if self.weights else x[None], self.weights)

    def predict(self, x: FloatArray) -> Moments:
        inside, kept = self.box.nearest(x)
        mean, latent = np.empty((2, len(x)))
        with gradients(False):
            for rows in self._chunks(len(x), _COMPONENTS * self.native.shape.width):
                parts = self.native.last.linear.moments(self._last_features(inside[rows]))
                means, variances = (part[..., 0].numpy() for part in parts)
                mean[rows], latent[rows] = means.mean(0), variances.mean(0) + means.var(0)
        latent = kept**2 * latent + (1 - kept**2)
        return Moments(kept * mean, latent, np.full(len(x), self.noise_variance))

    def sample(self, x: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        inside, kept = self.box.nearest(x)
        last, draws = self.native.last.linear, np.empty((count, len(x)))
        components = torch.from_numpy(rng.integers(_COMPONENTS if self.weights else 1, size=count))
        normal = torch.from_numpy(rng.standard_normal((count, *last.mean.shape)))
        with gradients(False):
            weights = last.mean + last.log_std.exp() * normal
            for rows in self._chunks(len(x), _COMPONENTS * self.native.shape.width + count):
                indices, values, size = self._last_features(inside[rows])
                chosen = Sparse(indices[components], values[components], size)
                draws[:, rows] = times(chosen, weights)[..., 0].numpy()
        return kept * draws + np.sqrt(1 - kept**2) * rng.standard_normal((count, 1))

    def state(self) -> State:
        tensors = self.native.state_dict() | {f"draws{i}": w for i, w in enumerate(self.weights)}
        arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        settings = {"shape": self.native.shape._asdict(), "noise_variance": self.noise_variance}
        return State(arrays | self.box._asdict(), settings)

    @classmethod
    def from_state(cls, state: State) -> "DeepPosterior":
        def tensor(name: str) -> Tensor:
            return torch.from_numpy(np.array(state.arrays[name], dtype=np.float64))

        with gradients(False):
            network = new_network(Shape(**state.settings["shape"]), 1, seed=0)
            network.load_state_dict({name: tensor(name) for name in network.state_dict()})
            weights = [tensor(f"draws{i}") for i in range(len(network.hidden))]
        box = Box(*(state.arrays[name] for name in Box._fields))
        return cls(network, weights, box, state.settings["noise_variance"])
