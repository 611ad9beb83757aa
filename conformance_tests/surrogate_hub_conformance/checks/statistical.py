"""That the model learns, and is honest about its error.

The limits are wide enough for any sound model, such as a forest or nearest neighbours, on any
seed. They catch a wrong convention, not a mediocre fit.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.contract import Capability, Moments
from surrogate_hub_conformance.case import CONSTANT, EDGE, PER_ROW, VARYING, Case
from surrogate_hub_conformance.check import KERNELS, check, require, require_between, require_close
from surrogate_hub_conformance.strategies import drawn_gps, fixed_family, plain_table
from surrogate_hub_conformance.subject import Subject

_ROWS = 120
_NOISY = fixed_family(rows=_ROWS, noise=[0.1, 0.05, 0.2])
_MANY_DRAWS = 2000


def _on_fresh_rows(subject: Subject, case: Case) -> Moments:
    return subject.fitted(case).predict(case.x_fresh)


def _mean_square(values: FloatArray) -> float:
    return float(np.mean(values**2))


def _siblings(case: Case, count: int) -> list[Case]:
    """Return other draws of the same problem: one draw's errors are too correlated to judge by."""
    return [replace(case, seed=count * case.seed + i) for i in range(count)]


@check(_NOISY, examples=2)
def learns_a_signal(subject: Subject, case: Case) -> None:
    """On a smooth signal, the mean's error is well below the signal's spread."""
    error = _mean_square(_on_fresh_rows(subject, case).mean - case.f_fresh) ** 0.5
    require_between("The RMSE over the signal's spread", error / case.f_fresh.std(), 0, 0.6)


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


@check(_NOISY, examples=2)
def recovers_noise(subject: Subject, case: Case) -> None:
    """The noise variance is about the true one, plus at most the model's own error."""
    moments = _on_fresh_rows(subject, case)
    most = case.noise + _mean_square(moments.mean - case.f_fresh)
    what = f"With a true noise variance of {case.noise}, the predicted one"
    require_between(what, moments.noise_variance.mean(), case.noise / 2, 1.6 * most)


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
    for each in _siblings(case, 3):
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
    for each in _siblings(case, 10):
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


def _require_unseen(subject: Subject, case: Case, rows: IntArray, mean: FloatArray) -> None:
    """Require that `mean` errs on these training rows as it would on new ones."""
    as_trained = subject.fitted(case).predict(case.x[rows]).mean
    error, training_error = (_mean_square(case.y[rows] - each) for each in (mean, as_trained))
    require(error > 1.001 * training_error, "Left-out rows are fitted as closely as training rows.")
    new_error = _mean_square(_on_fresh_rows(subject, case).mean - case.y_fresh)
    require_between("The squared error left out over that on new rows", error / new_error, 0.3, 3)


@check(fixed_family(rows=_ROWS, layout="replicated"), Capability.LEAVE_ONE_OUT, examples=2)
def leave_one_out_is_held_out(subject: Subject, case: Case) -> None:
    """A left-out row is predicted about as well as a new one, without the runs at its setting."""
    held_out = subject.fitted(case).leave_one_out().mean
    first = (case.x[:, None] == case.x).all(axis=2).argmax(axis=1)
    require_close("Between runs at one setting, the mean", held_out, held_out[first], 1e-6)
    _require_unseen(subject, case, np.arange(case.rows), held_out)


@check(_NOISY, Capability.HELD_OUT, examples=2)
def held_out_rows_are_honest(subject: Subject, case: Case) -> None:
    """Held-out rows are predicted about as well as new ones, with variances to match."""
    rows, (mean, latent, noise) = subject.fitted(case).held_out()
    require(0 < len(rows) == len(set(rows) & set(range(case.rows))), f"The rows are {rows}.")
    require(mean.shape == latent.shape == noise.shape == rows.shape, "It needs a value per row.")
    _require_unseen(subject, case, rows, mean)
    ratio = np.mean((case.y[rows] - mean) ** 2 / (latent + noise))
    require_between("The squared error over the variance", ratio, 0.4, 2.5)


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
    error = _mean_square(y[rows] - held_out.mean) / y.var()
    require_between("On unrelated groups, the squared error over the variance", error, 0.3, np.inf)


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
    gap = _mean_square(draws[:, :6] - draws[:, 6:]) / draws.var(axis=0).mean()
    require_between("The squared gap between neighbours over the draws' variance", gap, 0, 0.1)
