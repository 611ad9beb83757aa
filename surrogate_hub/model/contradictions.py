"""Finding gradients that the runs contradict: a wrong sign or unit, a swap, or a failed solve.

The trapezoidal rule between near runs proposes repairs. It also fails on a response that is merely
rough, so each repair counts only if a pilot bears it out.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, nonzero_ranges, root_mean_square
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.pilot import LEAST_PILOT_SETTINGS, Pilot
from surrogate_hub.model.slope_pilot import SlopePilot
from surrogate_hub.model.slopes import Contradiction, chain_factors
from surrogate_hub.model.transforms import Transform
from surrogate_hub.model.trapezoids import Trapezoids
from surrogate_hub.text import significant

Table: TypeAlias = tuple[FloatArray, FloatArray, FloatArray]  # Checked rows, y and its gradients.

LEAST_RUNS = 4
_MOST_RUNS = 400
# A repair must gain this in log likelihood and not spoil the held-out error, or else divide that
# error by _FAR_BETTER. Repairs of the true gradients of rough functions divided it by up to 2.5.
_FIRM_EVIDENCE, _NO_WORSE, _FAR_BETTER = 10.0, 0.6, 3.0
# Factors within this ratio of 1 are no fault. Its logarithm grows by _ROUGHNESS times the squared
# held-out error over the spread: true gradients of a response with a jump seem 4 times too small.
_SAME, _ROUGHNESS = 1.3, 16.0
# A failed solve: so many times the usual gradient, and the outputs' range across the inputs'.
_STEEP = 100
# The noise that gradients force on the values: over their spread, and their own held-out error.
_MUCH_NOISE, _FORCED_NOISE = 0.2, 3.0


def too_steep(x: FloatArray, z: FloatArray, slopes: FloatArray) -> IntArray:
    """Return the runs whose slopes, (n, encoded columns), dwarf all that the others show."""
    sizes = np.fmax.reduce(np.abs(slopes * nonzero_ranges(x)), axis=1)
    if np.count_nonzero(known := ~np.isnan(sizes)) < LEAST_RUNS:
        return np.empty(0, np.intp)
    usual = np.quantile(sizes[known], 0.75, method="lower")
    return np.flatnonzero(sizes > _STEEP * max(usual, np.ptp(z)))


def _proposed(encoding: Encoding, transform: Transform, runs: Table) -> tuple[IntArray, FloatArray]:
    """Return `Trapezoids.repair`, by input."""
    rows = np.argsort(np.isnan(runs[2]).all(axis=1), kind="stable")[:_MOST_RUNS]
    (x, y, gradients), inputs = (each[rows] for each in runs), encoding.inputs
    factors = chain_factors(encoding, transform, x, y)[:, inputs]
    rule = Trapezoids(encoding.expand(x), transform.forward(y), gradients[:, inputs], factors)
    (sources, scales), first = rule.repair(), np.unique(inputs, return_index=True)[1]
    return inputs[sources[first]], scales[first]


def _steps(sources: IntArray, factors: FloatArray) -> Iterator[tuple[BoolArray, float | None]]:
    """Yield the inputs of each part of a repair, with their factor, or None for all the swaps."""
    if (is_swapped := sources != np.arange(len(sources))).any():
        yield is_swapped, None
    for factor in np.unique(factors).tolist():
        if not 1 / _SAME < factor < _SAME:
            yield factors == factor, factor


def _fault(factor: float | None, tolerance: float) -> str:
    if factor is None:
        return "swapped"
    faults = []
    if abs(size := np.log(abs(factor) + 1e-300)) > tolerance:
        times = significant(np.exp(abs(size)), 2)
        faults.append(f"about {times} times too {'small' if size > 0 else 'large'}")
    return " and ".join(faults + ["of the wrong sign"] * (factor < 0))


def find_contradictions(
    encoding: Encoding, transform: Transform, runs: Table, sample: Table
) -> list[Contradiction]:
    """Take all the runs, and as many of them as a pilot can afford."""
    (x, y, gradients), (sources, factors) = sample, _proposed(encoding, transform, runs)
    z, own, faults = transform.forward(y), np.arange(len(sources)), np.full(len(sources), "")

    def repaired(sources: IntArray, factors: FloatArray) -> tuple[SlopePilot, float, float]:
        """Return a pilot, the log likelihood of the table as given, and the held-out error."""
        pilot = SlopePilot(encoding, transform, x, y, slopes := gradients[:, sources] * factors)
        jacobian = np.count_nonzero(~np.isnan(slopes), axis=0) @ np.log(np.abs(factors) + 1e-300)
        error = np.abs(z - pilot.left_out.location).mean() / pilot.scale
        return pilot, pilot.evidence + jacobian, float(error) + 1e-12

    pilot, evidence, error = repaired(sources, factors)
    for inputs, factor in _steps(sources, factors):
        undone = (own, factors) if factor is None else (sources, np.where(inputs, 1.0, factors))
        other, other_evidence, other_error = repaired(*undone)
        # Heavy-tailed noise alone makes some swap or other likelier.
        is_likelier = evidence > other_evidence + _FIRM_EVIDENCE + len(z) * (factor is None)
        fault = ""
        if other_error > _FAR_BETTER * error and len(z) >= LEAST_PILOT_SETTINGS:
            fault = _fault(factor, np.log(_SAME))
        elif is_likelier and other_error > _NO_WORSE * error:
            fault = _fault(factor, np.log(_SAME) + _ROUGHNESS * error**2)
        if fault:
            faults = np.where(inputs & (faults == ""), fault, faults)
        else:
            (sources, factors), pilot, evidence, error = undone, other, other_evidence, other_error
    if _forces_noise(pilot, encoding.expand(x), z):
        faults = np.full(len(faults), "at odds with the values")
    faults[np.isnan(runs[2]).all(axis=0)] = ""
    return [
        Contradiction(fault, np.flatnonzero(faults == fault).tolist(), [])
        for fault in dict.fromkeys(faults.tolist())
        if fault
    ]


def _forces_noise(pilot: SlopePilot, x: FloatArray, z: FloatArray) -> bool:
    """Say whether the pilot follows the gradients only by taking the values for noise."""
    noise = pilot.scale * np.sqrt(pilot.noise_variance)
    if noise < _MUCH_NOISE * pilot.scale or len(z) < LEAST_PILOT_SETTINGS:
        return False
    if len(z) < 3 * x.shape[1]:  # The values' own pilot would flatter itself.
        return bool(noise > 1.2 * pilot.scale)
    return bool(noise > _FORCED_NOISE * root_mean_square(z - Pilot(x, z).left_out.location))
