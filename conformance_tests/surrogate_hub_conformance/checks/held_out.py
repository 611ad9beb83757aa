"""That rows which are said to be left out are, in any kind of model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import IntArray
from surrogate_hub.contract import Capability, Moments
from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.check import (
    check,
    mean_square,
    require,
    require_between,
    require_close,
)
from surrogate_hub_conformance.strategies import each_of, fixed_family
from surrogate_hub_conformance.subject import Subject

_ROWS = 120
_NUDGED_ROWS = 5


def _require_like_new(subject: Subject, case: Case, rows: IntArray, left_out: Moments) -> None:
    """Require that these training rows are predicted as new ones would be."""
    posterior, (mean, latent, noise) = subject.fitted(case), left_out
    trained, new = posterior.predict(case.x[rows]), posterior.predict(case.x_fresh)
    error, training_error = (mean_square(case.y[rows] - each) for each in (mean, trained.mean))
    require(error > 1.001 * training_error, "Left-out rows are fitted as closely as training rows.")
    new_error = mean_square(new.mean - case.y_fresh)
    require_between("The squared error left out over that on new rows", error / new_error, 0.3, 3)
    ratio = np.mean((case.y[rows] - mean) ** 2 / (latent + noise))
    require_between("The squared error over the variance", ratio, 0.4, 2.5)
    ratio = latent.mean() / new.latent_variance.mean()
    require_between("The latent variance left out over that on new rows", ratio, 0.3, 4)
    ratio = noise.mean() / trained.noise_variance.mean()
    require_between("The noise variance left out over that predicted", ratio, 0.6, 1.7)


def _require_no_leak(subject: Subject, case: Case, left_out: Callable[[Any], Any]) -> None:
    """Change one run at a time, and fit again. Only through tuning may it reach its own place."""

    def both(posterior: Any, row: int) -> np.ndarray:
        rows, moments = left_out(posterior)
        apart = moments.mean[rows == row][0] if row in rows else np.nan
        return np.array([apart, posterior.predict(case.x[row : row + 1]).mean[0]])

    posterior, moves = subject.fitted(case), []
    rows = left_out(posterior)[0]
    # The outermost rows have the most say in their own predictions.
    for row in rows[np.argsort(-np.linalg.norm(case.x[rows], axis=1))[:_NUDGED_ROWS]].tolist():
        nudged = replace(case, nudged=row)
        change = both(subject.fitted(nudged), row) - both(posterior, row)
        moves.append(change / (nudged.y - case.y)[row])
    apart, fitted = np.nan_to_num(np.nanmedian(moves, axis=0))
    require(
        apart <= 0.45 * abs(fitted) + 0.01,
        f"A row's left-out mean follows {apart:.0%} of a change in its own output, "
        f"where the fitted mean follows {fitted:.0%}.",
    )


@check(each_of({"layout": "replicated"}, {}, rows=_ROWS), Capability.LEAVE_ONE_OUT, examples=1)
def leave_one_out_is_held_out(subject: Subject, case: Case) -> None:
    """A left-out row is predicted as a new one would be, without the runs at its setting."""
    posterior = subject.fitted(case)
    left_out = posterior.leave_one_out()
    first = (case.x[:, None] == case.x).all(axis=2).argmax(axis=1)
    mean = left_out.mean
    require_close("Between runs at one setting, the mean", mean, mean[first], 1e-6)
    _require_like_new(subject, case, np.arange(case.rows), left_out)


@check(fixed_family(), Capability.LEAVE_ONE_OUT, examples=1)
def leave_one_out_does_not_leak(subject: Subject, case: Case) -> None:
    """A left-out row's mean does not follow its own output, nor is its variance the fitted one."""
    _require_no_leak(subject, case, lambda each: (np.arange(case.rows), each.leave_one_out()))
    posterior = subject.fitted(case)
    trained, new = (posterior.predict(x).latent_variance.mean() for x in (case.x, case.x_fresh))
    if trained < 0.9 * new:  # Otherwise this model is no surer of a row for having seen it.
        ratio = posterior.leave_one_out().latent_variance.mean() / trained
        require_between("The latent variance left out over that fitted", ratio, 1.01, np.inf)


@check(fixed_family(rows=_ROWS, noise=[0.1, 0.05, 0.2]), Capability.HELD_OUT, examples=2)
def held_out_rows_are_honest(subject: Subject, case: Case) -> None:
    """Held-out rows are predicted about as well as new ones, with variances to match."""
    rows, held_out = subject.fitted(case).held_out()
    require(0 < len(rows) == len(set(rows) & set(range(case.rows))), f"The rows are {rows}.")
    require(all(part.shape == rows.shape for part in held_out), "It needs a value per row.")
    _require_like_new(subject, case, rows, Moments(*held_out))


@check(fixed_family(), Capability.HELD_OUT, examples=1)
def held_out_rows_do_not_leak(subject: Subject, case: Case) -> None:
    """A held-out row's mean does not follow its own output."""
    _require_no_leak(subject, case, lambda each: each.held_out())


@check(
    fixed_family(rows=60, output="white", noise=1e-4),
    Capability.HELD_OUT,
    Capability.GROUPS,
    examples=2,
)
def groups_are_held_out_whole(subject: Subject, case: Case) -> None:
    """A held-out row learns nothing from the other rows of its group."""
    # Tight clusters, each with a value of its own that the others say nothing about.
    groups = np.arange(case.rows) % 15
    x, y = case.x[groups] + 0.02 * case.x, case.f[groups] + case.y - case.f
    posterior = subject.build(case).fit(x, y, rng=case.rng("fit"), groups=groups)
    rows, held_out = posterior.held_out()
    error = mean_square(y[rows] - held_out.mean) / y.var()
    require_between("On unrelated groups, the squared error over the variance", error, 0.3, np.inf)
