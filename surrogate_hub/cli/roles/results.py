"""Columns that may be results: by where they stand, and by how well the others explain them."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

import numpy as np

from surrogate_hub.analysis.independence import Dependence, dependence, sample_rows
from surrogate_hub.arrays import FloatArray, distinct_rows

_ROWS_TO_TELL = 30
_MOST_EXAMINED = 40


def possible_results(
    columns: dict[str, FloatArray],
    categories: Collection[str],
    order: Sequence[str],
    known: Collection[str],
) -> Iterator[tuple[str, str]]:
    """Yield names and reasons. `order` is the table's, and holds the outputs and `columns`."""
    table = _Sample(columns, categories)
    blocks = [[*block] for is_output, block in groupby(order, columns.__contains__) if is_output]
    main = max(blocks, key=len)
    for name in (name for name in columns if name not in main and name not in categories):
        is_cleared = table.rows >= _ROWS_TO_TELL and _is_even(table.values[name])
        if not is_cleared or table.fit(name).chance < 1e-3:
            yield name, "stands with the outputs, apart from other inputs, and could be a result"
    if main[0] != order[0] and main[-1] == order[-1]:
        main.reverse()  # So that it runs towards the outputs.
    numeric = [name for name in main[::-1] if name not in categories and name not in known]
    is_measured = len(blocks) == 1 and table.is_measured(main[:-1][:4])
    # Results stand side by side, so less evidence is asked of a column next to an output.
    beside = {*numeric[:1], *(numeric[-1:] if order[0] not in main else ())}
    for name in [*numeric[:-1][:_MOST_EXAMINED], *numeric[-1:]]:
        counts = np.unique(table.values[name], return_counts=True)[1]
        if len(counts) <= 5 < table.rows and np.ptp(counts) == 0:
            continue  # A factor, which in a fractional design does follow from the others.
        fit, is_fine = table.fit(name), table.is_fine(name)
        if name in beside and is_fine and table.has_whole_design():
            yield name, "changes with every run of a design in other columns, like a result"
        if name in beside and is_fine and len(numeric) > max(8, table.rows / 1.5):
            yield name, "could be a result, and there are too few runs to tell"
        if name in beside and is_fine and table.rows < 5 * len(numeric) and table.has_tails(name):
            yield name, "is not spread evenly as the other columns are, and could be a result"
        if not fit.is_strong(0.005 if name in beside else 0.001 / len(numeric)):
            continue
        if is_measured:
            is_doubted = name in beside and is_fine and fit.explained > 0.95
        elif name in beside:
            is_doubted = not table.is_on_operating_line(name, fit)
        else:  # One that follows a single other column is as likely to have been set with it.
            alone = max(table.fit(name, [other]).explained for other in columns)
            is_doubted = is_fine and 1 - fit.explained < min(0.1, (1 - alone) / 4 - 1e-5)
        if is_doubted:
            yield name, f"is {fit.explained:.0%} explained by other columns, and could be a result"


class _Sample:
    """Some of the distinct rows of the columns that would be inputs."""

    def __init__(self, columns: dict[str, FloatArray], categories: Collection[str]) -> None:
        x = np.column_stack([*columns.values()])
        x = x[sample_rows(x)]
        self.rows, self.values = len(x), dict(zip(columns, x.T, strict=True))
        self._regressors = {
            name: 1.0 * (v[:, None] == np.unique(v)) if name in categories else v[:, None]
            for name, v in self.values.items()
        }
        self._numbers = {n: v for n, v in self.values.items() if n not in categories and np.ptp(v)}
        self._mixed_with = _mixtures(self._numbers)

    def fit(self, name: str, among: Collection[str] | None = None) -> Dependence:
        """Regress on the others. That a mixture's parts explain each other says nothing."""
        left_out = self._mixed_with.get(name, [name])
        others = [self._regressors[each] for each in among or self.values if each not in left_out]
        return dependence(self.values[name], others)

    def is_measured(self, first: Sequence[str]) -> bool:
        """Whether even the columns furthest from the outputs are not those of a design."""
        if len(first) < 2 or any(_is_even(self.values[name]) for name in first[:2]):
            return False
        return any(self.fit(name, first).chance < 1e-4 for name in first)

    def is_fine(self, name: str) -> bool:
        """Whether most rows have a value of their own, as a computed result would."""
        return len(np.unique(self.values[name])) > 0.75 * self.rows

    def has_tails(self, name: str) -> bool:
        """Whether a column has tails, where most are flat. A flat one's kurtosis is 1.8."""

        def kurtosis(values: FloatArray) -> float:
            values = values / np.abs(values).max()
            scales = [values, np.log(values)] if values.min() > 0 else [values]
            return min(np.mean((each - each.mean()) ** 4) / each.var() ** 2 for each in scales)

        usual = np.median([kurtosis(values) for values in self._numbers.values()])
        allowed = 4 / math.sqrt(self.rows) + 8 / self.rows  # Few runs have tails by luck.
        return bool(usual < 2 and kurtosis(self.values[name]) > 1.8 + allowed)

    def has_whole_design(self) -> bool:
        """Whether the columns with few levels are a full factorial, or varied one at a time."""
        factors = [values for name, values in self.values.items() if not self.is_fine(name)]
        if len(factors) < 2 or len(distinct_rows(np.column_stack(factors))[0]) < self.rows:
            return False
        found = [np.unique(values, return_counts=True) for values in factors]
        usual = [levels[counts.argmax()] for levels, counts in found]
        is_one_at_a_time = (np.column_stack(factors) != usual).sum(axis=1).max() == 1
        return is_one_at_a_time or math.prod(len(levels) for levels, _ in found) == self.rows

    def is_on_operating_line(self, name: str, fit: Dependence) -> bool:
        """Whether a column keeps to a band along one other, in which nothing explains its place."""
        values = self.values[name]
        others = [v for other, v in self._numbers.items() if other != name]
        scatter = 1 - max((np.corrcoef(values, v)[0, 1] ** 2 for v in others), default=0)
        is_band = 1e-4 < scatter < min(0.1, 1.5 * (1 - fit.explained))
        return is_band and self.rows >= _ROWS_TO_TELL and _is_even(values)


def _mixtures(columns: dict[str, FloatArray]) -> dict[str, list[str]]:
    """Return, for each part of a mixture, all of its parts: columns that have a constant sum."""
    names = [name for name, values in columns.items() if 0 <= values.min() <= values.max() < 1e9]
    if len(names) < 2:
        return {}
    x = np.column_stack([columns[name] for name in names])
    spread = x.std(axis=0) + 1e-100
    z = (x - x.mean(axis=0)) / spread
    # Row j of the precision matrix is in proportion to the weights of a regression of column j.
    precision = np.linalg.inv(z.T @ z / len(z) + 1e-8 * np.eye(len(names))) / spread
    found: dict[str, list[str]] = {}
    for j, weights in enumerate(precision):
        parts = np.flatnonzero(np.abs(weights / weights[j] - 1) < 0.5)
        total = x[:, parts].sum(axis=1)
        # Parts of 1 or 100 may be rounded, or leave a little to a balance that has no column.
        is_whole = np.isclose(total.max(), [1, 100], rtol=0.11).any()
        if total.std() < (0.8 if is_whole else 0.05) * spread[parts].max():
            members = [names[i] for i in parts]
            found |= {name: [*found.get(name, ()), *members] for name in members}
    return found


def _is_even(values: FloatArray) -> bool:
    """Apply Kolmogorov's test at 1% for a uniform or log-uniform design, allowing for levels."""
    levels, counts = np.unique(values, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / len(values)
    scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
    gaps = [np.abs((each - each[0]) / (np.ptp(each) or 1) - shares).max() for each in scales]
    return bool(min(gaps) < 1.63 / np.sqrt(len(values)) + 0.5 / len(levels))
