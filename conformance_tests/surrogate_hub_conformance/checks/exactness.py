"""That a backend which claims to be exact gives the oracle's numbers."""

from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability
from surrogate_hub_conformance.case import CONSTANT, Case
from surrogate_hub_conformance.check import KERNELS, check, require_close
from surrogate_hub_conformance.comparison import (
    mean_tolerance,
    require_likelihood,
    require_mean,
    require_prediction,
    require_variance,
    variance_tolerance,
)
from surrogate_hub_conformance.oracle import slopes
from surrogate_hub_conformance.strategies import drawn_gps, known_gps
from surrogate_hub_conformance.subject import Subject

# Hyperparameters must be fixed from outside before there is one right answer.
_EXACT = (Capability.EXACT, KERNELS, Capability.KNOWN_NOISE)
_EVERY_KERNEL = known_gps()
_SOME_KERNELS = known_gps(every=4)
_KNOWN = {"told": "fixed", "noise_model": CONSTANT}
_GRADIENT_SLACK = 1e3  # A custom kernel's slopes are finite differences.


@check(_EVERY_KERNEL, *_EXACT, examples=5)
def exact_mean(subject: Subject, case: Case) -> None:
    """The mean is the textbook one, with the prior mean by generalised least squares."""
    x = case.x_new
    require_mean("The mean", subject.fitted(case).predict(x).mean, case.oracle(), x)


@check(_EVERY_KERNEL, *_EXACT, examples=5)
def exact_variances(subject: Subject, case: Case) -> None:
    """The latent variance is the textbook one, with no noise or jitter in it."""
    x = case.x_new
    _, latent, noise = subject.fitted(case).predict(x)
    require_variance("The latent variance", latent, case.oracle(), x)
    if case.noise_model == CONSTANT:
        level = case.noise_level
        require_close("The noise variance", noise, np.full(len(x), level), 1e-4 * level)


@check(_SOME_KERNELS, *_EXACT, Capability.COVARIANCE, examples=5)
def exact_covariance(subject: Subject, case: Case) -> None:
    """The joint covariance is the textbook one."""
    x = case.x_new
    require_variance("The covariance", subject.fitted(case).covariance(x), case.oracle(), x)


@check(_EVERY_KERNEL, *_EXACT, Capability.LIKELIHOOD, examples=5)
def exact_likelihood(subject: Subject, case: Case) -> None:
    """The log likelihood is the Gaussian log density of all rows."""
    require_likelihood(subject.fitted(case), case.oracle())


@check(_SOME_KERNELS, *_EXACT, Capability.LEAVE_ONE_OUT, examples=5)
def exact_leave_one_out(subject: Subject, case: Case) -> None:
    """Leaving out a setting equals solving again without its runs, the prior mean included."""
    mean, latent, noise = subject.fitted(case).leave_one_out()
    oracle = case.oracle()
    for row, setting in enumerate(case.x):
        others = (case.x != setting).any(axis=1)
        rest, at = oracle.on_rows(others), slice(row, row + 1)
        require_mean(f"Row {row}'s mean", mean[at], rest, case.x[at], oracle)
        require_variance(f"Row {row}'s latent variance", latent[at], rest, case.x[at], oracle)
    require_close("The noise variance", noise, oracle.noise, 1e-4 * oracle.noise)


@check(_EVERY_KERNEL, *_EXACT, Capability.GRADIENTS, examples=5)
def exact_gradients(subject: Subject, case: Case) -> None:
    """The gradients are those of the textbook mean and latent variance."""
    x, oracle = case.x_fresh[:12], case.oracle()
    mean, latent, _ = subject.fitted(case).gradients(x)
    per_length = _GRADIENT_SLACK / min(case.lengthscale, 1) ** 2
    limit = per_length * mean_tolerance(oracle, x)
    require_close("The mean's gradient", mean, slopes(oracle.mean, x), limit)
    limit = per_length * variance_tolerance(oracle, x)
    require_close("The latent variance's gradient", latent, slopes(oracle.variance, x), limit)


def _rows(case: Case, chosen: Any) -> tuple[FloatArray, FloatArray, FloatArray | None]:
    noise = case.known_noise(case.x)
    return case.x[chosen], case.y[chosen], None if noise is None else noise[chosen]


@check(_SOME_KERNELS, *_EXACT, examples=5)
def exact_in_any_row_order(subject: Subject, case: Case) -> None:
    """The order of the training rows makes no difference."""
    for order in (case.rng("order").permutation(case.rows), np.argsort(-case.x[:, 0])):
        require_prediction(subject.fit(case, _rows(case, order)), case.oracle(), case.x_new)


@check(known_gps(every=4, layout="replicated"), *_EXACT, examples=3)
def exact_with_replicates(subject: Subject, case: Case) -> None:
    """Every run at a repeated setting counts, in the prediction and in the likelihood."""
    posterior, oracle = subject.fitted(case), case.oracle()
    require_prediction(posterior, oracle, case.x_new)
    if subject.has(Capability.LIKELIHOOD):
        require_likelihood(posterior, oracle)


@check(_SOME_KERNELS, *_EXACT, Capability.CONDITIONING, examples=5)
def exact_conditioning(subject: Subject, case: Case) -> None:
    """Conditioning, in steps and on old settings too, equals fitting all the rows at once."""
    first = case.rows - 3
    posterior = subject.fit(case, _rows(case, np.arange(first)))
    oracle = case.oracle()
    for added in ([first], [first + 1, first + 2, 0]):
        posterior = posterior.condition(*_rows(case, added))
    require_prediction(posterior, oracle.on_rows([*range(case.rows), 0]), case.x_new)


@check(drawn_gps(_KNOWN | {"noise": 0.0, "lengthscale": [0.5, 3.0]}), *_EXACT, examples=3)
def exact_without_noise(subject: Subject, case: Case) -> None:
    """With no noise the mean passes through the runs, however near singular the kernel is."""
    mean, latent, _ = subject.fitted(case).predict(case.x)
    # Noise may be raised to about 1e-14 n of the prior variance; its root is about 1e-6.
    require_close("At the training rows, the mean", mean, case.y, 1e-4)
    require_close("At the training rows, the latent variance", latent, np.zeros(case.rows), 1e-8)


@check(drawn_gps(_KNOWN | {"rows": 850, "output": "smooth"}), *_EXACT, examples=1)
def exact_on_a_large_table(subject: Subject, case: Case) -> None:
    """It stays exact beyond 800 rows, where some libraries switch to iterative solves."""
    posterior, oracle = subject.fit(case), case.oracle()
    require_prediction(posterior, oracle, case.x_new)
    if subject.has(Capability.LIKELIHOOD):
        require_likelihood(posterior, oracle)
