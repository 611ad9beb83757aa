"""One output's fit with the stages around any backend: choosing the log, then calibrating."""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, distinct_rows
from surrogate_hub.contract import Capability, Moments
from surrogate_hub.folds import LEAST_SETTINGS, split_into_folds, without_near_duplicates
from surrogate_hub.model.backend_fit import fit_backend
from surrogate_hub.model.calibration import calibrate
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.options import PLAIN_GP, Options
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.transforms import Identity, Log
from surrogate_hub.seeds import stream
from surrogate_hub.threads import serial_blas

_SETTINGS_TO_CHOOSE_LOG = 250
# In log likelihood. The log rules out negative values, which a few runs may lack by chance.
FIRM_EVIDENCE = 4.0
# A log-scale spread that puts the mean a third above the median.
_DIVERGING_LOG_STD = 0.75


def fit_output(recipe: Recipe, runs: Runs, j: int) -> OutputModel:
    options, encoding, rng = recipe.options[j], recipe.encoding, stream(recipe.seed, j)
    (x, y, noise), (log_rng, calibration_rng) = runs.of_output(j), rng.spawn(2)
    logged = _prefers_log(options, encoding, x, y, log_rng) if options.log is None else options.log
    transform = Log() if logged else Identity()
    z = transform.forward(y)
    part = replace(fit_backend(options, encoding, x, z, noise, rng), transform=transform)
    if options.calibrate and not part.is_constant:
        return _calibrated(part, options, x, z, noise, calibration_rng)
    return part


def may_be_logged(options: Options, y: FloatArray) -> bool:
    """Say whether the log is possible, and could make a difference."""
    stated = options.kernel, options.noise, options.known_mean  # The log would change their units.
    if any(each is not None for each in stated) or y.min() <= 0:
        return False
    return bool(y.max() >= 1.2 * y.min())  # Over a shorter range the log is a straight line.


def _prefers_log(
    options: Options, encoding: Encoding, x: FloatArray, y: FloatArray, rng: np.random.Generator
) -> bool:
    """Compare plain GPs of y and of its logarithm, by left-out CRPS in the user's units."""
    if not may_be_logged(options, y):
        return False
    first, setting = distinct_rows(x)
    if len(first) < 8:
        return False
    rows = rng.permutation(len(first))[setting] < _SETTINGS_TO_CHOOSE_LOG
    rows[rows] = without_near_duplicates(x[rows], y[rows])
    # Between the runs the spread is at its widest.
    pairs = x[rng.integers(len(x), size=(2, 200))]
    between = pairs[0] + rng.random((200, 1)) * (pairs[1] - pairs[0])
    between = np.where([levels is None for levels in encoding.schema.levels], between, pairs[0])
    x, y, losses, likelihoods = x[rows], y[rows], [], []
    for transform in (Identity(), Log()):
        part = fit_backend(PLAIN_GP, encoding, x, transform.forward(y), None, rng)
        losses.append(transform.crps(part.leave_one_out(x), y).mean())
        likelihoods.append(replace(part, transform=transform).log_likelihood(y))
    widest = part.predict(np.vstack([x, between])).spread.max()
    better = losses[1] < losses[0] and likelihoods[1] > likelihoods[0] + FIRM_EVIDENCE
    return bool(better and widest < _DIVERGING_LOG_STD)


def _calibrated(
    part: OutputModel,
    options: Options,
    x: FloatArray,
    y: FloatArray,
    noise: FloatArray | None,
    rng: np.random.Generator,
) -> OutputModel:
    scaling, scaled = part.scaling, part.scaled(x)
    folds = split_into_folds(scaled, y, rng)
    if folds.max() + 1 < LEAST_SETTINGS:
        return part
    if Capability.HELD_OUT in part.capabilities:
        rows, held_out = part.posterior.held_out()
    else:
        rows = np.flatnonzero(without_near_duplicates(scaled, y))
        runs, folds = (x[rows], y[rows], None if noise is None else noise[rows]), folds[rows]
        predicted = np.empty((3, len(rows)))
        for fold in np.unique(folds):
            predicted[:, folds == fold] = _predict_held(
                options, part.encoding, *runs, folds == fold, rng
            )[:3]
        held_out = Moments(scaling.y(predicted[0]), *(predicted[1:] / scaling.y_scale) ** 2)
    if noise is not None:
        held_out = held_out._replace(noise_variance=scaling.variance(noise[rows]))
    with serial_blas():
        learned = calibrate(scaled[rows], scaling.y(y[rows]), held_out, options.states_noise, rng)
    if part.transform.is_logarithmic:
        # The mean grows as exp(variance / 2), so one vague corner would make it astronomical.
        widest = max(1.0, float(y.std()))
        learned = replace(learned, ceiling=(widest / scaling.y_scale) ** 2)
    return replace(part, calibration=learned)


def _predict_held(
    options: Options,
    encoding: Encoding,
    x: FloatArray,
    y: FloatArray,
    noise: FloatArray | None,
    held: BoolArray,
    rng: np.random.Generator,
) -> Predictive:
    """Predict the held rows from a fit without them.

    Where the backend can, each still sees the other held rows, since the final model will have
    them and its errors are the ones to match.
    """
    rest, own = ((x[r], y[r], None if noise is None else noise[r]) for r in (~held, held))
    fitted = fit_backend(options, encoding, *rest, rng)
    if {
        Capability.CONDITIONING,
        Capability.LEAVE_ONE_OUT,
    } <= fitted.capabilities and fitted.can_absorb(x, y):
        left_out = fitted.conditioned(*own).leave_one_out(np.vstack([rest[0], own[0]]))
        return left_out.take(slice(len(rest[0]), None))
    return fitted.predict(own[0])
