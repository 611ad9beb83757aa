"""Raising a kernel's variance where maximum likelihood leaves the intervals too narrow.

Replicates pin the noise down, so it cannot absorb what a kernel that is too smooth fails to fit.
Leave-one-out errors set the variance more soundly under a wrong kernel (Bachoc, 2013).
"""

from collections.abc import Callable

from surrogate_hub.contract import Settings
from surrogate_hub.gp.posterior import ExactPosterior
from surrogate_hub.gp.residuals import ResidualSquares
from surrogate_hub.kernels import Kernel

_MOST_STEPS = 4
_GROWTH = 1.5


def inflate_variance(
    solve: Callable[[Kernel], ExactPosterior], fitted: Kernel, stated: Kernel, settings: Settings
) -> ExactPosterior:
    """Return solve(fitted), with more variance while that predicts left-out settings better.

    Args:
        stated: The kernel as the user gave it. A variance that is fixed, bounded or given a prior
            is left alone.
    """
    best = solve(fitted)
    limits = [stated.slots[i].parameter for i in stated.amplitudes()]
    if not limits or any(limit.fixed or limit.bounds[1] or limit.prior for limit in limits):
        return best
    values, least = fitted.values(), _nlpd(best, settings)
    for _ in range(_MOST_STEPS):
        values[fitted.amplitudes()] *= _GROWTH
        wider = solve(fitted.fixed_at(values))
        if (loss := _nlpd(wider, settings)) > least - 1:
            break
        best, least = wider, loss
    return best


def _nlpd(posterior: ExactPosterior, settings: Settings) -> float:
    return ResidualSquares.of(settings, posterior.leave_one_out()).nlpd
