"""That a GP's search finds the likeliest hyperparameters, within what the user stated."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import BackendInfo, Capability
from surrogate_hub.kernels import Parameter
from surrogate_hub_conformance.case import CONSTANT, PER_ROW, Case
from surrogate_hub_conformance.check import (
    KERNELS,
    Broken,
    check,
    require,
    require_between,
    require_close,
)
from surrogate_hub_conformance.comparison import (
    mean_tolerance,
    require_likelihood,
    require_prediction,
)
from surrogate_hub_conformance.oracle import Oracle
from surrogate_hub_conformance.strategies import Families, Family, Profile, drawn_gps, family
from surrogate_hub_conformance.subject import Subject

_REPORTS = (KERNELS, Capability.HYPERPARAMETERS, Capability.CONSTANT_NOISE)
# A gain in log likelihood that no user could tell from none.
_NEGLIGIBLE_GAIN = 0.5
# A backend that is not exact may have priors, or climb an approximation. It is at fault only if it
# loses this much likelihood, and this much log density on each new row. Too few inducing points
# lose up to 0.3 a row, and the planted faults about 2.
_CLEAR_GAIN, _CLEAR_GAIN_PER_ROW = 4.0, 0.4
_LEARNED = {"noise_model": CONSTANT, "layout": ["uniform", "replicated"]}


# No one setting suits them all, and there are rows enough to show it.
_UNLIKE_SCALES = drawn_gps(
    *(
        {"noise_model": CONSTANT, "rows": 60, "noise": 0.003} | scales
        for scales in (
            {"lengthscale": 0.3, "anisotropy": 20.0},
            {"lengthscale": 3.0, "variance": 10.0},
            {"lengthscale": 0.15, "columns": 1, "variance": 0.1},
        )
    )
)


def _free(info: BackendInfo, profile: Profile) -> list[Family]:
    if Capability.EXACT not in info.capabilities:
        return _UNLIKE_SCALES(info, profile)
    families = drawn_gps(_LEARNED, kernels=2)(info, profile)
    if Capability.ROW_NOISE in info.capabilities:
        families += drawn_gps(_LEARNED | {"noise_model": PER_ROW})(info, profile)
    return families


def _limited(told: str, **fields: Any) -> Families:
    names = ("lengthscale", "variance")
    return drawn_gps(*(_LEARNED | {"told": told, "about": name} | fields for name in names))


def _fixed_or_bounded(info: BackendInfo, profile: Profile) -> list[Family]:
    clearer = {"rows": 60, "noise": 0.003, "anisotropy": 3.0}
    fields = {} if Capability.EXACT in info.capabilities else clearer
    return [f for told in ("fixed", "bounded") for f in _limited(told, **fields)(info, profile)]


def _hard_to_find(info: BackendInfo, profile: Profile) -> list[Family]:
    """Structure so fine that a search is unlikely to find it unless started there."""
    started = {"told": "started", "noise_model": CONSTANT, "noise": 1e-3, "columns": 1}
    families = drawn_gps(started | {"layout": "clustered", "lengthscale": 0.03})(info, profile)
    if "Periodic" in info.kernels:
        periodic = {"kernel": "Periodic", "output": "prior", "lengthscale": 0.01}
        families.append(family(profile, **started, **periodic))
    return families


def _stated(case: Case) -> list[Parameter]:
    """Return what the backend was told of each kernel slot, and last of the noise."""
    options = case.options()
    noise = options.get("noise", Parameter(1.0, fixed=True))
    return [*(slot.parameter for slot in options["kernel"].slots), noise]


def _found(subject: Subject, case: Case) -> FloatArray:
    """Return the reported values, in the order of `_stated`."""
    kernel, _, noise = subject.fitted(case).hyperparameters()
    return np.append(kernel.values(), 1.0 if noise is None else noise)


def _oracle_at(case: Case, values: FloatArray) -> Oracle:
    return case.oracle(case.true_kernel.fixed_at(values[:-1]), values[-1])


def _fitted_at(subject: Subject, case: Case, values: FloatArray) -> Any:
    """Return the backend's own posterior at these values, which are in the order of `_stated`."""
    options: dict[str, Any] = {"kernel": case.true_kernel.fixed_at(values[:-1])}
    if case.noise_model == CONSTANT and subject.has(Capability.KNOWN_NOISE):
        options["noise"] = Parameter(values[-1], fixed=True)
    elif case.noise_model == CONSTANT:
        options["noise"] = Parameter(bounds=(0.99 * values[-1], 1.01 * values[-1]))
    return subject.fit(case, surrogate=subject.build(case, **options))


def _density_of_new_rows(posterior: Any, case: Case) -> float:
    mean, latent, noise = posterior.predict(case.x_fresh)
    return float(norm.logpdf(case.y_fresh, mean, np.sqrt(latent + noise)).mean())


def _require_as_likely(subject: Subject, case: Case, rival: FloatArray, name: str) -> None:
    found, is_exact = _found(subject, case), subject.has(Capability.EXACT)
    reached, possible = (_oracle_at(case, each).log_likelihood() for each in (found, rival))
    if reached > possible - (_NEGLIGIBLE_GAIN if is_exact else _CLEAR_GAIN):
        return
    if not is_exact:
        posteriors = subject.fitted(case), _fitted_at(subject, case, rival)
        own, other = (_density_of_new_rows(each, case) for each in posteriors)
        if own > other - _CLEAR_GAIN_PER_ROW:
            return
    raise Broken(
        f"The search ended at {found} (the noise last) with log likelihood {reached:.3f}, "
        f"but {name}, {rival}, have {possible:.3f}."
    )


def _polished(case: Case, found: FloatArray) -> FloatArray:
    """Climb the oracle's likelihood, within the stated limits and a factor of 3 of `found`."""
    limits = []
    for value, stated in zip(found, _stated(case), strict=True):
        low, high = stated.bounds
        reach = np.array([1.0, 1.0] if stated.fixed else [1 / 3, 3.0])
        limits.append(np.log(np.clip(value * reach, low or 0, high or np.inf)))

    def loss(point: FloatArray) -> float:
        return -_oracle_at(case, np.exp(point)).log_likelihood()

    best = minimize(loss, np.log(found), method="L-BFGS-B", bounds=limits, options={"maxiter": 15})
    return np.exp(best.x)


def _truth(case: Case) -> FloatArray:
    return np.append(case.true_kernel.values(), case.noise_level)


@check(_limited("fixed"), *_REPORTS, examples=2)
def fixed_values_are_kept(subject: Subject, case: Case) -> None:
    """A fixed parameter keeps its value while the others are learned."""
    for value, stated in zip(_found(subject, case), _stated(case), strict=True):
        if stated.fixed:
            require_close(f"The fixed {case.about}", value, stated.value, 1e-12 * value)


@check(_limited("bounded"), *_REPORTS, examples=2)
def bounds_are_kept(subject: Subject, case: Case) -> None:
    """A parameter stays within its bounds, even when the data pull it beyond them."""
    for value, stated in zip(_found(subject, case), _stated(case), strict=True):
        low, high = stated.bounds
        if low and high:
            require_between(f"The {case.about}", value, low * (1 - 1e-9), high * (1 + 1e-9))


@check(
    drawn_gps(
        *(_LEARNED | {"told": "prior", "about": n} for n in ("lengthscale", "variance", "noise"))
    ),
    Capability.PRIORS,
    *_REPORTS,
    examples=1,
)
def priors_are_used(subject: Subject, case: Case) -> None:
    """A parameter with a tight prior ends near the prior's mode, not where the data pull it."""
    for value, stated in zip(_found(subject, case), _stated(case), strict=True):
        if stated.prior:
            mode = stated.prior.median()
            require_between(f"The {case.about}", value, 0.9 * mode, 1.1 * mode)


@check(_hard_to_find, *_REPORTS, examples=3)
def starts_are_used(subject: Subject, case: Case) -> None:
    """The search ends somewhere at least as likely as the start values."""
    _require_as_likely(subject, case, _truth(case), "the start values")


def _require_like_a_fit_at(subject: Subject, case: Case, values: FloatArray) -> None:
    own = subject.fitted(case).predict(case.x_fresh)
    stated = _fitted_at(subject, case, values).predict(case.x_fresh)
    when = "Against a fit that is given the reported values,"
    for name, most in (("noise_variance", 1.4), ("latent_variance", 1.6)):
        ratio = np.median(getattr(own, name) / getattr(stated, name))
        require_between(f"{when} the {name.replace('_', ' ')}", ratio, 1 / most, most)
    gap = np.mean((own.mean - stated.mean) ** 2 / (own.latent_variance + own.noise_variance))
    require_between(f"{when} the mean's squared gap over the variance", gap, 0, 0.5)


@check(_free, *_REPORTS, examples=3)
def reports_what_it_uses(subject: Subject, case: Case) -> None:
    """The reported hyperparameters are fixed, and are those behind the predictions."""
    posterior = subject.fitted(case)
    kernel, mean, noise = posterior.hyperparameters()
    require(all(slot.parameter.fixed for slot in kernel.slots), f"{kernel} is not all fixed.")
    require((noise is None) == (case.noise_model == PER_ROW), f"The reported noise is {noise}.")
    if not subject.has(Capability.EXACT):
        _require_like_a_fit_at(subject, case, _found(subject, case))
        return
    oracle = case.oracle(kernel, noise)
    require_prediction(posterior, oracle, case.x_new)
    if subject.has(Capability.LIKELIHOOD):
        require_likelihood(posterior, oracle)
    require(np.shape(mean) == oracle.coefficients.shape, f"The reported mean is {mean!r}.")
    if len(mean):
        limit = 1e3 * mean_tolerance(oracle, case.x_new)
        require_close("The reported mean", mean, oracle.coefficients, limit)


@check(_free, *_REPORTS, examples=3)
def maximises_likelihood(subject: Subject, case: Case) -> None:
    """No values nearby are likelier than those found, and neither are the true ones."""
    found = _found(subject, case)
    _require_as_likely(subject, case, _polished(case, found), "values nearby")
    _require_as_likely(subject, case, _truth(case), "the true values")


@check(_fixed_or_bounded, *_REPORTS, examples=2)
def maximises_within_limits(subject: Subject, case: Case) -> None:
    """With a parameter fixed or bounded, the others are tuned to suit it."""
    found = _found(subject, case)
    _require_as_likely(subject, case, _polished(case, found), "values nearby")


@check(_UNLIKE_SCALES, KERNELS, Capability.CONSTANT_NOISE, examples=1)
def tuning_finds_the_scales(subject: Subject, case: Case) -> None:
    """Left to tune, the backend predicts new rows nearly as well as when given the true values."""
    posteriors = subject.fitted(case), _fitted_at(subject, case, _truth(case))
    tuned, told = (_density_of_new_rows(each, case) for each in posteriors)
    require_between("The log density that tuning loses on each new row", told - tuned, -np.inf, 0.6)
