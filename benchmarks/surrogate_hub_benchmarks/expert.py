"""The GP that an expert would fit by hand, choosing its kernel and logs by cross-validation.

It shares no code with our backends, so that it stays the same when they change.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from surrogate_hub.arrays import FloatArray, IntArray

_SEARCH_RUNS = 200  # Starts are compared on this many runs, and the likeliest is refined on all.
_STARTS = ((0.5, 1e-1), (2.0, 1e-4))  # Lengthscale over the root of d; noise over signal variance.
_LEVELS = np.arange(0.025, 1, 0.05)[:, None]


def _correlation(kernel: str, a: FloatArray, b: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return k(r) and -k'(r) / r between rows that are already divided by the lengthscales."""
    squares = cdist(a, b, "sqeuclidean")
    if kernel == "rbf":
        return (k := np.exp(-squares / 2)), k
    s = np.sqrt(5 * squares)
    decay = np.exp(-s)
    linear = (1 + s) * decay
    return linear + 5 / 3 * squares * decay, 5 / 3 * linear


class PlainGP:
    """A zero-mean GP with covariance v (R + g I), where v takes its likeliest value.

    Args:
        parameters: The logs of the lengthscales, then of g.
    """

    def __init__(self, kernel: str, x: FloatArray, y: FloatArray, parameters: FloatArray) -> None:
        self.kernel, self.y = kernel, y
        self.lengthscales, self.nugget = np.exp(parameters[:-1]), np.exp(parameters[-1])
        self.u = x / self.lengthscales
        correlation, self.slope = _correlation(kernel, self.u, self.u)
        self.chol = cholesky(correlation + self.nugget * np.eye(len(y)), True, check_finite=False)
        self.weights = cho_solve((self.chol, True), y, check_finite=False)
        self.variance = y @ self.weights / len(y)
        log_det = 2 * np.log(np.diag(self.chol)).sum()
        self.log_likelihood = -(len(y) * (np.log(2 * np.pi * self.variance) + 1) + log_det) / 2

    def _precision(self) -> FloatArray:
        lower = lapack.dpotri(self.chol, lower=True)[0]
        return lower + np.tril(lower, -1).T

    def gradient(self) -> FloatArray:
        """Of the log likelihood: Rasmussen and Williams (2006), eq. 5.9."""
        w = np.outer(self.weights, self.weights / self.variance) - self._precision()
        m = w * self.slope
        by_lengthscale = m.sum(axis=1) @ self.u**2 - np.sum(self.u * (m @ self.u), axis=0)
        return np.append(by_lengthscale, self.nugget * np.trace(w) / 2)

    def leave_one_out(self) -> tuple[FloatArray, FloatArray]:
        """Return each run's mean and variance given the others: their eq. 5.12."""
        precision = np.diag(self._precision())
        return self.y - self.weights / precision, self.variance / precision

    def predict(self, new: FloatArray) -> tuple[FloatArray, FloatArray]:
        cross = _correlation(self.kernel, self.u, new / self.lengthscales)[0]
        explained = np.sum(solve_triangular(self.chol, cross, lower=True) ** 2, axis=0)
        return self.weights @ cross, self.variance * (1 + self.nugget - explained)


def likeliest_gp(kernel: str, x: FloatArray, y: FloatArray, seed: int) -> PlainGP:
    """Maximise the likelihood of standardised runs."""
    d = x.shape[1]
    bounds = np.log([(1e-2, 1e5)] * d + [(1e-12, 1e3)])

    def search(start: FloatArray, rows: slice | IntArray) -> tuple[float, FloatArray]:
        def loss(parameters: FloatArray) -> tuple[float, FloatArray]:
            try:
                gp = PlainGP(kernel, x[rows], y[rows], parameters)
            except LinAlgError:
                return 1e3, np.zeros_like(parameters)  # Far above any real loss, so it steps back.
            # Per run, so that the first step, which is the gradient itself, stays short.
            return -gp.log_likelihood / len(gp.y), -gp.gradient() / len(gp.y)

        options = {"ftol": 1e-6, "gtol": 1e-4, "maxcor": 30, "maxls": 8}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.fun, found.x

    some = np.random.default_rng(seed).permutation(len(y))[:_SEARCH_RUNS]
    starts = [np.log([length * np.sqrt(d)] * d + [nugget]) for length, nugget in _STARTS]
    best = min((search(start, some) for start in starts), key=lambda found: found[0])[1]
    if len(y) > _SEARCH_RUNS:
        # An input or a noise that few runs could not see has no gradient left to come back by.
        revived = np.append(np.minimum(best[:-1], np.log(30 * np.sqrt(d))), max(best[-1], -18))
        best = search(revived, slice(None))[1]
    return PlainGP(kernel, x, y, best)


class Choice(NamedTuple):
    """One model that the expert tries.

    Attributes:
        log_sign: The model is of log_sign * log(log_sign * y) or, if this is 0, of y.
        predict: The mean and the variance on that scale.
        crps: By leave-one-out, in the units of y.
    """

    kernel: str
    log_inputs: tuple[bool, ...]
    log_sign: int
    predict: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    crps: float


def best_choice(x: FloatArray, y: FloatArray, seed: int) -> Choice:
    """Try both kernels, y and its log, and the logs of no, all positive, or all skewed inputs."""
    positive = (x > 0).all(axis=0)
    skewed = positive & (np.median(x, axis=0) - x.min(axis=0) < np.ptp(x, axis=0) / 5)
    masks = dict.fromkeys(map(tuple, np.array([positive & False, positive, skewed]).tolist()))
    signs = [0, *(sign for sign in (1, -1) if (sign * y > 0).all())]
    choices = itertools.product(("rbf", "matern52"), masks, signs)
    ranked = sorted((_tried(x, y, seed, *each) for each in choices), key=lambda each: each.crps)
    best = ranked[0]
    unlogged = next(c for c in ranked if c.log_sign == best.log_sign and not any(c.log_inputs))

    def predict(new: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A new point whose input has no log goes to the best model that takes none."""
        has_log = (new[:, np.array(best.log_inputs)] > 0).all(axis=1)
        moments = np.empty((2, len(new)))
        for choice, rows in ((best, has_log), (unlogged, ~has_log)):
            if rows.any():
                moments[:, rows] = choice.predict(new[rows])
        return moments[0], moments[1]

    return best._replace(predict=predict)


def _tried(
    x: FloatArray, y: FloatArray, seed: int, kernel: str, mask: tuple[bool, ...], log_sign: int
) -> Choice:
    def logged(rows: FloatArray) -> FloatArray:
        return np.log(rows, out=rows.copy(), where=np.array(mask))

    u, z = logged(x), log_sign * np.log(log_sign * y) if log_sign else y
    shift, scale = u.mean(axis=0), np.where(np.ptp(u, axis=0) > 0, u.std(axis=0), 1)
    gp = likeliest_gp(kernel, (u - shift) / scale, (z - z.mean()) / z.std(), seed)

    def unscaled(mean: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
        return z.mean() + z.std() * mean, z.var() * variance

    # The CRPS is twice the pinball loss, averaged over the levels of the quantiles.
    mean, variance = unscaled(*gp.leave_one_out())
    quantiles = mean + ndtri(_LEVELS) * np.sqrt(variance)
    misses = y - (log_sign * np.exp(log_sign * quantiles) if log_sign else quantiles)
    crps = 2 * np.mean(misses * (_LEVELS - (misses < 0)))
    return Choice(
        kernel,
        mask,
        log_sign,
        lambda new: unscaled(*gp.predict((logged(new) - shift) / scale)),
        crps,
    )
