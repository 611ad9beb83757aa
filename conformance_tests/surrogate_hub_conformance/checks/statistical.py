"""That the model learns, and is honest about its error.

The limits are wide enough for any sound model, such as a forest or nearest neighbours, on any
seed. They catch a wrong convention, not a mediocre fit.
"""

import numpy as np
from scipy.special import ndtri

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability, Moments
from surrogate_hub_conformance.case import CONSTANT, EDGE, PER_ROW, VARYING, Case
from surrogate_hub_conformance.check import (
    KERNELS,
    check,
    mean_square,
    require,
    require_between,
    require_close,
)
from surrogate_hub_conformance.strategies import drawn_gps, each_of, fixed_family, plain_table
from surrogate_hub_conformance.subject import Subject

_ROWS = 120
_NOISY = fixed_family(rows=_ROWS, noise=[0.1, 0.05, 0.2])
_MANY_DRAWS = 2000


def _on_fresh_rows(subject: Subject, case: Case) -> Moments:
    return subject.fitted(case).predict(case.x_fresh)


@check(_NOISY, examples=2)
def learns_a_signal(subject: Subject, case: Case) -> None:
    """On a smooth signal, the mean's error is well below the signal's spread."""
    error = mean_square(_on_fresh_rows(subject, case).mean - case.f_fresh) ** 0.5
    require_between("The RMSE over the signal's spread", error / case.f_fresh.std(), 0, 0.6)


def _responses(subject: Subject, case: Case, weights: FloatArray) -> FloatArray:
    """Fit a linear signal, and return how far the mean moves as each input alone changes."""
    y = case.x @ weights / np.linalg.norm(weights) + case.y - case.f
    posterior, x = subject.fit(case, (case.x.copy(), y, None)), case.x[:40]
    changed = np.where(np.eye(case.columns, dtype=bool)[:, None], case.x_fresh[:40], x)
    means = posterior.predict(np.concatenate([x, *changed])).mean.reshape(-1, len(x))
    return np.sqrt(np.mean((means[1:] - means[0]) ** 2, axis=1))


@check(
    each_of({"columns": 8}, {"columns": 24}, thorough=[{"columns": 70}], rows=60, noise=0.01),
    examples=1,
)
def uses_every_input(subject: Subject, case: Case) -> None:
    """On a wide table, the mean follows whichever input the output depends on.

    Where all inputs matter a sound model may pass one over, so that one is then tried alone.
    """
    weakest = _responses(subject, case, np.ones(case.columns)).argmin()
    responses = _responses(subject, case, np.eye(case.columns)[weakest])
    require(
        responses[weakest] > 0.3 * responses.max(),
        f"The output depends on the input at position {weakest} alone, but changing that input "
        f"moves the mean by {responses[weakest]:.3g}. Others move it by up to "
        f"{np.delete(responses, weakest).max():.3g}.",
    )


@check(each_of({"rows": 300}, thorough=[{"rows": 1200}], layout="sorted", noise=0.01), examples=1)
def uses_every_row(subject: Subject, case: Case) -> None:
    """The first and the last rows of a long table count, like the others."""
    # Only the ends of the table show that the output rises there.
    rise = 4 * np.maximum(np.abs(case.x[:, 0]) / EDGE - 0.7, 0) / 0.3
    posterior = subject.fit(case, (case.x.copy(), (rise + case.y - case.f - rise.mean()), None))
    mean, tenth = posterior.predict(case.x).mean, case.rows // 10
    first, last = (
        mean[end].mean() - np.median(mean) for end in (slice(tenth), slice(-tenth, None))
    )
    # A model that is too stiff for the shape misses both ends alike.
    what = "Of a rise at both ends of a sorted table, the mean's at the first less that at the last"
    require_between(what, first - last, -1.5, 1.5)


def _growth(subject: Subject, case: Case, distance: float) -> float:
    """Return the mean latent variance at `distance` times the range's edge, over that inside."""
    outside = distance * EDGE * case.x_fresh / np.abs(case.x_fresh).max(axis=1, keepdims=True)
    inside = _on_fresh_rows(subject, case).latent_variance.mean()
    require(inside > 0, "The latent variance is zero, as if the function were known exactly.")
    return subject.fitted(case).predict(outside).latent_variance.mean() / inside


@check(_NOISY, examples=2)
def uncertainty_persists(subject: Subject, case: Case) -> None:
    """The latent variance is positive, and does not collapse just outside the data."""
    growth = _growth(subject, case, 1.3)
    require_between("The latent variance outside over inside", growth, 0.5, np.inf)


@check(_NOISY, KERNELS, examples=2)
def uncertainty_grows(subject: Subject, case: Case) -> None:
    """A GP's latent variance grows away from the data."""
    growth = _growth(subject, case, 4.0)
    require_between("The latent variance far away over inside", growth, 3, np.inf)


@check(fixed_family(rows=24, output="linear"), examples=1)
def latent_variance_covers_the_error(subject: Subject, case: Case) -> None:
    """The latent variance is of the size of the mean's squared error, on a linear signal.

    An ensemble's members may agree more than they should. But if its variance is also no more than
    another `rng` moves the mean by, it is that of the members' average and not of the function.
    """
    cases, (latent, error) = case.siblings(4), np.zeros((2, 2))
    for each in cases:
        # Networks agree most between the runs, and trees err most beyond them.
        for i, reach in enumerate((1, 2)):
            mean, variance, _ = subject.fitted(each).predict(reach * each.x_fresh)
            latent[i] += variance.mean()
            error[i] += mean_square(mean - reach * each.f_fresh)
    inside, outside = latent / error
    if inside > 0.6:
        return
    ratio = max(inside, np.sqrt(inside * outside))
    chance = 0.0
    for each in cases:
        fits = [subject.fitted(each), *(subject.fit(each, purpose=other) for other in "abc")]
        means, variances, _ = np.stack([fit.predict(each.x_fresh) for fit in fits], axis=1)
        chance += means.var(axis=0, ddof=1).mean() / variances.mean() / len(cases)
    # The average of M members has 1 / (M - 1) of their spread. An honest M is at least 4 or so.
    is_members = 1e-6 < chance < 1 / 3
    require(
        ratio > (0.015 if is_members else 0.06) and chance < 0.55,
        f"The latent variance is {ratio:.2g} of the mean's squared error. Another rng alone moves "
        f"the mean by {chance:.2g} of it. Is it divided by the number of members?",
    )


@check(each_of({"noise": 0.1}, {"noise": 0.004}, {"noise": 0.6}, rows=_ROWS), examples=1)
def recovers_noise(subject: Subject, case: Case) -> None:
    """The noise variance is about the true one, plus at most the model's own error."""
    moments = _on_fresh_rows(subject, case)
    error = mean_square(moments.mean - case.f_fresh)
    # On quiet runs, a local average takes the signal's own slope for noise.
    most = (1.6 if error < case.noise else 4) * (case.noise + error)
    what = f"With a true noise variance of {case.noise}, the predicted one"
    require_between(what, moments.noise_variance.mean(), case.noise / 2, most)


@check(
    fixed_family(
        rows=160, columns=1, noise=0.04, noise_model=VARYING, layout=["replicated", "uniform"]
    ),
    Capability.VARYING_NOISE,
    examples=2,
)
def recovers_varying_noise(subject: Subject, case: Case) -> None:
    """Noise that varies is recovered, in the quiet region and in the noisy one."""
    ratio = _on_fresh_rows(subject, case).noise_variance / case.noise_at(case.x_fresh)
    along = case.x_fresh[:, 0] / EDGE
    for name, region in (("quiet", along < -0.4), ("noisy", along > 0.4)):
        what = f"In the {name} region, the predicted noise variance over the true one"
        require_between(what, np.median(ratio[region]), 1 / 3, 3)


@check(fixed_family(rows=_ROWS, noise=0.01, noise_model=PER_ROW), Capability.ROW_NOISE, examples=1)
def weighs_rows_by_noise(subject: Subject, case: Case) -> None:
    """Rows that are known to be very noisy count for little."""
    spoiled = np.arange(case.rows) % 3 == 0
    noise = np.where(spoiled, 100.0, case.noise_at(case.x))
    posterior = subject.fit(case, (case.x.copy(), case.y + 3 * spoiled, noise))
    bias = np.mean(posterior.predict(case.x_fresh).mean - case.f_fresh)
    require_between("With a third of the rows noisy and 3 too high, the bias", bias, -0.3, 0.3)


@check(fixed_family(rows=_ROWS, output="prior", lengthscale=1.5), examples=1)
def intervals_cover(subject: Subject, case: Case) -> None:
    """On functions drawn from a GP prior, intervals for new runs cover about as stated."""
    errors = []
    for each in case.siblings(3):
        mean, latent, noise = _on_fresh_rows(subject, each)
        errors.append(np.abs(each.y_fresh - mean) / np.sqrt(latent + noise))
    for level, low, high in ((0.95, 0.85, 1.0), (0.5, 0.3, 0.75)):
        covered = np.mean(np.array(errors) < ndtri(0.5 + level / 2))
        require_between(f"The coverage of {level:.0%} intervals", covered, low, high)


@check(
    drawn_gps({"told": "fixed", "noise_model": CONSTANT, "rows": _ROWS, "noise": 0.1}),
    KERNELS,
    Capability.KNOWN_NOISE,
    examples=1,
)
def latent_variance_is_calibrated(subject: Subject, case: Case) -> None:
    """Given the true prior, the latent variance matches the mean's squared error."""
    ratios = []
    for each in case.siblings(10):
        mean, latent, _ = _on_fresh_rows(subject, each)
        ratios.append(np.mean((mean - each.f_fresh) ** 2 / latent))
    require_between("The squared error over the latent variance", np.mean(ratios), 0.55, 1.8)


@check(_NOISY, Capability.LIKELIHOOD, examples=2)
def likelihood_is_a_total(subject: Subject, case: Case) -> None:
    """The log likelihood is that of all rows: near their density under the true function."""
    true = -case.rows * (np.log(2 * np.pi * case.noise) + 1) / 2
    # Learning the function costs some density, and fitting the noise gains very little.
    low, high = true - 0.6 * case.rows, true + 0.08 * case.rows
    require_between("The log likelihood", subject.fitted(case).log_likelihood(), low, high)


@check(plain_table, Capability.DRAWS, examples=2)
def draws_match_moments(subject: Subject, case: Case) -> None:
    """Draws have the predicted mean and latent variance, and the covariance if one is stated."""
    posterior, x = subject.fitted(case), case.x_new
    draws = posterior.sample(x, _MANY_DRAWS, case.rng("draws"))
    mean, latent, _ = posterior.predict(x)
    # Each limit is over six standard errors, with room for moments that are themselves sampled.
    require_close("The draws' mean", draws.mean(axis=0), mean, 0.25 * np.sqrt(latent) + 1e-4)
    require_close("The draws' variance", draws.var(axis=0), latent, 0.35 * latent + 1e-8)
    if subject.has(Capability.COVARIANCE):
        limit = 0.35 * np.sqrt(np.outer(latent, latent)) + 1e-8
        require_close("The draws' covariance", np.cov(draws.T), posterior.covariance(x), limit)


@check(plain_table, Capability.DRAWS, examples=2)
def draws_are_joint(subject: Subject, case: Case) -> None:
    """Each draw is one function, nearly equal at nearly equal rows, and comes from `rng`."""
    posterior, x = subject.fitted(case), case.x_fresh[:6]
    pairs = np.concatenate([x, x + 1e-6])
    draws, others = (posterior.sample(pairs, _MANY_DRAWS, case.rng(name)) for name in "ab")
    require(not np.array_equal(draws, others), "Two generators gave the same draws.")
    gap = mean_square(draws[:, :6] - draws[:, 6:]) / draws.var(axis=0).mean()
    require_between("The squared gap between neighbours over the draws' variance", gap, 0, 0.1)
