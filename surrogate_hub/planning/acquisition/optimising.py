"""What the acquisitions of one objective and of several share."""

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.model.model import Model
from surrogate_hub.planning.acquisition.limits import Limits
from surrogate_hub.planning.fantasy import FantasyPosterior
from surrogate_hub.planning.goals import Goal
from surrogate_hub.space.constraints import Linear
from surrogate_hub.space.inputs import InputSpace

# A fit to a few noisy runs is too sure of itself. Past this share of noise, its doubt is widened.
_NOISY_SHARE, _STD_INFLATION = 1e-3, 1.5
# How far a table's rounding may take a run past a constraint, as a share of its terms' ranges.
_ROUNDING = {"<": 0.0, "<=": 1e-4, "==": 5e-3}


class Optimising:
    """The goal's targets and limits, and the runs that can count as its best."""

    def __init__(
        self, model: Model, goal: Goal, posteriors: dict[int, FantasyPosterior], space: InputSpace
    ) -> None:
        self.targets, self.signs = [posteriors[j] for j in goal.targets], np.array(goal.signs)
        self._limits, self._space = Limits(model, goal.limits, posteriors), space
        self._is_noisy = [each.noise_share > _NOISY_SHARE for each in self.targets]
        self._inflations = np.where(self._is_noisy, _STD_INFLATION, 1.0)
        made = self.targets[0].x[self.targets[0].first]
        for other in self.targets[1:]:
            made = made[~np.isnan(other.observed(made))]
        self._made = made[_is_allowed(space, made)]

    def _contenders(self, planned: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray]:
        """Return those run or planned, their log chances within the limits, and the likely."""
        rows = np.vstack([self._made, planned[_is_allowed(self._space, planned)]])
        chances = self._limits.log_chance_of_made(rows)
        return rows, chances, chances > np.log(0.5)


def _is_allowed(space: InputSpace, rows: FloatArray) -> BoolArray:
    """Say which runs keep to the bounds and the stated constraints, but for rounding."""
    is_allowed, ranges = space.holds(rows), np.ptp(space.extremes(), axis=0)
    for each in space.constraints if len(rows) else ():
        if not isinstance(each, Linear):
            is_allowed &= each.holds(rows)
        elif not each.is_found:
            slack = _ROUNDING[each.relation] * ranges[[*each.inputs]] @ np.abs(each.coefficients)
            is_allowed &= each.holds(rows) | (np.abs(each.excess(rows)) < slack)
    return is_allowed
