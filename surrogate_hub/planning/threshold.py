"""The goal "threshold" under distributions: when to scout, and when the probability is known."""

from typing import Any

import numpy as np

from surrogate_hub.analysis.failure.limit_state import LimitState
from surrogate_hub.analysis.failure.limits import Limit
from surrogate_hub.analysis.failure.probability import assess
from surrogate_hub.analysis.failure.result import Reliability
from surrogate_hub.analysis.failure.sampler import LEAST_PROBABILITY
from surrogate_hub.analysis.failure.support import unreached_note
from surrogate_hub.arguments import check_probability
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.planning.goals import Goal
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Distribution

# After the first design, every second of this many runs is a scout, and later every so many.
_EARLY_RUNS, _LATER = 16, 5
_FAR_WIDER = 2.0


def follows_tails(threshold: float | None, space: InputSpace) -> bool:
    return threshold is not None and any(isinstance(m, Distribution) for m in space.marginals)


def limit_state(model: Model, space: InputSpace, goal: Goal, side: int = 1) -> LimitState:
    assert goal.threshold is not None
    return LimitState(model, space, [Limit(goal.targets[0], side, goal.threshold)], noise=True)


def is_early(runs: int, inputs: int) -> bool:
    """Say whether the first scouts are still to come, so that no interval can be trusted."""
    return runs < 2 * inputs + 2 + _EARLY_RUNS


def is_scouting(runs: int, inputs: int) -> bool:
    """Say whether the run that follows so many is a scout."""
    return runs % 2 == 1 if is_early(runs, inputs) else runs % _LATER == 0


def check_precision(precision: Any, threshold: float | None) -> None:
    if precision is not None:
        check_probability("precision", precision)
        if threshold is None:
            raise SurrogateError("A precision is for the goal 'threshold'.")


def rarer_side(
    model: Model, space: InputSpace, goal: Goal, seed: int, precision: float = 0.01
) -> Reliability:
    """Return the reliability, where failure is the less likely side of the threshold."""
    state = limit_state(model, space, goal, limit_state(model, space, goal).side)
    return assess(state, precision, 0.95, seed)


def is_precise(model: Model, space: InputSpace, goal: Goal, precision: float, seed: int) -> bool:
    """Say whether the 95% interval is within `precision`, and rests on runs."""
    if is_early(len(model.runs.x), len(space.varied)):
        return False
    found = rarer_side(model, space, goal, seed, precision / 3)
    errors = np.abs(np.subtract(found.interval, found.probability))
    return not found.notes and bool(errors.max() <= precision * found.probability)


def better_model(ensemble: Model, one_gp: Model, space: InputSpace, goal: Goal, seed: int) -> Model:
    """Return the ensemble, which is the more accurate, unless its interval is far the wider.

    That happens beside a kink, since the runs were chosen to settle the other's doubts.
    """
    ends = np.array([rarer_side(m, space, goal, seed, 0.03).interval for m in (ensemble, one_gp)])
    widths = np.ptp(np.log(ends + LEAST_PROBABILITY), axis=1)
    return ensemble if widths[0] <= _FAR_WIDER * widths[1] else one_gp


def unreached(model: Model, space: InputSpace, goal: Goal) -> str | None:
    """Say so if the goal is a threshold under distributions, and no run has reached it."""
    if not follows_tails(goal.threshold, space):
        return None
    return unreached_note(limit_state(model, space, goal, limit_state(model, space, goal).side))


def closing_notes(
    model: Model, space: InputSpace, goal: Goal, precision: float | None, seed: int
) -> list[str]:
    """Say what a loop has left undone."""
    if note := unreached(model, space, goal):
        return [note]
    if precision and not is_precise(model, space, goal, precision, seed):
        return [
            f"The runs ended before the probability was known to within {100 * precision:g}%. "
            "Raise their number to go on."
        ]
    return []
