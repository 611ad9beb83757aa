"""hetGP's fit of noise that varies with the inputs (Binois, Gramacy and Ludkovski, 2018)."""

from typing import Any

import numpy as np
from hetgpy import hetGP
from hetgpy.find_reps import find_reps

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import NoiseField
from surrogate_hub.gp import TrainingData
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.hetgpy_gp.conventions import MODULES, Correlation, known_mean
from surrogate_hub_backends.library_gp.interface import Predictor
from surrogate_hub_backends.library_gp.posterior import ExactLibraryPosterior
from surrogate_hub_backends.library_gp.quiet import silenced


def fit_varying(
    runs: TrainingData,
    kernel: Kernel,
    terms: int,
    steps: int,
    start: FloatArray | None,
    floor: float,
) -> Any:
    """Return a hetGP, or None if it finds nothing likelier than constant noise.

    It starts at the values for constant noise. Without them, this is to the last bit the call that
    a user of hetGPy would make, since its search turns a rounding error into another result.
    """
    correlation = Correlation.of(kernel)
    unique = find_reps(runs.x, runs.y, return_Zlist=False)
    if len(unique["X0"]) < 3 or not np.ptp(runs.y) > 0:  # Too little for its start values.
        return None
    settings: dict[str, Any] = {"trace": -1}  # Fresh, since `mle` writes into it.
    if start is None:
        stated = [slot.parameter for slot in kernel.slots[:-1]]
        low, high = np.array([p.bounds for p in stated]).T
        values = [p.value for p in stated]
        init = {} if None in values else {"theta": correlation.theta(np.array(values))}
    else:
        low, high = _limits(kernel, start[:-2], runs.x)
        init = {
            "theta": correlation.theta(np.clip(start[:-2], low, high)),
            "g_H": np.clip(start[-1] / start[-2], floor, 100),
        }
        settings["factr"] = 1e7
    known: dict[str, Any] = {"beta0": known_mean(terms)}
    if (low == high).all():
        known["theta"] = init["theta"]
    with silenced(MODULES):
        try:
            model = hetGP().mle(
                unique | {"X0": correlation.columns(unique["X0"])},
                *(unique["Z"], correlation.theta(low), correlation.theta(high)),
                known=known,
                init=init,
                covtype=correlation.covtype,
                maxit=steps,
                settings=settings,
            )
        except np.linalg.LinAlgError:
            return None
    # Where constant noise is likelier, `mle` turns the object into a homGP.
    if not (isinstance(model, hetGP) and model.nu_hat > 0 and np.isfinite(model.ll_non_pen)):
        return None
    model.Kgi = None  # That of the search's last trial; `predict` makes the right one.
    model.predict(model.X0[:1], nugs_only=True)
    return model


def _limits(kernel: Kernel, start: FloatArray, x: FloatArray) -> FloatArray:
    """Return the lengthscales' lower and upper bounds.

    The noise's lengthscales are multiples of these, so the default upper bound is short enough
    to let the noise vary along an input that does not move the mean.
    """
    ranges, limits = np.ptp(x, axis=0), []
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
