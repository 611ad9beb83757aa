"""The options of the `dmgp` backend, and its fit."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import torch

from surrogate_hub.arguments import read_count
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import State
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter
from surrogate_hub_backends.dmgp.features import HIGHEST_LEVEL
from surrogate_hub_backends.dmgp.network import Shape
from surrogate_hub_backends.dmgp.posterior import Box, DeepPosterior, gradients, new_network
from surrogate_hub_backends.dmgp.training import Schedule, train

# A sparse grid grows far faster with both than a row of dyadic designs does.
_WIDTH_AND_TOP_LEVEL = {"additive": (6, 7), "tensor": (3, 4)}
_ROWS_PER_POINT = 5
_LIMITS = {"depth": 20, "width": 1000, "level": HIGHEST_LEVEL, "steps": 10**9, "batch_size": 10**9}


@dataclass(frozen=True)
class DeepGP:
    """A deep Markov GP, trained variationally.

    Attributes:
        depth: The number of GP layers; 1 is a shallow GP.
        width: The outputs of each hidden layer.
        level: Each input gets 2^level - 1 inducing points. By default it rises with the rows,
            since more points than they can settle only follow the noise.
        layers: "additive" or "tensor".
        steps: Of Adam. By default 200 and two for each row, up to 5,000.
    """

    depth: int = 2
    width: int | None = None
    level: int | None = None
    layers: str = "additive"
    noise: Parameter = field(default_factory=Parameter)
    steps: int | None = None
    batch_size: int = 256
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        if self.layers not in tuple(_WIDTH_AND_TOP_LEVEL):
            raise SurrogateError(f"layers must be 'additive' or 'tensor', not {self.layers!r}.")
        for name, most in _LIMITS.items():
            if (value := getattr(self, name)) is not getattr(DeepGP, name):
                read_count(name, value, most=most)
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < np.inf):
            raise SurrogateError(f"learning_rate must be positive, not {self.learning_rate!r}.")

    def _shape(self, rows: int, inputs: int) -> Shape:
        width, top = _WIDTH_AND_TOP_LEVEL[self.layers]
        level = min(max(int(np.log2(rows / _ROWS_PER_POINT)), 3), top)
        width, level = int(self.width or width), int(self.level or level)
        return Shape(inputs, int(self.depth), width, level, self.layers)

    def fit(
        self,
        x: FloatArray,
        y: FloatArray,
        *,
        rng: np.random.Generator,
        noise_variance: FloatArray | None = None,
    ) -> DeepPosterior:
        steps = self.steps or min(200 + 2 * len(y), 5000)
        schedule = Schedule(steps, min(int(self.batch_size), len(y)), self.learning_rate)
        box, seed = Box.around(x), int(rng.integers(2**63))
        with gradients(True):
            network = new_network(self._shape(*x.shape), schedule.batch_size, seed)
            inputs, outputs = box.nearest(x)[0], torch.from_numpy(y.copy())
            noise = (
                self.noise if noise_variance is None else torch.from_numpy(noise_variance.copy())
            )
            level = train(network, inputs, outputs, noise, schedule, rng)
        return DeepPosterior.of(network, box, level)

    @staticmethod
    def restore(state: State) -> DeepPosterior:
        for name in ("depth", "width", "level"):  # Before anything of that size is built.
            read_count(name, state.settings["shape"][name], most=_LIMITS[name])
        return DeepPosterior.from_state(state)
