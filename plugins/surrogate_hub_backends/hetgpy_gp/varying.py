"""hetGP's fit of noise that varies with the inputs (Binois, Gramacy and Ludkovski, 2018)."""

from typing import Any

import numpy as np
from hetgpy import hetGP

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Settings
from surrogate_hub.contract.field import NoiseField
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.hetgpy_gp.conventions import MODULES, Correlation, known_mean
from surrogate_hub_backends.library_gp.interface import Predictor
from surrogate_hub_backends.library_gp.posterior import ExactLibraryPosterior
from surrogate_hub_backends.library_gp.quiet import silenced


def fit_varying(
    runs: TrainingData, kernel: Kernel, start: FloatArray, terms: int, steps: int, floor: float
) -> Any:
    """Return a hetGP started at the values for constant noise, or None if it finds no better."""
    correlation, settings = Correlation.of(kernel), runs.settings()
    if len(settings) < 3 or not np.ptp(runs.y) > 0:  # Too little for its start values.
        return None
    low, high = _limits(kernel, start[:-2], settings)
    theta, lower, upper = map(correlation.theta, (np.clip(start[:-2], low, high), low, high))
    known: dict[str, Any] = {"beta0": known_mean(terms)}
    if (low == high).all():
        known["theta"] = theta
    with silenced(MODULES):
        try:
            model = hetGP().mle(
                *(*correlation.design(settings, runs.y), lower, upper),
                known=known,
                init={"theta": theta, "g_H": float(np.clip(start[-1] / start[-2], floor, 100))},
                covtype=correlation.covtype,
                maxit=steps,
                noiseControl={"g_max": 100.0},
                settings={"trace": -1, "factr": 1e7},  # Both are fresh: `mle` writes into them.
            )
        except np.linalg.LinAlgError:
            return None
    # Where constant noise is likelier, `mle` turns the object into a homGP.
    if not (isinstance(model, hetGP) and model.nu_hat > 0 and np.isfinite(model.ll_non_pen)):
        return None
    model.Kgi = None  # That of the search's last trial; `predict` makes the right one.
    model.predict(model.X0[:1], nugs_only=True)
    return model


def _limits(kernel: Kernel, start: FloatArray, settings: Settings) -> FloatArray:
    """Return the lengthscales' lower and upper bounds.

    The noise's lengthscales are multiples of these, so the default upper bound is short enough
    to let the noise vary along an input that does not move the mean.
    """
    ranges, limits = np.ptp(settings.x, axis=0), []
    for slot, value in zip(kernel.slots[:-1], start, strict=True):
        low, high = slot.parameter.bounds
        longest = np.sqrt(len(ranges)) * ranges[list(slot.columns)].max() or value
        high = high or max(longest, 2 * (low or 0), slot.parameter.value or 0)
        limits.append(
            (value, value) if slot.parameter.fixed else (low or min(value, high) / 30, high)
        )
    return np.array(limits).T


def read_varying(model: Any, kernel: Kernel, x: FloatArray) -> tuple[Kernel, NoiseField]:
    """Return the kernel of a hetGP's mean, and its noise, whose sites are the settings x."""
    lengthscale = Correlation.of(kernel).lengthscale
    stated = [slot.parameter for slot in kernel.slots[:-1]]
    # The round trip through theta can leave a bound or a fixed value by a rounding step.
    own = [
        p.value if p.fixed else np.clip(value, p.bounds[0] or 0, p.bounds[1])
        for p, value in zip(stated, lengthscale(model.theta), strict=True)
    ]
    field = NoiseField(
        kernel.fixed_at(np.append(lengthscale(model.theta_g), 1.0)),
        x,
        model.Kgi @ (model.Delta - model.nmean),
        float(model.nmean + np.log(model.nu_hat)),
    )
    return kernel.fixed_at(np.array([*own, model.nu_hat])), field


def noise_of(model: Any, kernel: Kernel, x: FloatArray) -> FloatArray:
    noise, x = np.empty(len(x)), Correlation.of(kernel).columns(x)
    for rows in spans(0, len(x), Predictor.chunk_rows):
        noise[rows] = model.predict(x[rows], nugs_only=True)["nugs"]
    return noise


class VaryingPosterior(ExactLibraryPosterior):
    def _noise_at(self, x: FloatArray) -> FloatArray:
        return noise_of(self.native, self._kernel, x)
