"""Finding heteroscedastic (input-dependent) noise, from a GP that took it to be constant.

A second GP models the log noise (Binois, Gramacy and Ludkovski, 2018). The two are solved in
turn, each on the distinct settings, so no latent variances join the search.
"""

from collections.abc import Iterator

import numpy as np

from surrogate_hub.contract import NoiseField, Settings
from surrogate_hub.gp.data import TrainingData
from surrogate_hub.gp.log_noise import LogNoise
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.residuals import ResidualSquares
from surrogate_hub.threads import serial_blas

_FEWEST_SETTINGS = 3
_MOST_ROUNDS = 6
_SETTLED = 0.15  # The root mean square change in log variance that ends the rounds.
# Held-out gains in log likelihood: enough when the user asks, and enough when nobody did.
_SOME_EVIDENCE, _FIRM_EVIDENCE = 1.5, 5.0
_RARE_CHANCE = 0.01
# Without replicates, what tells noise from misfit: it is most of the error at most settings,
# it is above rounding, and it nowhere vanishes.
_LEAST_SHARE, _ROUNDING, _WIDEST_RATIO = 0.6, 1e-8, 2e4


def fit_noise_field(runs: TrainingData, posterior: ExactPosterior) -> NoiseField | None:
    """Return the noise of runs that are said to be noisy, or None if constant noise does as well.

    Args:
        posterior: Of these runs, under constant noise or under an earlier field.
    """
    settings = runs.settings()
    with serial_blas():
        if (rss := _measure(settings, posterior)) is None:
            return None
        *_, (log_noise, rss) = _rounds(settings, posterior, rss)
        return log_noise.field(rss) if log_noise.evidence(rss) > _SOME_EVIDENCE else None


def find_noise_field(runs: TrainingData, posterior: ExactPosterior) -> NoiseField | None:
    """Return a field only on firm evidence that the runs are noisy and that their noise varies.

    Most tables are turned away for the price of one leave-one-out.

    Args:
        runs: Without stated noise. The field is a function of their x.
        posterior: Of the same rows under constant noise, with any kernel. Its inputs may be
            any one-to-one transform of x.
    """
    settings = runs.settings()
    with serial_blas():
        first = _measure(settings, posterior)
        if not (first and _is_noise(settings, first) and first.chance_of_pattern() < _RARE_CHANCE):
            return None
        for log_noise, rss in _rounds(settings, posterior, first):  # noqa: B007
            if not _is_noise(settings, rss):
                return None
        return log_noise.field(rss) if log_noise.evidence(rss) > _FIRM_EVIDENCE else None


def _measure(settings: Settings, posterior: ExactPosterior) -> ResidualSquares | None:
    if len(settings) < _FEWEST_SETTINGS:
        return None
    rss = ResidualSquares.of(settings, posterior.leave_one_out())
    return rss if rss.squares.all() and rss.noise.all() else None


def _is_noise(settings: Settings, rss: ResidualSquares) -> bool:
    """Tell noise from a deterministic simulator's misfit, which a field would stop fitting."""
    if settings.repeats.any() and not settings.scatter.any():
        return False
    if np.count_nonzero(settings.scatter) > len(settings) / 4:
        return True
    least = max(_ROUNDING * settings.y.var(), rss.noise.max() / _WIDEST_RATIO)
    return bool(np.quantile(rss.share, 0.25) > _LEAST_SHARE and rss.noise.min() > least)


def _rounds(
    settings: Settings, posterior: ExactPosterior, rss: ResidualSquares
) -> Iterator[tuple[LogNoise, ResidualSquares]]:
    """Yield the noise's GP and the sums of squares that it was fitted to, until they agree."""
    log_noise = LogNoise(rss)
    for _ in range(_MOST_ROUNDS):
        log_noise.tune(rss)
        log_noise.refit(rss)
        yield log_noise, rss
        if np.mean((log_noise.at_sites - np.log(rss.noise)) ** 2) < _SETTLED**2:
            return
        posterior = posterior.with_noise(np.exp(log_noise.at_sites)[settings.group])
        rss = ResidualSquares.of(settings, posterior.leave_one_out())
