"""Getting held-out predictions from any backend, and calibrating its intervals by them."""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, distinct_rows
from surrogate_hub.contract import Capability, Moments
from surrogate_hub.folds import (
    LEAST_GROUPS,
    LEAST_SETTINGS,
    split_into_folds,
    without_near_duplicates,
)
from surrogate_hub.model.backend_fit import fit_backend
from surrogate_hub.model.calibration import SeenGroups, calibrate, calibrate_chances
from surrogate_hub.model.options import Options
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.space.layout import Groups
from surrogate_hub.threads import serial_blas

_MOST_RUNS_LEFT_OUT = 20_000


def calibrated(
    part: OutputModel,
    options: Options,
    x: FloatArray,
    z: FloatArray,
    noise: FloatArray | None,
    groups: Groups | None,
    rng: np.random.Generator,
) -> OutputModel:
    """Take the part's checked rows and modelled values."""
    scaling, scaled, labels = part.scaling, part.scaled(x), groups and groups.labels
    folds = split_into_folds(scaled, z, rng, labels)
    if folds.max() + 1 < LEAST_SETTINGS:
        return part
    knows_groups = not groups or (
        Capability.GROUPS in part.capabilities and groups.size >= LEAST_GROUPS
    )
    if Capability.HELD_OUT in part.capabilities and knows_groups:
        rows, held_out = part.posterior.held_out()
    else:
        rows = np.flatnonzero(without_near_duplicates(scaled, z))
        runs, folds = (x[rows], z[rows], None if noise is None else noise[rows]), folds[rows]
        predicted = np.empty((3, len(rows)))
        for fold in np.unique(folds):
            held = folds == fold
            predicted[:, held] = _predict_held(part, options, *runs, held, not groups, rng)[:3]
        held_out = Moments(scaling.y(predicted[0]), *(predicted[1:] / scaling.y_scale) ** 2)
    if noise is not None:
        held_out = held_out._replace(noise_variance=scaling.variance(noise[rows]))
    given = scaled[rows], scaling.y(z[rows]), held_out, options.states_noise, rng
    if part.transform.is_two_valued:
        return replace(
            part,
            calibration=calibrate_chances(
                *given[1:3], scaling.y(z).max() / 2 + scaling.y(z).min() / 2
            ),
        )
    with serial_blas():
        learned = calibrate(*given, groups and groups.size)
    # A factor from tiny errors among the runs says nothing of the large ones away from them.
    learned = replace(learned, headroom=float(4 * np.max((given[1] - held_out.mean) ** 2)))
    if part.transform.is_logarithmic:
        # The mean grows as exp(variance / 2), so one vague corner would make it astronomical.
        widest = max(1.0, float(z.std()))
        learned = replace(learned, ceiling=(widest / scaling.y_scale) ** 2)
    part = replace(part, calibration=learned)
    if groups and groups.inputs and Capability.LEAVE_ONE_OUT in part.capabilities:
        part = replace(part, calibration=replace(learned, seen=_seen_groups(part, x, z, groups)))
    return part


def _seen_groups(
    part: OutputModel, x: FloatArray, z: FloatArray, groups: Groups
) -> SeenGroups | None:
    """A further point of a group that was run is like a run held out alone, which sizes it."""
    assert part.calibration is not None
    if len(x) > _MOST_RUNS_LEFT_OUT or not part.calibration.scales_noise:
        return None
    alone = part.leave_one_out(x)
    lower, upper = alone.quantile(0.025), alone.quantile(0.975)
    sizes = 2 * np.abs(z - alone.location) / (upper - lower + np.finfo(float).tiny)
    # The tuning saw these runs, so a few more than 95% of them must be covered.
    factor = float(np.quantile(sizes, 0.97)) ** 2
    columns = np.flatnonzero(np.isin(part.encoding.inputs[part.scaling.kept], groups.inputs))
    sites = part.scaled(x)[:, columns]
    return SeenGroups(columns.tolist(), sites[distinct_rows(sites)[0]], factor) if factor else None


def _predict_held(
    part: OutputModel,
    options: Options,
    x: FloatArray,
    z: FloatArray,
    noise: FloatArray | None,
    held: BoolArray,
    one_by_one: bool,
    rng: np.random.Generator,
) -> Predictive:
    """Predict the held rows from a fit without them.

    If `one_by_one` and the backend can, each still sees the other held rows, since the final model
    will have them and its errors are the ones to match.
    """
    rest, own = ((x[r], z[r], None if noise is None else noise[r]) for r in (~held, held))
    fitted = fit_backend(options, part.encoding, *rest, rng)
    can = {Capability.CONDITIONING, Capability.LEAVE_ONE_OUT} <= fitted.capabilities
    if one_by_one and can and fitted.can_absorb(x, z):
        fitted = fitted.conditioned(*own, np.arange(len(rest[0]), len(x)))
        return fitted.leave_one_out(np.vstack([rest[0], own[0]])).take(slice(len(rest[0]), None))
    return fitted.predict(own[0])
