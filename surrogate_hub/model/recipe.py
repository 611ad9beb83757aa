"""What to fit, apart from any runs. Folds, learning curves and the loop fit from it again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrogate_hub.arrays import BoolArray
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.fields import Field, among
from surrogate_hub.model.levels import Fidelity
from surrogate_hub.model.options import Options
from surrogate_hub.model.quantities import index_of, quantities
from surrogate_hub.model.runs import Columns, Runs, positions
from surrogate_hub.space.layout import Layout


@dataclass(frozen=True)
class Recipe:
    """The arguments of `fit`, checked.

    Attributes:
        shape: That of one run's results in y: () if y was one-dimensional.
        options: Those of each output.
        finds_groups: Whether to look for runs to hold out together, if none are stated.
        fields: Those that were stated or recognised.
    """

    encoding: Encoding
    outputs: tuple[str, ...]
    shape: tuple[int, ...]
    options: tuple[Options, ...]
    seed: int
    finds_groups: bool
    fields: tuple[Field, ...] = ()
    fidelity: Fidelity | None = None

    @property
    def is_vector(self) -> bool:
        return not self.shape

    @cached_property
    def quantities(self) -> list[Field]:
        """Each field, and each output that is in none."""
        return quantities(self.outputs, self.fields)

    def succeeded(self, runs: Runs) -> BoolArray:
        """Return (n, quantities): which runs gave a value. A gap in a field is no failure."""
        failed = [np.isnan(runs.y[:, index_of(each)]).all(axis=1) for each in self.quantities]
        return ~np.transpose(failed)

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

    def only(self, columns: Columns) -> "Recipe":
        """Return that of one output, whose results are one-dimensional, or of several."""
        own = positions(columns)
        return replace(
            self,
            outputs=tuple(self.outputs[j] for j in own.tolist()),
            shape=np.shape(columns),
            options=tuple(self.options[j] for j in own.tolist()),
            fields=among(self.fields, own),
        )
