"""The CSV file in which a loop keeps its runs."""

import csv
import io
import math
import os
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.atomic import replacing
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables import Table, read_outputs, read_table, write_csv
from surrogate_hub.tables.categories import holds_labels
from surrogate_hub.tables.names import matching_columns, tidy
from surrogate_hub.text import printable

_FAILURE = "failure"
_LONGEST_FAILURE = 500


class Journal:
    """A row for each run: its inputs, its outputs, why it failed if it did, and then any notes.

    Attributes:
        space: The one given, which also knows any other labels that the file holds.
        x: (runs, inputs), as `space.schema.read` gives them.
        outputs: By name, NaN where a run gave no value.
    """

    def __init__(self, path: str | os.PathLike[str], space: InputSpace) -> None:
        self.path, self.space = Path(path).absolute(), space  # A simulator may change directory.
        if self.path.suffix.lower() != ".csv":
            raise SurrogateError(f"The runs are kept as CSV, so {path} must end in .csv.")
        if matching_columns(_FAILURE, space.schema.names):
            raise SurrogateError(f"No input can be called {_FAILURE!r}, as a column of {path} is.")
        self.x: FloatArray = np.empty((0, len(space.marginals)))
        self.outputs: dict[str, FloatArray] = {}
        self._notes: dict[str, list[str]] = {_FAILURE: []}
        if self.path.is_file() and self.path.read_bytes().strip() not in (b"", self._csv().strip()):
            self._read()
        else:
            self._write()  # Before a run is paid for, to find out that it can be.

    def __len__(self) -> int:
        return len(self.x)

    @property
    def failures(self) -> int:
        return sum(map(bool, self._notes[_FAILURE]))

    def spelled(self, results: Mapping[str, float | str]) -> dict[str, float | str]:
        """Return results under the file's own spelling of their names, where that differs."""
        known = [name for name in self.outputs if name not in results]
        found = {name: matching_columns(name, known) for name in results}
        return {known[at[0]] if at else name: results[name] for name, at in found.items()}

    def add(self, row: FloatArray, results: Mapping[str, float | str], failure: str | None) -> None:
        numbers, notes = {}, {_FAILURE: printable(tidy(failure or ""))[:_LONGEST_FAILURE]}
        for name, value in results.items():
            # A column is of one kind, so a result of the other kind goes beside it.
            while (
                name in (self.outputs if isinstance(value, str) else self._notes) or name in notes
            ):
                name += "_"
            if isinstance(value, str):
                notes[name] = value
            else:
                numbers[name] = value
        for name in {**self.outputs, **numbers}:
            earlier = self.outputs.get(name, np.full(len(self), math.nan))
            self.outputs[name] = np.append(earlier, numbers.get(name, math.nan))
        for name in {**self._notes, **notes}:
            self._notes.setdefault(name, [""] * len(self)).append(notes.get(name, ""))
        self.x = np.vstack([self.x, row])
        self._write()

    def columns(self) -> dict[str, Any]:
        notes = {name: np.array(cells, object) for name, cells in self._notes.items()}
        return self.space.columns(self.x) | self.outputs | notes

    def _csv(self) -> bytes:
        write_csv(self.columns(), text := io.BytesIO())
        return text.getvalue()

    def _write(self) -> None:
        with replacing(self.path) as file:
            file.write(self._csv())

    def _read(self) -> None:
        table = read_table(self.path, expected=self.space.schema.names)
        inputs = table.select(self.space.schema.names)
        self.space = self.space.knowing(inputs)
        self.x, self._notes[_FAILURE] = self.space.schema.read(inputs).copy(), [""] * len(table)
        typed, failure = self._as_typed(table), matching_columns(_FAILURE, table.names)[:1]
        others = [j for j, name in enumerate(table.names) if name not in inputs.names]
        numeric = [j for j in others if j not in failure and not holds_labels(table, j)]
        # Columns after `failure` are the user's own, unless all the results were moved there.
        outputs = [j for j in numeric if [j] < failure] or numeric
        for j in others:
            if j in outputs:
                self.outputs[table.names[j]] = read_outputs(table.select([j])).values[:, 0]
            else:
                self._notes[_FAILURE if j in failure else table.names[j]] = typed[j]

    def _as_typed(self, table: Table) -> list[list[str]]:
        """Return the table's columns as the file spells them, so that a job 007 stays one."""
        text = self.path.read_text("utf-8-sig")
        for delimiter in ",;\t":
            lines = csv.reader(io.StringIO(text), delimiter=delimiter)
            rows = [cells for cells in lines if any(map(str.strip, cells))]
            columns = [
                each for each in zip_longest(*rows, fillvalue="") if any(map(str.strip, each))
            ]
            if (len(rows), len(columns)) == (len(table) + 1, len(table.names)):
                return [list(column[1:]) for column in columns]
        raise SurrogateError(
            f"{self.path} holds more than a header and a line for each run, and writing to it "
            "would lose the rest. Remove that, or give the loop a copy without it."
        )
