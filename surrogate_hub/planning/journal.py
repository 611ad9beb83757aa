"""The CSV file in which a loop keeps its runs."""

import io
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.atomic import replacing
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import read_table, write_csv
from surrogate_hub.tables.cells import is_number
from surrogate_hub.tables.names import matching_columns, tidy
from surrogate_hub.text import printable

_FAILURE = "failure"
_LONGEST_FAILURE = 500


class Journal:
    """A row for each run: its inputs, its outputs, and why it failed if it did.

    Attributes:
        x: (runs, inputs), as `schema.read` gives them.
    """

    def __init__(self, path: str | os.PathLike[str], space: InputSpace) -> None:
        self.path, self._space = Path(path).absolute(), space  # A simulator may change directory.
        if self.path.suffix.lower() != ".csv":
            raise SurrogateError(f"The runs are kept as CSV, so {path} must end in .csv.")
        if matching_columns(_FAILURE, space.schema.names):
            raise SurrogateError(f"No input can be called {_FAILURE!r}, as a column of {path} is.")
        self.x: FloatArray = np.empty((0, len(space.marginals)))
        self._cells: dict[str, list[float | str]] = {}
        if self.path.is_file():
            self._read()
        if not len(self):
            self._write()  # Before a run is paid for, to find out that it can be.

    def __len__(self) -> int:
        return len(self.x)

    def outputs(self, least: int = 1) -> list[str]:
        """Name the columns, other than the inputs, that hold at least so many numbers."""
        counts = {name: sum(map(is_number, cells)) for name, cells in self._cells.items()}
        return [name for name, count in counts.items() if count >= least and name != _FAILURE]

    @property
    def succeeded(self) -> BoolArray:
        """Say which runs gave any number."""
        given = [[*map(is_number, self._cells[name])] for name in self.outputs()]
        return np.any([[False] * len(self), *given], axis=0)

    def add(self, row: FloatArray, results: Mapping[str, float | str], failure: str | None) -> None:
        cells = {name + "_" * (name == _FAILURE): value for name, value in results.items()}
        cells[_FAILURE] = printable(tidy(failure))[:_LONGEST_FAILURE] if failure else math.nan
        for name in [*self._cells, *(name for name in cells if name not in self._cells)]:
            column = self._cells.setdefault(name, [math.nan] * len(self))
            column.append(cells.get(name, math.nan))
        self.x = np.vstack([self.x, row])
        self._write()

    def columns(self) -> dict[str, Any]:
        columns = self._space.columns(self.x)
        for name in sorted(self._cells, key=lambda name: name == _FAILURE):
            has_text = any(isinstance(cell, str) for cell in self._cells[name])
            columns[name] = np.array(self._cells[name], object if has_text else float)
        return columns

    def _write(self) -> None:
        with replacing(self.path) as file:
            file.write(self._as_csv())

    def _as_csv(self) -> bytes:
        write_csv(self.columns(), text := io.BytesIO())
        return text.getvalue()

    def _read(self) -> None:
        names, content = self._space.schema.names, self.path.read_bytes()
        lines = sum(bool(line.strip(b" ,;\t")) for line in content.splitlines())
        if content.strip() in (b"", self._as_csv().strip()):
            return  # It stopped before its first result.
        table = read_table(self.path, expected=names)
        inputs = table.select(names)
        if lines > len(table) + 1:
            raise SurrogateError(
                f"{self.path} has more lines than a header and one for each run, and writing to "
                "it would lose them. Remove them, or give the loop a copy without them."
            )
        self.x = self._space.schema.read(inputs).copy()
        for name in (name for name in table.names if name not in inputs.names):
            values, codes = table.distinct(name)
            self._cells[name] = [values[code] for code in codes]
