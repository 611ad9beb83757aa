"""What to fit, apart from any runs. Folds, learning curves and the loop fit from it again."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.options import Options
from surrogate_hub.model.runs import Runs
from surrogate_hub.space.layout import Layout


@dataclass(frozen=True)
class Recipe:
    """The arguments of `fit`, checked.

    Attributes:
        is_vector: Whether y was one-dimensional.
        options: Those of each output.
        finds_groups: Whether to look for runs to hold out together, if none are stated.
    """

    encoding: Encoding
    outputs: tuple[str, ...]
    is_vector: bool
    options: tuple[Options, ...]
    seed: int
    finds_groups: bool

    @property
    def backend(self) -> str:
        return self.options[0].backend

    @property
    def log_inputs(self) -> list[int]:
        """The inputs that were stated to be on the log scale."""
        return self.encoding.log_inputs

    def layout(self, runs: Runs) -> Layout:
        encoding = self.encoding
        is_category = np.array([levels is not None for levels in encoding.schema.levels])
        columns = encoding.expand, encoding.inputs
        return Layout(runs.x, runs.y, is_category, *columns, runs.groups, self.finds_groups)

    def only(self, j: int) -> "Recipe":
        one = slice(j, j + 1)
        return replace(self, outputs=self.outputs[one], options=self.options[one], is_vector=True)
