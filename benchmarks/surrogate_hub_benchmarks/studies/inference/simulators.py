"""Toy simulators whose inputs are inferred. Each maps (m, d) points of the unit cube to (m, N)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray


def _two_modes(u: FloatArray) -> FloatArray:
    a, b = (2 * u - 1).T
    return np.column_stack([np.cos(2.5 * a) + 0.3 * b + 0.02 * a, np.exp(b) * (1 + a * a)])


def _reactor(u: FloatArray) -> FloatArray:
    """A -> B -> C: the amounts of A and B at two times."""
    first, second, start = 0.5 * 8 ** u[:, :1], 0.05 * 8 ** u[:, 1:2], 1 + u[:, 2:]
    a, b = (start * np.exp(-rate * np.array([0.5, 3.0])) for rate in (first, second))
    return np.column_stack([a, first / (first - second) * (b - a)])


def _parachute(u: FloatArray, time: FloatArray) -> FloatArray:
    """The distance fallen under quadratic drag, after a delay."""
    gravity, speed, delay = 6 + 8 * u[:, :1], 3 * 6 ** u[:, 1:2], 0.25 * u[:, 2:]
    return speed**2 / gravity * np.log(np.cosh(gravity * (0.3 + 2.7 * time - delay) / speed))


def _oscillator(u: FloatArray) -> FloatArray:
    time = np.linspace(0.05, 3, 60)
    return (1 + u[:, :1]) * np.exp(-(0.2 + u[:, 1:2]) * time) * np.cos((2 + 3 * u[:, 2:]) * time)


def _eight_inputs(u: FloatArray) -> FloatArray:
    """Six outputs leave two curved combinations open."""
    z = (u - 0.5) @ np.random.default_rng(8).standard_normal((8, 6))
    return z + 0.4 * np.sin(2 * np.roll(z, 1, axis=1)) * u[:, :6]


@dataclass(frozen=True)
class Toy:
    """With `settings`, the simulator takes them too, and the model has one output."""

    description: str
    inputs: int
    function: Callable[..., FloatArray]
    error: float
    runs: tuple[int, int]  # For a good surrogate, and for a poor one.
    settings: tuple[float, ...] = ()

    def __call__(self, unit: FloatArray) -> FloatArray:
        return self.function(unit, *[np.array(self.settings)] * bool(self.settings))

    @property
    def priors(self) -> dict[str, tuple[float, float]]:
        return {f"x{i + 1}": (0.0, 1.0) for i in range(self.inputs)}

    def design(self, size: int, seed: int) -> FloatArray:
        return np.asarray(
            sh.design([(0, 1)] * (self.inputs + bool(self.settings)), size, seed=seed)
        )

    def model(self, size: int, seed: int) -> sh.Model:
        x = self.design(size, seed)
        y = self.function(x[:, :-1], x[:, -1:])[:, 0] if self.settings else self(x)
        return sh.fit(x, y, seed=seed)

    def experiment(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Draw the true inputs from the prior, and measure."""
        exact = self(truth := rng.random((1, self.inputs)))[0]
        return truth[0], exact + self.error * rng.standard_normal(len(exact))

    def table(self, values: FloatArray) -> Any:
        return {f"x{self.inputs + 1}": self.settings, "y": values} if self.settings else values

    def rows(self, unit: FloatArray) -> FloatArray:
        """Return the model's inputs for each point, at each setting."""
        if not self.settings:
            return unit
        return np.c_[unit.repeat(len(self.settings), axis=0), np.tile(self.settings, len(unit))]


TOYS = {
    "two_modes": Toy("Two scalars that nearly mirror an input", 2, _two_modes, 0.02, (60, 12)),
    "reactor": Toy("Four scalars of two reactions", 3, _reactor, 0.005, (120, 12)),
    "parachute": Toy(
        "One scalar at eight settings", 3, _parachute, 0.05, (250, 24), tuple(np.linspace(0, 1, 8))
    ),
    "oscillator": Toy("A curve of 60 values", 3, _oscillator, 0.03, (120, 15)),
    "eight_inputs": Toy("Six scalars of eight inputs", 8, _eight_inputs, 0.1, (300, 30)),
}
