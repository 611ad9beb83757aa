"""Inputs as the columns that a backend sees: a number is one column, a category one per level."""

from functools import partial

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.kernels import Layout
from surrogate_hub.tables import InputSchema, find_column


class Encoding:
    """Attributes:
    inputs: (columns,) the input that each column comes from.
    labels: A name for each column.
    """

    def __init__(self, schema: InputSchema) -> None:
        self.schema = schema
        columns: list[tuple[int, int, str]] = []
        for index, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True)):
            if levels is None:
                columns.append((index, -1, name))
            else:  # The first of two levels is only the second's complement.
                marked = list(enumerate(levels))[len(levels) == 2 :]
                columns += [(index, level, f"{name}={label}") for level, label in marked]
        inputs, marks, self.labels = zip(*columns, strict=True)
        self.inputs, self._levels = np.array(inputs), np.array(marks)
        self.is_number = self._levels < 0
        self._all_numbers = bool(self.is_number.all())

    def expand(self, x: FloatArray) -> FloatArray:
        if self._all_numbers:
            return x
        repeated = x.take(self.inputs, axis=1)
        return np.where(self.is_number, repeated, repeated == self._levels)

    def layout(self) -> Layout:
        names = self.schema.names
        columns = [tuple(np.flatnonzero(self.inputs == i).tolist()) for i in range(len(names))]
        return Layout(columns, partial(find_column, names=names, source="the model's inputs"))
