"""Problems on which a method chooses its own runs. Every input lies in [0, 1]."""

from functools import partial

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub_benchmarks.problems.formulas import branin_valleys
from surrogate_hub_benchmarks.problems.problem import Simulator, sequential

_HARTMANN_DEPTHS = np.array([1, 1.2, 3, 3.2])
# The steepness and the centre, in ten-thousandths, of each of four wells.
_HARTMANN_WELLS = {
    3: (
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    ),
    6: (
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    ),
}


def branin(x: FloatArray) -> FloatArray:
    """Branin's function on its usual domain, [-5, 10] × [0, 15]."""
    return 10 + branin_valleys(15 * x[:, 0] - 5, 15 * x[:, 1])


def hartmann(x: FloatArray) -> FloatArray:
    """Hartmann's function of three or six inputs."""
    steepness, centres = map(np.array, _HARTMANN_WELLS[x.shape[1]])
    return -np.exp(-(steepness * (x[:, None] - centres / 1e4) ** 2).sum(axis=2)) @ _HARTMANN_DEPTHS


def forrester(x: FloatArray) -> FloatArray:
    return (6 * x[:, 0] - 2) ** 2 * np.sin(12 * x[:, 0] - 4)


def franke(x: FloatArray) -> FloatArray:
    a, b = 9 * x.T
    return (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def gramacy_lee(x: FloatArray) -> FloatArray:
    """A dip beside a peak, in one corner of the otherwise flat [-2, 6]²."""
    a, b = 8 * x.T - 2
    return a * np.exp(-(a**2) - b**2)


def corner_front(x: FloatArray) -> FloatArray:
    """A gentle slope, and a steep step along a quarter circle around the origin."""
    return 0.5 * x[:, 1] * np.sin(3 * x[:, 0]) + 0.5 * np.tanh((0.4 - np.hypot(*x.T)) / 0.05)


def _constant_noise(std: float, x: FloatArray) -> FloatArray:
    return np.full(len(x), std)


def _wave_noise(x: FloatArray) -> FloatArray:
    return 1.1 + np.sin(2 * np.pi * x[:, 0])


def _fanning_noise(x: FloatArray) -> FloatArray:
    return 0.01 + 0.19 * x.mean(axis=1) ** 2


PROBLEMS = (
    sequential(
        "minimize-branin",
        "Minimise Branin's function, from 6 runs",
        30,
        Simulator(branin, 2, 6, minimum=5 / (4 * np.pi)),
    ),
    sequential(
        "minimize-hartmann-6d",
        "Minimise Hartmann's function, from 12 runs",
        60,
        Simulator(hartmann, 6, 12, minimum=-3.32236801141551),
    ),
    sequential(
        "minimize-hartmann-3d-noisy",
        "The same with three inputs and noise of 0.15, from 8 runs",
        40,
        Simulator(hartmann, 3, 8, partial(_constant_noise, 0.15), minimum=-3.86277978733266),
    ),
    sequential(
        "learn-forrester-noisy",
        "Learn Forrester's function under noise of 0.1 to 2.1, from 10 pairs of runs",
        60,
        Simulator(forrester, 1, 10, _wave_noise, replicates=2),
    ),
    sequential(
        "learn-franke-noisy",
        "Learn Franke's function under noise of 0.01 to 0.2, from 20 pairs of runs",
        80,
        Simulator(franke, 2, 20, _fanning_noise, replicates=2),
    ),
    sequential(
        "learn-gramacy-lee",
        "Learn a dip and a peak in a flat plain, from 15 runs",
        40,
        Simulator(gramacy_lee, 2, 15),
    ),
    sequential(
        "learn-corner-front",
        "Learn a steep curved step in a slope, from 20 runs",
        60,
        Simulator(corner_front, 2, 20),
    ),
)
