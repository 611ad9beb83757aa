"""An interval for a setting that was chosen for its results. docs/methods.md has the equations."""

import numpy as np
from scipy.special import ndtri, stdtrit

from surrogate_hub.analysis.repeats import repeats_agree
from surrogate_hub.analysis.sampling import can_draw
from surrogate_hub.arrays import FloatArray
from surrogate_hub.gaussian import draw_centred
from surrogate_hub.model.model import Model
from surrogate_hub.planning.fantasy import FantasyPosterior
from surrogate_hub.seeds import stream

_LEVEL, _CONTENDERS, _DRAWS = 0.95, 200, 500


def interval_of_best(
    model: Model, posterior: FantasyPosterior, ranked: FloatArray, sign: int
) -> tuple[float, float]:
    """Bound the response of a model of one output at the first of the `ranked` settings.

    Args:
        sign: 1 if lower is better, else -1.
    """
    estimate = model.predict_checked(ranked[:1])

    def ends(inflation: float, optimism: float) -> FloatArray:
        location, std = estimate.modelled[:2]
        moved = estimate.modelled._replace(
            location=location + sign * optimism * posterior.spread, latent_std=inflation * std
        )
        return np.ravel(estimate.with_modelled(moved).latent_interval(_LEVEL))

    first, setting = posterior.first, posterior.setting
    runs, now = np.bincount(setting), posterior.now(ranked[:1])
    averages = np.bincount(setting, posterior.y) / runs
    if (left_out := posterior.leave_one_out()) is None:
        (mean, variance, noise), unexplained = posterior.now(posterior.x[first]), 0.0
        leverage = np.minimum(variance * runs / noise, 1)
    else:
        mean, variance, noise = (part[first] for part in left_out)
        leverage = variance / (variance + noise / runs)
        unexplained = min(np.mean((averages - mean) ** 2) / (averages.var() or 1.0), 1.0)
    freedom = len(setting) - leverage.sum()
    # A fit that interpolates, yet predicts little, may have taken the noise for the response.
    is_exact = freedom < 2 and unexplained < 0.5
    if not posterior.is_noisy and (
        is_exact or posterior.states_noise or repeats_agree(posterior.x, posterior.y)
    ):
        low, high = ends(1, 0)
        return float(low), float(high)
    own, doubt = (posterior.x[first] == ranked[0]).all(axis=1).argmax(), np.sqrt(unexplained)
    student = stdtrit(max(freedom, 2), (1 + _LEVEL) / 2) / ndtri((1 + _LEVEL) / 2)
    optimism = doubt * max(sign * (mean[own] - now.mean[0]), 0)
    if can_draw(model):
        optimism += _winners_curse(posterior, ranked[:_CONTENDERS], sign) / 2
    widening = doubt * max(np.sqrt(variance[own] / now.variance[0]) - 1, 0)
    both = np.r_[ends(student, 0), ends(student + widening, optimism)]
    low, high = both[[0, 3]] if sign > 0 else both[[2, 1]]
    return float(low), float(high)


def _winners_curse(posterior: FantasyPosterior, rows: FloatArray, sign: int) -> float:
    """Return how far the best estimate would flatter itself, were the posterior mean the truth."""
    errors = draw_centred(posterior.covariance(rows), _DRAWS, stream(0))
    chosen = np.argmin(sign * posterior.mean(rows) + errors, axis=1)
    return max(-float(errors[np.arange(_DRAWS), chosen].mean()), 0)
