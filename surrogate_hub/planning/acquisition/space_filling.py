"""The maximin distance, for when the results give no hint."""

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.domain import SearchDomain
from surrogate_hub.planning.search import Criterion
from surrogate_hub.space.spacing import distance_from


class SpaceFilling:
    def __init__(self, domain: SearchDomain) -> None:
        self._x, self._scaled = domain.model.runs.x, domain.scaled

    def given(self, planned: FloatArray) -> Criterion:
        gap = distance_from(self._scaled(np.vstack([self._x, planned])))
        return Criterion(lambda rows: np.log(gap(self._scaled(rows)) + 1e-12), planned[:0])
