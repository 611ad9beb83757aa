"""Maximising the evidence lower bound in mini-batches, with the noise learned along the way."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Parameter
from surrogate_hub_backends.dmgp.network import DeepMarkovGP

# Shares of the steps. The prior is eased in, or it would prune weights before they find a use.
_WARMING, _COOLING = 0.3, 0.4
_NOISE_UPDATE = 0.1
_LEAST_NOISE = 1e-8


class Schedule(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float


def train(
    network: DeepMarkovGP,
    x: Tensor,
    y: Tensor,
    noise: Parameter | Tensor,
    schedule: Schedule,
    rng: np.random.Generator,
) -> float:
    """Train on x (n, d) and y (n,), whose noise may be known by row. Return a new run's noise."""
    _start_along_the_trend(network, x, y)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    level = (
        _updated(noise, noise.value or 1.0) if isinstance(noise, Parameter) else noise.mean().item()
    )
    for step, rows in zip(range(schedule.steps), _batches(len(y), schedule, rng), strict=False):
        # The last layer is linear, so its weights are averaged over exactly.
        mean, variance = network.last.linear.moments(network.last_features(x[rows]))
        errors = (mean[:, 0] - y[rows]).square() + variance[:, 0]
        if isinstance(noise, Parameter):  # The best noise is the mean of these errors.
            level = _updated(noise, level + _NOISE_UPDATE * (errors.mean().item() - level))
        stated = level if isinstance(noise, Parameter) else noise[rows]
        prior_weight = min(1, (step + 1) / schedule.steps / _WARMING) / len(y)
        loss = (errors / (stated + _LEAST_NOISE)).mean() / 2 + prior_weight * network.kl()
        if not loss.isfinite():
            raise SurrogateError(
                f"Training diverged at a learning_rate of {schedule.learning_rate:g}. Lower it."
            )
        cooled = min(1, (1 - step / schedule.steps) / _COOLING)
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * cooled
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return level


def _updated(noise: Parameter, level: float) -> float:
    if noise.fixed:
        return noise.value or 0.0
    return min(max(level, noise.bounds[0] or 0), noise.bounds[1] or np.inf)


def _start_along_the_trend(network: DeepMarkovGP, x: Tensor, y: Tensor) -> None:
    """Point one hidden unit up the slope of y, which a random direction seldom finds."""
    slope = np.linalg.lstsq((x - x.mean(dim=0)).numpy(), y.numpy())[0]
    if network.hidden and slope.any():
        network.hidden[0].slopes[:, 0] = torch.from_numpy(slope / np.linalg.norm(slope))


def _batches(n: int, schedule: Schedule, rng: np.random.Generator) -> Iterator[Tensor]:
    """Yield the rows of nearly equal batches without end, each row once in a pass."""
    while True:
        yield from torch.from_numpy(rng.permutation(n)).tensor_split(-(-n // schedule.batch_size))
