"""How much a run would tell of where an output crosses a threshold."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.belief import Belief
from surrogate_hub.planning.ground import Ground

_PROMISING = 32
# Doubt is taken this much wider than the model states it, so that unseen crossings are found.
_CAUTION = 1.5


def most_telling(
    belief: Belief, threshold: float, ground: Ground, rng: np.random.Generator
) -> FloatArray | None:
    """Return the run that would move the estimate most, where its side is in doubt."""
    level = belief.standardised(threshold)

    def score(rows: FloatArray) -> FloatArray:
        forecast = belief.after(ground.planned, rows)
        z = (forecast.mean - level) / (_CAUTION * np.sqrt(forecast.variance))
        return np.log(forecast.shift) - z**2 / 2

    return ground.highest(score, belief.x[np.argsort(np.abs(belief.y - level))[:_PROMISING]], rng)
