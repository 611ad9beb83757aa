"""One output's fit, with the stages around any backend.

In order: bounds, scales and outliers are settled by pilot GPs; the backend fits what is left; the
intervals are calibrated; and discrepancies allow for what the runs cannot show.
"""

from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows, is_constant, spans
from surrogate_hub.contract import Capability
from surrogate_hub.contract.registry import registry
from surrogate_hub.model.backend_fit import fit_backend
from surrogate_hub.model.bounds import Binary, Censored
from surrogate_hub.model.censoring import (
    crossed,
    is_pass_or_fail,
    tied_extremes,
    with_censored_runs,
)
from surrogate_hub.model.discrepancy import NearOutlier
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.held_out import calibrated
from surrogate_hub.model.options import Options
from surrogate_hub.model.outliers import OutlierSearch
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.pilot import LEAST_PILOT_SETTINGS, pilot_rows
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.scales import Scales, ScaleSearch
from surrogate_hub.model.transforms import Identity, Log, Transform
from surrogate_hub.model.unseen import (
    layout_discrepancies,
    outlier_discrepancies,
    shift_discrepancies,
)
from surrogate_hub.seeds import stream
from surrogate_hub.space.layout import Layout
from surrogate_hub.threads import serial_blas, taking_turns

_UNBOUNDED = (-np.inf, np.inf)
_MOST_SETTINGS_SCREENED, _SCREENED_TOGETHER = 20_000, 1000
_POOR_FIT = 0.2  # Held-out error over spread.


def fit_output(recipe: Recipe, runs: Runs, j: int) -> OutputModel:
    options, rng, runs = recipe.options[j], stream(recipe.seed, j), runs.only(j)
    pilot_rng, calibration_rng = rng.spawn(2)
    rows = np.flatnonzero(~np.isnan(runs.y[:, 0]))
    x, y, _ = runs.of_output(0)
    with serial_blas(), taking_turns(len(x)):
        encoding, transform, censored, outliers = _prepare(
            recipe.encoding, options, x, y, pilot_rng
        )
    usual, used = np.delete(rows, outliers), np.delete(rows, np.r_[censored, outliers])
    layout, groups = recipe.layout(runs.take(usual)), None
    x, y, noise = runs.take(used).of_output(0)
    z = transform.forward(y)
    if options.calibrate or Capability.GROUPS in registry().find(options.backend).capabilities:
        groups = layout.groups and layout.groups.among(np.isin(usual, used))
    part = fit_backend(options, encoding, x, z, noise, rng, groups and groups.labels)
    part = replace(part, transform=transform, rows=used, outliers=rows[outliers])
    if options.calibrate and not part.is_constant:
        part = calibrated(part, options, x, z, noise, groups, calibration_rng)
    return _completed(part, options, runs, layout, rows[censored])


def condition_output(
    part: OutputModel, recipe: Recipe, runs: Runs, j: int, first: int
) -> OutputModel:
    """Take in the runs from `first` on, and fit afresh only if the part cannot hold them."""
    own = runs.only(j)
    new = first + np.flatnonzero(~np.isnan(own.y[first:, 0]))
    x, y, noise = own.take(new).of_output(0)
    is_beside_outlier = any(
        np.abs(each.shape(recipe.encoding.expand(x), y)).max(initial=0) > 0.02 * abs(each.size)
        for each in part.discrepancies
        if isinstance(each, NearOutlier)
    )
    if is_beside_outlier or not part.can_absorb(*own.of_output(0)[:2]):
        return fit_output(recipe, runs, j)
    on_bound = np.zeros(len(y), dtype=bool)
    if isinstance(part.transform, Censored) and part.transform.is_crossed:
        on_bound = (y == part.transform.low) | (y == part.transform.high)
    if not on_bound.all():
        z = part.transform.forward(y[~on_bound])
        part = part.conditioned(x[~on_bound], z, noise, new[~on_bound])
    usual = np.setdiff1d(np.flatnonzero(~np.isnan(own.y[:, 0])), part.outliers)
    return _completed(part, recipe.options[j], own, recipe.layout(own.take(usual)), new[on_bound])


def _completed(
    part: OutputModel, options: Options, runs: Runs, layout: Layout, censored: IntArray
) -> OutputModel:
    """Add the runs that lie on a bound, and size the discrepancies. `runs` are of one output."""
    part, y = replace(part, discrepancies=()), runs.y[:, 0]
    if len(censored):
        part = with_censored_runs(part, runs.x, y, censored)
    found = outlier_discrepancies(part, runs.x, y)
    if part.calibration is not None:
        with serial_blas():
            found += layout_discrepancies(part, layout)
        if options.log is None:
            found += shift_discrepancies(part, layout.y[:, 0])
    return replace(part, discrepancies=tuple(found))


def _prepare(
    encoding: Encoding, options: Options, x: FloatArray, y: FloatArray, rng: np.random.Generator
) -> tuple[Encoding, Transform, IntArray, IntArray]:
    """Return the scales, and the rows that the backend does not fit: the censored, and outliers."""
    none, encoded, (low, high) = (
        np.empty(0, np.intp),
        encoding.expand(x),
        options.bounds or _UNBOUNDED,
    )
    infers = "find_bounds" in options.stages and options.bounds is None and not options.log
    if options.labels:
        return encoding, Binary(0.0, 1.0), none, none
    is_on_bounds = options.bounds is not None and np.isin(y, options.bounds).all()
    if (infers or is_on_bounds) and is_pass_or_fail(encoded, y):
        return encoding, Binary(float(y.min()), float(y.max())), none, none
    ends = tied_extremes(encoded, y) if infers else [end for end in (low, high) if end in y]
    ends = crossed(encoded, y, ends, rng)
    low, high = y.min() if y.min() in ends else low, y.max() if y.max() in ends else high
    # Otherwise a run on a bound is fitted as any other, and predictions are only clipped.
    if ends and (options.states_noise or not _can_condition(options)):
        ends = []
    is_censored = np.isin(y, ends)
    encoding, transform, outliers = _scales_and_outliers(
        encoding,
        Log() if options.log else Identity(),
        options,
        x,
        y,
        np.flatnonzero(~is_censored),
        rng,
    )
    if (low, high) != _UNBOUNDED:
        transform = Censored(transform, float(low), float(high), bool(ends))
    return encoding, transform, np.flatnonzero(is_censored), outliers


def _can_condition(options: Options) -> bool:
    return Capability.CONDITIONING in registry().find(options.backend).offered(options.own)


def _scales_and_outliers(
    encoding: Encoding,
    transform: Transform,
    options: Options,
    x: FloatArray,
    y: FloatArray,
    free: IntArray,
    rng: np.random.Generator,
) -> tuple[Encoding, Transform, IntArray]:
    """An outlier can pass for a long tail, and a tail for outliers, so each checks the other."""
    inputs, output = options.chooses_log_inputs, options.chooses_log
    screens = "find_outliers" in options.stages and not options.states_noise
    outliers = np.empty(0, np.intp)
    if not (inputs or output or screens):
        return encoding, transform, outliers
    order = int(rng.integers(2**63))

    def sample(most: int | None) -> IntArray:
        return free[pilot_rows(x[free], y[free], stream(order), most)]

    def scales_without(left_out: IntArray) -> tuple[Scales, Scales]:
        rows = np.setdiff1d(tuned, left_out)
        search = ScaleSearch(x[rows], y[rows], x, y, "choose_log_for_median" in options.stages)
        plain = search.fit(encoding, transform)
        return plain, search.best(plain, inputs=inputs, output=output)

    def screened(scales: Scales, suspects: IntArray | None = None) -> IntArray:
        """Return the suspects or, given those, the outliers."""
        found = [outliers]
        for span in spans(0, max(len(others), 1), _SCREENED_TOGETHER):
            rows = np.union1d(tuned, others[span])
            encoded, z = scales.encoding.expand(x[rows]), scales.transform.forward(y[rows])
            search = OutlierSearch(encoded, z, np.flatnonzero(np.isin(rows, tuned)))
            if suspects is None:
                found.append(rows[search.suspects(scales.pilot)])
            elif len(own := np.flatnonzero(np.isin(rows, suspects))):
                found.append(rows[search.confirmed(own, scales.pilot)])
        return np.unique(np.concatenate(found))

    tuned = sample(None)
    if len(distinct_rows(x[tuned])[0]) < LEAST_PILOT_SETTINGS or is_constant(y[tuned]):
        return encoding, transform, outliers
    plain, best = scales_without(outliers)
    if screens:
        others = (every := sample(_MOST_SETTINGS_SCREENED))[~np.isin(every, tuned)]
        suspects = screened(best)
        # A logarithm that was chosen to tame outliers hides them, and still fits poorly.
        is_poor = np.median(best.pilot.left_out.spread) > _POOR_FIT * best.pilot.scale
        if best is not plain and is_poor:
            suspects = np.union1d(suspects, screened(plain))
        # A suspect that is cleared goes back into the pilot, and may clear the others.
        for _ in range(3):
            if not len(suspects) or is_constant(y[np.setdiff1d(tuned, suspects)]):
                break
            cleaner = scales_without(suspects)[1]
            suspects, before = screened(cleaner, suspects), suspects
            if len(suspects) >= len(before):
                return cleaner.encoding, cleaner.transform, suspects
    return best.encoding, best.transform, outliers
