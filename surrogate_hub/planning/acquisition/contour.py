"""The contour acquisition: how much a run would tell of where an output crosses a threshold."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.fantasy import FantasyPosterior
from surrogate_hub.planning.search import Criterion


class Contour:
    """The update's standard deviation, times a Gaussian weight on the distance to the threshold."""

    def __init__(self, posterior: FantasyPosterior, threshold: float) -> None:
        self._posterior, self._threshold = posterior, posterior.standardised(threshold)
        self._starts = posterior.x[np.argsort(np.abs(posterior.y - self._threshold))]

    def given(self, planned: FloatArray) -> Criterion:
        def log_value(rows: FloatArray) -> FloatArray:
            predicted = self._posterior.after(planned, rows)
            squared = (predicted.mean - self._threshold) ** 2 / predicted.variance
            return np.log(predicted.update_std) - squared / 2

        return Criterion(log_value, self._starts)
