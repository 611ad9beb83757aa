"""Reliability problems: otbenchmark's of up to ten inputs, and the oscillator of AK-MCS.

Each fails where its function is negative. The probabilities are those of otbenchmark 0.2.1, but
for four that are 2% to 7% off there: RP60 (0.0456), RP77 (2.87e-7), RP107 (2.92e-7) and RP111
(7.65e-7). tests/benchmarks/test_limit_states.py integrates those.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gumbel_r, lognorm, norm, uniform


class LimitState(NamedTuple):
    """`function` takes an array for each input."""

    distributions: list[Any]
    function: Callable[..., Any]
    probability: float


def _lognormal(mean: float, std: float) -> Any:
    variance = np.log1p((std / mean) ** 2)
    return lognorm(variance**0.5, scale=mean * np.exp(-variance / 2))


def _gumbel(mean: float, std: float) -> Any:
    scale = std * 6**0.5 / np.pi
    return gumbel_r(mean - np.euler_gamma * scale, scale)


def _least(*branches: Any) -> Any:
    return np.minimum.reduce(branches)


def _four_branch(a: Any, b: Any) -> Any:
    return _least(3 + 0.1 * (a - b) ** 2 - abs(a + b) / 2**0.5, 7 / 2**0.5 - abs(a - b))


def _oscillator(mass: Any, c1: Any, c2: Any, reach: Any, force: Any, time: Any) -> Any:
    return 3 * reach - abs(2 * force / (c1 + c2) * np.sin(np.sqrt((c1 + c2) / mass) * time / 2))


def _rp38(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
    top = d * d - 4 * e * f * g * g + d * (f + 4 * e + 2 * f * g)
    return 15.59e4 - a * b**3 / (2 * c**3) * top / (d * e * (d + f + 2 * f * g))


def _rp55(a: Any, b: Any) -> Any:
    return _least(0.2 + 0.6 * (a - b) ** 4 - abs(a - b) / 2**0.5, 5 / 2**0.5 - 2.2 - abs(a - b))


def _rp57(a: Any, b: Any) -> Any:
    return _least(np.maximum(b**3 - a * a + 3, 2 - a - 8 * b), (a + 3) ** 2 + (b + 3) ** 2 - 4)


def _rp60(a: Any, b: Any, c: Any, d: Any, load: Any) -> Any:
    shared, alone = _least(b, c, d) - load / 2, np.maximum(d, _least(b, c)) - load
    return _least(a - load, np.maximum(shared, alone))


def _rp91(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    linear = 0.847 + 0.96 * b + 0.986 * c - 0.216 * d
    squares = 0.077 * b * b + 0.11 * c * c + 7 / 378 * d * d - b * c - 0.106 * b * d - 0.11 * c * d
    stress = np.maximum(np.sqrt(c * c + d * d - c * d + 3 * e * e), abs(d))
    return _least(linear + squares, 84000 * a / stress - 1)


def _rp110(a: Any, b: Any) -> Any:
    return _least(np.where(a > 3.5, 4 - a, 0.85 - a / 10), np.where(b > 2, 0.5 - b / 10, 2.3 - b))


_N = norm()
_STRENGTHS = [_lognormal(mean, mean / 10) for mean in (2200, 2100, 2300, 2000)]
_TABLE: dict[str, tuple[list[Any], Callable[..., Any], float]] = {
    "four_branch": ([_N] * 2, _four_branch, 2.222795e-3),
    "oscillator": (
        [*map(norm, (1, 1, 0.1, 0.5, 1, 1), (0.05, 0.1, 0.01, 0.05, 0.2, 0.2))],
        _oscillator,
        2.86e-2,
    ),
    "r_minus_s": ([norm(4), norm(2)], lambda r, s: r - s, 7.86496e-2),
    "axial_beam": (
        [_lognormal(300, 30), norm(75000, 5000)],
        lambda r, force: r - force / (100 * np.pi),
        2.91982e-2,
    ),
    "rp8": (
        [_lognormal(120, 12)] * 4 + [_lognormal(50, 10), _lognormal(40, 8)],
        lambda a, b, c, d, e, f: a + 2 * b + 2 * c + d - 5 * e - 5 * f,
        7.89794e-4,
    ),
    "rp14": (
        [uniform(70, 10), norm(39, 0.1), _gumbel(1500, 350), norm(400, 0.1), norm(250000, 35000)],
        lambda a, b, c, d, e: a - 32 / (np.pi * b**3) * np.hypot(c * d / 4, e),
        7.7285e-4,
    ),
    "rp22": ([_N] * 2, lambda a, b: 2.5 - (a + b) / 2**0.5 + 0.1 * (a - b) ** 2, 4.207306e-3),
    "rp24": (
        [norm(10, 3)] * 2,
        lambda a, b: 2.5 - 0.2357 * (a - b) + 0.00463 * (a + b - 20) ** 4,
        2.86e-3,
    ),
    "rp25": ([_N] * 2, lambda a, b: np.maximum(a * a - 8 * b + 16, b - 16 * a + 32), 4.14857e-5),
    "rp28": ([norm(78064, 11710), norm(0.0104, 0.00156)], lambda a, b: a * b - 146.14, 1.45329e-7),
    "rp31": ([_N] * 2, lambda a, b: 2 - b + 256 * a**4, 3.22668e-3),
    "rp33": ([_N] * 3, lambda a, b, c: _least(3 * 3**0.5 - a - b - c, 3 - c), 2.57e-3),
    "rp35": (
        [_N] * 2,
        lambda a, b: _least(2 - b + np.exp(-0.1 * a * a) + (0.2 * a) ** 4, 4.5 - a * b),
        3.478946e-3,
    ),
    "rp38": ([norm(m, m / 10) for m in (350, 50.8, 3.81, 173, 9.38, 33.1, 0.036)], _rp38, 8.1e-3),
    "rp53": (
        [norm(1.5), norm(2.5)],
        lambda a, b: np.sin(2.5 * a) + 2 - (a * a + 4) * (b - 1) / 20,
        3.13e-2,
    ),
    "rp55": ([uniform(-1, 2)] * 2, _rp55, 0.560014),
    "rp57": ([_N] * 2, _rp57, 2.84e-2),
    "rp60": ([*_STRENGTHS, _lognormal(1200, 480)], _rp60, 4.484e-2),
    "rp75": ([_N] * 2, lambda a, b: 3 - a * b, 9.819299e-3),
    "rp77": (
        [norm(10, 0.5), _N, norm(4)],
        lambda a, b, c: np.where(c <= 5, a - b - c, c - b),
        2.691e-7,
    ),
    "rp89": ([_N] * 2, lambda a, b: _least(8 - a * a - b, 6 - a / 5 - b), 5.43e-3),
    "rp91": (
        [*map(norm, (0.07433, 0.1, 13, 4751, -684), (0.005, 0.01, 60, 48, 11))],
        _rp91,
        6.97e-4,
    ),
    "rp107": ([_N] * 10, lambda *x: 5 * 10**0.5 - sum(x), 2.8665e-7),
    "rp110": ([_N] * 2, _rp110, 3.19e-5),
    "rp111": ([_N] * 2, lambda a, b: 12.5 - abs(a * b), 8.035e-7),
}
LIMIT_STATES = {name: LimitState(*parts) for name, parts in _TABLE.items()}
