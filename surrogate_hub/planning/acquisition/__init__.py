"""Acquisition functions: what a run at each setting is worth. docs/methods.md has the equations."""

from typing import Protocol

from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.search import Criterion


class Acquisition(Protocol):
    def given(self, planned: FloatArray) -> Criterion:
        """Value a run that follows the planned ones, which only grow from call to call."""
