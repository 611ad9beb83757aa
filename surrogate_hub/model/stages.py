"""One output's fit with the stages around any backend: choosing the log, then calibrating."""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, distinct_rows
from surrogate_hub.contract import Capability, Moments
from surrogate_hub.contract.registry import registry
from surrogate_hub.folds import LEAST_SETTINGS, split_into_folds, without_twins
from surrogate_hub.kernels import Parameter
from surrogate_hub.model.calibration import calibrate
from surrogate_hub.model.flat import Flat
from surrogate_hub.model.joint import prediction_of
from surrogate_hub.model.options import PER_ROW, PLAIN_GP, Options
from surrogate_hub.model.output import Normal, OutputModel, fit_output
from surrogate_hub.threads import serial_blas

_SETTINGS_TO_CHOOSE_LOG = 250
# In log likelihood. The log rules out negative values, which a few runs may lack by chance.
FIRM_EVIDENCE = 4.0
# A log-scale spread that puts the mean a third above the median.
_DIVERGING_LOG_STD = 0.75


def fit_with_stages(
    options: Options,
    x: FloatArray,
    y: FloatArray,
    noise: FloatArray | None,
    rng: np.random.Generator,
) -> OutputModel:
    """Fit encoded rows x to y in the user's units."""
    log_rng, calibration_rng = rng.spawn(2)
    logged = _prefers_log(options, x, y, log_rng) if options.logged is None else options.logged
    modelled = np.log(y) if logged else y
    part = replace(fit_output(options, x, modelled, noise, rng), logged=logged)
    if options.calibrate and not isinstance(part.posterior, Flat):
        return _calibrated(part, options, x, modelled, noise, calibration_rng)
    return part


def may_be_logged(options: Options, y: FloatArray) -> bool:
    """Say whether the log is possible, and could make a difference."""
    stated = options.kernel, options.noise, options.known_mean  # The log would change their units.
    if any(each is not None for each in stated) or y.min() <= 0:
        return False
    return bool(y.max() >= 1.2 * y.min())  # Over a shorter range the log is a straight line.


def _prefers_log(options: Options, x: FloatArray, y: FloatArray, rng: np.random.Generator) -> bool:
    """Compare plain GPs of y and of its logarithm, by left-out CRPS in the user's units."""
    if not may_be_logged(options, y):
        return False
    first, setting = distinct_rows(x)
    if len(first) < 8:
        return False
    rows = rng.permutation(len(first))[setting] < _SETTINGS_TO_CHOOSE_LOG
    rows[rows] = without_twins(x[rows], y[rows])
    # Between the runs the spread is at its widest.
    pairs = x[rng.integers(len(x), size=(2, 200))]
    between = pairs[0] + rng.random((200, 1)) * (pairs[1] - pairs[0])
    x, y, losses, likelihoods = x[rows], y[rows], [], []
    for logged in (False, True):
        part = fit_output(PLAIN_GP, x, np.log(y) if logged else y, None, rng)
        left_out = prediction_of(replace(part, logged=logged), part.leave_one_out(x))
        losses.append(left_out.crps(y).mean())
        likelihoods.append(part.log_likelihood(len(y)) - logged * np.log(y).sum())
    widest = np.hypot(*part.predict(np.vstack([x, between]))[1:]).max()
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
    scaling, folds = part.scaling, split_into_folds(x, y, rng)
    if folds.max() + 1 < LEAST_SETTINGS:
        return part
    if Capability.HELD_OUT in registry().find(options.backend).capabilities:
        rows, held_out = part.posterior.held_out()
    else:
        rows = np.flatnonzero(without_twins(x, y))
        runs, folds = (x[rows], y[rows], None if noise is None else noise[rows]), folds[rows]
        predicted = np.empty((3, len(rows)))
        for fold in np.unique(folds):
            predicted[:, folds == fold] = _predict_held(options, *runs, folds == fold, rng)
        held_out = Moments(scaling.y(predicted[0]), *(predicted[1:] / scaling.y_scale) ** 2)
    if noise is not None:
        held_out = held_out._replace(noise_variance=scaling.variance(noise[rows]))
    given = options.noise
    stated = given == PER_ROW or (isinstance(given, Parameter) and given != Parameter())
    with serial_blas():
        learned = calibrate(scaling.x(x[rows]), scaling.y(y[rows]), held_out, stated, rng)
    if part.logged:
        # The mean grows as exp(variance / 2), so one vague corner would make it astronomical.
        widest = max(1.0, float(y.std()))
        learned = replace(learned, ceiling=(widest / scaling.y_scale) ** 2)
    return replace(part, calibration=learned)


def _predict_held(
    options: Options,
    x: FloatArray,
    y: FloatArray,
    noise: FloatArray | None,
    held: BoolArray,
    rng: np.random.Generator,
) -> Normal:
    """Predict the held rows from a fit without them.

    Where the backend can, each still sees the other held rows, since the final model will have
    them and its errors are the ones to match.
    """
    rest, own = ((x[r], y[r], None if noise is None else noise[r]) for r in (~held, held))
    fitted = fit_output(options, *rest, rng)
    offered = registry().find(options.backend).offered(options.own)
    if {Capability.CONDITIONING, Capability.LEAVE_ONE_OUT} <= offered and fitted.can_absorb(x, y):
        left_out = fitted.conditioned(*own).leave_one_out(np.vstack([rest[0], own[0]]))
        return Normal(*(part[len(rest[0]) :] for part in left_out))
    return fitted.predict(own[0])
