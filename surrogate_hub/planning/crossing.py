"""How much a run would tell of where an output crosses a threshold."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.planning.belief import Belief

_PROMISING = 32
# Doubt is taken this much wider than the model states it, so that unseen crossings are found.
_CAUTION = 1.5


class Crossing:
    """Scores the shift in the estimate that a run would bring, where its side is in doubt."""

    def __init__(self, belief: Belief, threshold: float) -> None:
        self._belief, self._level = belief, belief.standardised(threshold)
        if self._level == -np.inf:
            raise SurrogateError(
                f"The output is modelled on the log scale, so it never crosses {threshold:g}. "
                "Fit it with log=False (--no-auto-log)."
            )
        self._planned = belief.x[:0]

    def promising(self) -> FloatArray:
        return self._belief.x[np.argsort(np.abs(self._belief.y - self._level))[:_PROMISING]]

    def expect(self, planned: FloatArray) -> None:
        self._planned = planned

    def __call__(self, rows: FloatArray) -> FloatArray:
        mean, variance, noise = self._belief.after(self._planned, rows)
        doubt = -((mean - self._level) ** 2) / (2 * _CAUTION**2 * variance)
        return np.log(variance / np.sqrt(variance + noise)) + doubt
