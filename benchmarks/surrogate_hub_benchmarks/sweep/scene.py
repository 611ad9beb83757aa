"""The tables, models and files that a feature is timed on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub.tables import write_csv
from surrogate_hub_benchmarks.methods import Method

INPUTS, USUAL_RUNS = 6, 100


@dataclass(frozen=True)
class Scene:
    """What a timed feature works on.

    Attributes:
        size: Of whatever the feature's name says that it is timed by.
        folder: Empty at first, and removed afterwards.
    """

    size: int
    seed: int
    method: Method
    folder: Path

    def points(self, count: int) -> FloatArray:
        return stream(self.seed, 0).random((count, INPUTS))

    def runs(
        self, count: int, inputs: int = INPUTS, outputs: int = 1
    ) -> tuple[FloatArray, FloatArray]:
        """Return x (n, inputs) and y (n, outputs): a random step, wave and slope, with noise."""
        shapes, rng = stream(self.seed, 1), stream(self.seed, 2)
        directions = (
            shapes.standard_normal((3, inputs, outputs)) / np.arange(1, inputs + 1)[:, None]
        )
        step, wave, slope = ((x := rng.random((count, inputs))) - 0.5) @ directions
        y = np.tanh(4 * step) + np.sin(5 * wave) * np.exp(slope)
        return x, rng.normal(y, 0.02 * (1 + 3 * x[:, :1]))

    def fit(self, x: Any, y: Any, **options: Any) -> sh.Model:
        options = self.method.options | options
        return sh.fit(x, y, backend=self.method.name, seed=self.seed, progress=False, **options)

    def model(self, runs: int) -> sh.Model:
        return self.fit(*map(_named, self.runs(runs), "xy"))

    def path(self, name: str) -> str:
        return str(self.folder / name)

    def model_file(self, runs: int) -> str:
        self.model(runs).save(path := self.path("model.npz"))
        return path

    def csv(self, runs: int) -> str:
        with open(path := self.path("runs.csv"), "wb") as file:
            write_csv(self._columns(runs), file)
        return path

    def workbook(self, runs: int) -> str:
        from openpyxl import Workbook

        book, columns = Workbook(write_only=True), self._columns(runs)
        sheet = book.create_sheet()
        for row in (list(columns), *np.column_stack([*columns.values()]).tolist()):
            sheet.append(row)
        book.save(path := self.path("runs.xlsx"))
        return path

    def _columns(self, runs: int) -> dict[str, FloatArray]:
        x, y = self.runs(runs)
        return _named(x, "x") | _named(y, "y")


def _named(values: FloatArray, prefix: str) -> dict[str, FloatArray]:
    return {f"{prefix}{i}": column for i, column in enumerate(values.T)}
