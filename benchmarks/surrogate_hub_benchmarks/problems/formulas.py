"""Problems that need no data and no library. Every input lies in [0, 1]."""

import numpy as np
from numpy.random import Generator

from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks.problems.problem import Problem, Split, simulated

_CUSTOMERS = 100


def branin_valleys(a: FloatArray, b: FloatArray) -> FloatArray:
    """Branin's function, less its constant 10."""
    valley = b - 5.1 * (a / (2 * np.pi)) ** 2 + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)


def branin(x: FloatArray) -> FloatArray:
    """The rescaled Branin function of GP tutorials, whose first input runs from 0 to 15."""
    return (branin_valleys(15 * x[:, 0], 15 * x[:, 1]) - 44.81) / 51.95


def _noisy_branin(x: FloatArray, rng: Generator) -> FloatArray:
    weak = 0.1 * x[:, 2] if x.shape[1] > 2 else 0
    return rng.normal(branin(x) + weak, 0.01)


def _oscillator(x: FloatArray, rng: Generator) -> FloatArray:
    """A unit mass with stiffness 4 and damping 0.4, over 15 seconds."""
    t = 15 * x[:, 0]
    return rng.normal(2 * np.exp(-0.2 * t) * np.cos(np.sqrt(4 - 0.2**2) * t), 0.05)


def _sine(x: FloatArray, rng: Generator) -> FloatArray:
    return rng.normal(np.sin(2 * np.pi * x[:, 0]), 0.2)


def _sine_against_truth(size: int, seed: int) -> Split:
    """Evenly spaced noisy runs, tested on the sine itself, so only the error means anything."""
    rng, x_test = stream(seed), np.linspace(0, 1, 50)[:, None]
    x = (np.arange(size)[:, None] + rng.random()) / size
    return Split(x, _sine(x, rng), x_test, np.sin(2 * np.pi * x_test[:, 0]))


def _jump(x: FloatArray, rng: Generator) -> FloatArray:
    """The jump lies across all the inputs."""
    return rng.normal(np.sin(5 * x[:, 0]) + 1.5 * (x.mean(axis=1) > 0.4), 0.05)


def _chirp(x: FloatArray, rng: Generator) -> FloatArray:
    return rng.normal(np.sin(1.5 / (x[:, 0] + 0.08)), 0.05)


def _fanning_sine(x: FloatArray, rng: Generator) -> FloatArray:
    return rng.normal(np.sin(2 * np.pi * x[:, 0]), 0.03 + 0.6 * x[:, 0] ** 2)


def _queue(x: FloatArray, rng: Generator) -> FloatArray:
    """The mean wait at one server, by Lindley's recursion, given its load and its variability."""
    load, shape = 0.3 + 0.6 * x[:, 0], 1 + 3 * x[:, 1]
    wait, total = np.zeros((2, len(x)))
    for _ in range(_CUSTOMERS):
        wait = np.maximum(wait + rng.gamma(shape, 1 / shape) - rng.exponential(1 / load), 0)
        total += wait
    return total / _CUSTOMERS


def _waves(x: FloatArray, rng: Generator) -> FloatArray:
    """Each input interacts with the next, and matters less than the one before."""
    return rng.normal(
        np.sin(4 * x + 2 * np.roll(x, -1, 1)) @ (1 / (1 + np.arange(x.shape[1]))), 0.01
    )


PROBLEMS = (
    Problem("branin", "Branin function with slight noise", 30, simulated(_noisy_branin, 2)),
    Problem("branin-inert", "Branin, a weak and an inert input", 40, simulated(_noisy_branin, 4)),
    Problem("oscillator", "Damped oscillation with noise", 50, simulated(_oscillator, 1)),
    Problem("sine", "Sine with constant noise", 100, simulated(_sine, 1)),
    Problem("sine-replicated", "The same, five runs per setting", 50, simulated(_sine, 1, 5)),
    Problem("sine-truth", "The noisy sine, tested without its noise", 100, _sine_against_truth),
    Problem("jump", "Sine with a jump", 200, simulated(_jump, 1)),
    Problem("jump-2d", "Sine with an oblique jump", 400, simulated(_jump, 2)),
    Problem("chirp", "Waves whose length changes a hundredfold", 300, simulated(_chirp, 1)),
    Problem("sine-fanning", "Sine whose noise grows 20-fold", 150, simulated(_fanning_sine, 1)),
    Problem("queue", "Simulated queue, five runs per setting", 400, simulated(_queue, 2, 5)),
    *(
        Problem(f"waves-{d}d", f"Coupled sines of {d} inputs", 200, simulated(_waves, d))
        for d in (2, 5, 8, 10, 20, 50)
    ),
)
