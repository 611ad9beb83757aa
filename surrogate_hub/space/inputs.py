"""The one way to state where inputs lie: bounds, levels or distributions, by name or in order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.bounds import Levels, by_position, labels_in, names_in, read_marginal
from surrogate_hub.space.constraints import Constraint
from surrogate_hub.space.marginals import MOST_LISTED, Choice, Distribution, Marginal, Range
from surrogate_hub.space.mixtures import find_mixtures
from surrogate_hub.tables import InputSchema
from surrogate_hub.tables.categories import find_levels, matching_levels
from surrogate_hub.tables.matching import match_columns


@dataclass(frozen=True)
class InputSpace:
    """Where inputs lie. Rows are those of `schema.read`: a category is its level's index.

    Attributes:
        assumed: The inputs that were not stated, and so follow the training runs.
        constraints: Relations that `at` keeps. Without any, the inputs are independent.
    """

    schema: InputSchema
    marginals: tuple[Marginal, ...]
    assumed: tuple[str, ...] = ()
    constraints: tuple[Constraint, ...] = ()

    @classmethod
    def of(cls, stated: Any) -> "InputSpace":
        """Read bounds that stand without a model. An input whose values are text is a category."""
        names = names_in(stated)
        given = list(by_position(stated, names).values())
        levels = tuple(map(labels_in, given))
        schema = InputSchema(names, levels, isinstance(stated, Mapping))
        return cls(schema, tuple(map(read_marginal, names, given, levels)))

    @classmethod
    def around(
        cls, schema: InputSchema, x: FloatArray, stated: Any = None, logged: Sequence[int] = ()
    ) -> "InputSpace":
        """Read what is `stated` of a model's inputs. The rest range as the training rows x do."""
        if isinstance(stated, InputSpace) and stated.schema == schema:
            return stated
        given = by_position(stated, schema.names)
        marginals = tuple(
            read_marginal(name, given[i], levels)
            if i in given
            else _as_trained(x[:, i], levels, i in logged)
            for i, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True))
        )
        return cls(
            schema, marginals, tuple(n for i, n in enumerate(schema.names) if i not in given)
        )

    def knowing(self, runs: Any) -> "InputSpace":
        """Return the same space, whose schema also reads any other labels that the runs hold."""
        schema = self.schema
        table = match_columns(runs, schema.names, schema.is_named, "x")
        levels = tuple(
            own
            and (
                *own,
                *(new for new in find_levels(table, i, True) if not matching_levels(new, own)),
            )
            for i, own in enumerate(schema.levels)
        )
        return replace(self, schema=replace(schema, levels=levels))

    def with_mixtures(self, x: FloatArray) -> "InputSpace":
        """Return the space within which every constant sum of the runs x is kept."""
        numeric = [i for i, levels in enumerate(self.schema.levels) if levels is None]
        space = replace(self, constraints=tuple(find_mixtures(x, numeric)))
        for each in space.constraints:
            alone = replace(self, constraints=(each,))
            probes = np.random.default_rng(0).random((MOST_LISTED // 8, len(self.marginals)))
            if not each.holds(alone.at(probes)).any():
                raise SurrogateError(
                    f"In every run {each.describe(self.schema.names)}, but no values within their "
                    "bounds do. Change the bounds or, to let the sum vary, pass mixture=False "
                    "(--no-mixture)."
                )
        return space

    def is_feasible(self, rows: FloatArray) -> BoolArray:
        """Say which rows meet the constraints. With whole numbers or sets, `at` may miss them."""
        return np.all([np.ones(len(rows), bool), *(c.holds(rows) for c in self.constraints)], 0)

    def at(self, unit: FloatArray, tail: float = 0.0) -> FloatArray:
        """Map (m, inputs) points of the unit cube to rows, short of each distribution's `tail`."""
        if tail:
            margin = np.array([tail * isinstance(each, Distribution) for each in self.marginals])
            unit = unit.clip(margin, 1 - margin)
        for constraint in self.constraints:
            unit = constraint.repaired(unit, self.marginals)
        return np.column_stack([m.at(u) for m, u in zip(self.marginals, unit.T, strict=True)])

    def positions(self, rows: FloatArray) -> FloatArray:
        """Undo `at`. A row that the space does not hold falls outside the unit cube."""
        return np.column_stack([m.position(x) for m, x in zip(self.marginals, rows.T, strict=True)])

    def holds(self, rows: FloatArray, rounding: float = 1e-3) -> BoolArray:
        """Say which rows lie within the bounds, or a share of their range beyond."""
        return np.abs(self.positions(rows) - 0.5).max(axis=1) <= 0.5 + rounding

    def grid(self) -> FloatArray | None:
        """Return the position of every setting, if there are few enough to list."""
        axes = [axis for each in self.marginals if (axis := each.grid()) is not None]
        if len(axes) < len(self.marginals) or math.prod(map(len, axes)) > MOST_LISTED:
            return None
        unit = np.array(list(product(*axes)))
        return unit[self.is_feasible(replace(self, constraints=()).at(unit))]

    def columns(self, rows: FloatArray) -> dict[str, Any]:
        """Return rows by input, with labels for categories and integers where those were asked."""
        columns = self.schema.decode(rows)
        for name, each in zip(self.schema.names, self.marginals, strict=True):
            if isinstance(each, Range) and each.integer and max(-each.low, each.high) < 2**53:
                columns[name] = columns[name].astype(np.int64)
        return columns

    def setting(self, row: FloatArray) -> dict[str, Any]:
        """Return one row by input, as Python's own numbers and text."""
        return {name: column.tolist()[0] for name, column in self.columns(row[None]).items()}

    def table(self, rows: FloatArray) -> Any:
        """Return rows as a user would give them: an array, unless there are names or labels."""
        if not self.schema.is_named and not any(self.schema.levels):
            return rows
        import pandas as pd

        return pd.DataFrame(self.columns(rows))

    def extremes(self) -> FloatArray:
        """Return two rows that bracket the space, or 98% of each distribution."""
        corners = np.repeat([[0.0], [1.0]], len(self.marginals), axis=1)
        return replace(self, constraints=()).at(corners, 0.01)

    def describe(self) -> dict[str, str]:
        return dict(zip(self.schema.names, map(str, self.marginals), strict=True))


def _as_trained(column: FloatArray, levels: Levels, log: bool) -> Marginal:
    seen = np.unique(column)
    if levels is not None or len(seen) == 1:
        labels = levels and [levels[int(index)] for index in seen]
        return Choice(seen.tolist(), [1.0] * len(seen), labels)
    low, high = float(seen[0]), float(seen[-1])
    return Range(low, high, log, integer=not (seen % 1).any() and len(seen) == high - low + 1)
