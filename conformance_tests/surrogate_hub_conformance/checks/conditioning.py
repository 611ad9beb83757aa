"""That further rows count as they would have in the fit, in any kind of model."""

from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability
from surrogate_hub_conformance.case import PER_ROW, Case
from surrogate_hub_conformance.check import (
    REPEATED,
    check,
    require,
    require_between,
    require_close,
    require_same,
)
from surrogate_hub_conformance.strategies import fixed_family, with_options
from surrogate_hub_conformance.subject import Subject, parts

_ROWS, _ADDED, _STEPS = 120, 30, 3


@check(with_options, Capability.CONDITIONING, examples=1)
def conditioning_learns(subject: Subject, case: Case) -> None:
    """Conditioning returns a posterior that moves towards the new rows, and keeps the old one."""
    posterior, x = subject.fit(case), case.x_fresh[:12]
    before = posterior.predict(x)
    kept = {label: part.copy() for label, part in parts("predict", before).items()}
    surprise = 2 * np.sqrt(before.latent_variance + before.noise_variance)
    after = posterior.condition(x, before.mean + surprise, case.known_noise(x)).predict(x)
    require_same("In the old posterior", parts("predict", posterior.predict(x)), kept, REPEATED)
    moved = np.mean((after.mean - before.mean) / surprise)
    require_between("The share of the way that the mean moved", moved, 0.02, 1.2)


def _share_followed(posterior: Any, case: Case, offsets: FloatArray, steps: int) -> float:
    """Add rows that are off by their `offsets`, and say how far the mean follows them."""
    means = []
    for sign in (1, -1):
        updated, y = posterior, case.y_fresh + sign * offsets
        for rows in np.array_split(np.arange(_ADDED), steps):
            updated = updated.condition(case.x_fresh[rows], y[rows], None)
        means.append(updated.predict(case.x_fresh[_ADDED:]).mean)
    elsewhere = offsets[_ADDED:]
    return float((means[0] - means[1]) @ elsewhere / (2 * elsewhere @ elsewhere))


@check(fixed_family(rows=_ROWS, noise=0.2), Capability.CONDITIONING, examples=1)
def conditioning_weighs_rows_alike(subject: Subject, case: Case) -> None:
    """An added row counts as much as an old one, where it lies, added at once or in steps."""
    posterior, fair = subject.fitted(case), _ADDED / (_ROWS + _ADDED)
    level, tilt = np.full(len(case.x_fresh), 0.5), 0.5 * case.x_fresh[:, 0]
    tilt -= tilt[:_ADDED].mean()
    for how, offsets, steps, low, high in (
        ("raised", level, 1, 0.6, 1.5),
        ("raised and added in steps", level, _STEPS, 0.6, 1.5),
        ("tilted", tilt, 1, 0.3, 2.2),
    ):
        what = f"With {fair:.0%} of the rows {how}, the share of that which the mean follows"
        share = _share_followed(posterior, case, offsets, steps)
        require_between(what, share, low * fair, high * fair)


@check(fixed_family(), Capability.CONDITIONING, examples=1)
def conditioning_uses_every_row(subject: Subject, case: Case) -> None:
    """The first, the last and a lone added row each change the mean."""
    posterior = subject.fitted(case)
    for count, row in ((1, 0), (5, 0), (5, 4)):
        x, y, change = case.x_fresh[:count], case.y_fresh[:count], np.eye(count)[row]
        up, down = (
            posterior.condition(x, y + sign * change, None).predict(case.x_fresh).mean
            for sign in (1, -1)
        )
        require(not np.array_equal(up, down), f"Of {count} added, row {row} changes nothing.")


@check(fixed_family(), Capability.CONDITIONING, examples=1)
def conditioning_narrows(subject: Subject, case: Case) -> None:
    """Many added rows lower the latent variance about as a new fit does, and keep the settings."""
    after, before, refitted = np.zeros((3, 2))
    for each in case.siblings(2):
        posterior, x, y = subject.fitted(each), each.x_fresh[:96], each.y_fresh[:96]
        updated = posterior.condition(x, y, None)
        whole = subject.fit(each, (np.concatenate([each.x, x]), np.append(each.y, y), None))
        for total, model in ((before, posterior), (after, updated), (refitted, whole)):
            total += np.mean(model.predict(each.x_fresh[96:])[1:], axis=1)
        kept, latent = (model.predict(x).latent_variance for model in (posterior, updated))
        require(np.ptp(kept) == 0 or (latent != kept).any(), "The latent variance is as it was.")
        if subject.has(Capability.HYPERPARAMETERS):
            old, new = (model.hyperparameters().kernel.values() for model in (posterior, updated))
            require_close("Once conditioned, the kernel's value", new, old, REPEATED * old)
    fall, due = after[0] / before[0], refitted[0] / before[0]
    what = f"A new fit leaves {due:.2g} of the latent variance, but what conditioning leaves"
    require_between(what, fall, due / 6, 0.9 if due < 0.5 else 3 * due)
    require_between("The noise variance after over before", after[1] / before[1], 1 / 4, 4)


@check(
    fixed_family(noise_model=PER_ROW, noise=0.02),
    Capability.CONDITIONING,
    Capability.ROW_NOISE,
    examples=1,
)
def conditioning_weighs_rows_by_noise(subject: Subject, case: Case) -> None:
    """Added rows that are known to be very noisy count for little."""
    posterior, x = subject.fitted(case), case.x_fresh[: case.rows]
    updated = posterior.condition(x, case.y_fresh[: case.rows] + 3, np.full(len(x), 100.0))
    moved = np.mean(updated.predict(x).mean - posterior.predict(x).mean)
    require_between("With half of the rows noisy and 3 too high, the mean's move", moved, -0.4, 0.4)
