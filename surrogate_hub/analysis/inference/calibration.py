"""`infer`: from measurements to the posterior of the inputs."""

import warnings
from typing import Any

import numpy as np

from surrogate_hub.analysis.inference.discrepancy import ModelDiscrepancy
from surrogate_hub.analysis.inference.errors import read_error, read_sizes
from surrogate_hub.analysis.inference.likelihood import Likelihood
from surrogate_hub.analysis.inference.measurements import read_measurements
from surrogate_hub.analysis.inference.normal import Correlation
from surrogate_hub.analysis.inference.prior import Prior
from surrogate_hub.analysis.inference.result import Inference
from surrogate_hub.analysis.inference.sampler import Sampler
from surrogate_hub.analysis.inference.surrogate_error import Surrogate
from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.arguments import read_count, read_seed, require_result
from surrogate_hub.errors import SurrogateWarning
from surrogate_hub.model.model import Model
from surrogate_hub.progress import progress_bar
from surrogate_hub.seeds import stream
from surrogate_hub.threads import serial_blas

_LEAST_SAMPLES, _MOST_SAMPLES = 100, 1_000_000
_RESTARTS = 3
# Shares of the measurements' variance, below which the surrogate's may be held steady. The first
# can hide no mode, and the second widens the posterior by a tenth.
_SMALL_AT_FIRST, _SMALL = 2.0, 0.2


def infer(
    model: Model,
    measurements: Any,
    error: Any,
    priors: Any = None,
    *,
    discrepancy: Any = False,
    constraints: Any = None,
    correlation: Any = None,
    mixture: bool = True,
    samples: int = 4000,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Inference:
    """Find the inputs that match measurements: Bayesian calibration.

    Args:
        measurements: A value for each output, or a dict for some outputs or fields; or a table
            with a row for each experiment, whose input columns are known. NaN is not measured.
        error: The measurements' standard deviation: a number, a share such as "5%", or one for
            each output or each value. A square matrix is a covariance, over the outputs of each
            experiment or over all the values.
        priors: Stated as bounds are. An input that is left out ranges as the runs do.
        discrepancy: Whether the simulator may differ from reality, by an amount that is inferred;
            or that amount, as a standard deviation stated like `error`.
        constraints, correlation, mixture: How the inputs depend on each other, as for `propagate`.
    """
    require_result(model, Model, "fit")
    samples, seed = read_count("samples", samples, _LEAST_SAMPLES, _MOST_SAMPLES), read_seed(seed)
    cells, outputs = read_measurements(model, measurements)
    errors, correlations = read_error(model, cells, outputs, error)
    allowed = None
    if not isinstance(discrepancy, bool | np.bool_ | None):
        stated = read_sizes(model, cells, outputs, discrepancy, "discrepancy")
        allowed = ModelDiscrepancy.of(model, cells, stated)
    elif discrepancy:
        allowed = ModelDiscrepancy.of(model, cells, None)
    rounding = 1e-12 * np.nanmax(np.abs(model.runs.y[:, cells.output]), axis=0) + 1e-100
    errors = np.maximum(errors, rounding)
    space = read_space(model, priors, constraints, correlation, mixture=mixture)
    with serial_blas(), progress_bar("Inferring", 2, progress) as advance:
        likelihood = Likelihood(
            model,
            Prior.within(space, cells),
            cells,
            errors,
            Correlation.none(len(cells))
            if correlations is None
            else Correlation.of(correlations, np.inf),
            Surrogate(model, cells, errors),
            allowed,
        )
        likelihood, sampler = _tempered(likelihood, samples, stream(seed))
        advance()
        found = Inference(likelihood, sampler.chains(samples), samples, seed)
        for message in found.warnings:
            warnings.warn(message, SurrogateWarning, stacklevel=2)
    return found


def _tempered(
    likelihood: Likelihood, samples: int, rng: np.random.Generator
) -> tuple[Likelihood, Sampler]:
    """Start with the surrogate's errors under the prior, and end with the posterior's."""
    sampler = Sampler(len(likelihood.is_bounded), samples, rng)
    likelihood = likelihood.around(sampler.unit, _SMALL_AT_FIRST)
    sampler.temper(likelihood)
    for _ in range(_RESTARTS):
        likelihood = likelihood.around(sampler.unit, _SMALL)
        if sampler.reweight(likelihood):
            break
        sampler.temper(likelihood)
    return likelihood, sampler
