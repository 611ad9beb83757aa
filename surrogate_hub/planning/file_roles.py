"""Which columns of a loop's file are inputs and which are results. Its header cannot say."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import product, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surrogate_hub.analysis.independence import dependence
from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table
from surrogate_hub.tables.categories import holds_labels
from surrogate_hub.tables.convert import numbered
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import listing

FAILURE = "failure"
FOLDER = "folder"  # Where a program was run.
_EARLY_RUNS = 16  # Later ones may follow a valley, where inputs explain each other.


class FileRoles(NamedTuple):
    """The roles that a loop gave the columns. They are kept in a hidden file beside the runs."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    categories: Sequence[str] = ()

    @classmethod
    def load(cls, path: str | os.PathLike[str], names: Sequence[str]) -> "FileRoles":
        """Return the roles of the columns `names`, or none if the file has become another table."""
        try:
            saved = json.loads(beside(path, ".{}.roles").read_text("utf-8"))
            roles = cls(*(present(saved[role], names) for role in cls._fields))
        except (OSError, ValueError, LookupError, TypeError):
            return cls()
        return roles if roles.inputs and (roles.outputs or not saved["outputs"]) else cls()

    def save(self, path: Path) -> None:
        with suppress(OSError):  # Without it they are inferred, as for a copy of the file.
            beside(path, ".{}.roles").write_text(json.dumps(self._asdict()), "utf-8")

    @staticmethod
    def forget(path: Path) -> None:
        with suppress(OSError):
            beside(path, ".{}.roles").unlink()


def beside(path: str | os.PathLike[str], pattern: str) -> Path:
    target = Path(path).resolve()
    return target.parent / pattern.format(target.name)


def present(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the file's own spelling of those that it has."""
    return [names[j] for name in wanted for j in matching_columns(name, names)[:1]]


def infer_outputs(table: Table, inputs: Sequence[str], named: Sequence[str]) -> list[str]:
    """Return the results in a table with no saved roles. The call has `named` some as outputs."""
    numeric, failure = _numeric(table, inputs), matching_columns(FAILURE, table.names)
    if failure:  # Columns after it are the user's own, unless all the results were moved there.
        return [name for name in numeric if table.find(name) < failure[0]] or [*named] or numeric
    return [*named] or present(["y"], numeric) or numeric


def unproven_result(table: Table, outputs: Sequence[str]) -> str | None:
    """Name the first of a loop's inferred results, if it could as well be its last input."""
    is_doubtful = outputs[1:] and _has_successes(table) and not _has_empty_cells(table, outputs[0])
    position = table.find(outputs[0]) if is_doubtful else None
    return None if position is None or _only_rises(table, position) else outputs[0]


def refuse_other_inputs(
    table: Table,
    inputs: Sequence[str],
    saved: FileRoles,
    named: Sequence[str],
    taken: Sequence[str],
) -> None:
    """Refuse a call whose inputs are not the file's. The function has the arguments `taken`."""
    if both := [name for name in inputs if name in saved.outputs]:
        raise SurrogateError(f"{listing(both)} is a result in {table.source}, not an input.")
    suspects, remedy = saved.inputs, ""
    if not saved.inputs:
        if _has_successes(table) and not _numeric(table, inputs):
            raise SurrogateError(f"One of these inputs is a result in {table.source}.")
        suspects = [*_placed_as_inputs(table, inputs), *present(taken, table.names)]
        suspects = [name for name in dict.fromkeys(suspects) if name not in named]
        remedy = " If it is a result, name it in output= or move it to the end."
    if missing := [name for name in suspects if name not in inputs]:
        raise SurrogateError(
            f"The runs in {table.source} also vary {listing(missing)}, which the bounds leave out. "
            f"Add it to them (a set of one value holds it fixed), or start another file.{remedy}"
        )


def _placed_as_inputs(table: Table, inputs: Sequence[str]) -> list[str]:
    """Name the other columns that stand where inputs do, and are filled as inputs are."""
    first, last = min(places := [*map(table.find, inputs)]), max(places)
    found = [name for name in _numeric(table, inputs) if first < table.find(name) < last]
    for failure in (j for j in matching_columns(FAILURE, table.names) if last < j):
        # A loop writes its inputs, then the results that are numbers, then `failure`.
        end = max(last, _first_unnamed_result(table) or 0)
        for j, name in enumerate(table.names[:failure]):
            if holds_labels(table, j):
                is_input = 1 < len(table.distinct(j)[0]) < len(table)
            else:
                is_input = j < end and not _only_rises(table, j) and not _is_explained(table, j)
            found += [name] * (is_input and name not in inputs)
    return [name for name in found if not _has_empty_cells(table, name)]


def loop_columns(
    table: Table, saved: FileRoles, outputs: Sequence[str]
) -> tuple[Sequence[str], list[str]]:
    """Return the columns known to be inputs and known not to be, if a loop wrote the table."""
    if not saved.outputs and not _has_successes(table):
        return (), []
    unnamed = None if saved.inputs else _first_unnamed_result(table)
    ends = [*matching_columns(FAILURE, table.names), *map(table.find, saved.outputs or outputs)]
    if not (end := min(*ends, unnamed or len(table.names))) and not saved.inputs:
        return (), present([FAILURE], table.names)  # A loop puts its inputs first, so they moved.
    inputs = saved.inputs
    if unnamed:
        inputs = [*takewhile(lambda n: not _is_explained(table, table.find(n)), table.names[:end])]
    # A loop leaves its results empty in a failed run, and the user's columns in every run.
    gaps = _has_empty_cells if saved.inputs else _is_empty_in_failures
    others = [name for j, name in enumerate(table.names) if j >= end or gaps(table, j)]
    return inputs, [name for name in others if name not in saved.inputs]


def _has_successes(table: Table) -> bool:
    """A loop leaves `failure` empty for a success, whereas an input so named has no empty cell."""
    return any(_has_empty_cells(table, j) for j in matching_columns(FAILURE, table.names))


def _empty_cells(table: Table, name: str | int) -> BoolArray:
    values, codes = table.distinct(name)
    return np.array([value != value for value in values], bool)[codes]


def _has_empty_cells(table: Table, name: str | int) -> bool:
    return bool(_empty_cells(table, name).any())


def _is_empty_in_failures(table: Table, name: str | int) -> bool:
    empty = _empty_cells(table, name)
    return bool(empty.any() and (empty != _empty_cells(table, FAILURE)).all())


def _first_unnamed_result(table: Table) -> int | None:
    """Find the results that a loop names itself. They end at `failure`, unlike an input `y`."""
    for end in matching_columns(FAILURE, table.names):
        for count, stem in product(range(1, end), ("y", "result")):
            if table.names[end - count : end] == (numbered(stem, count) if count > 1 else (stem,)):
                return end - count
    return None


def _early_values(table: Table, position: int) -> FloatArray:
    """Return a column of the first runs: (runs, 1) numbers, or indicators if it has any text."""
    values, codes = table.take(slice(_EARLY_RUNS)).distinct(position)
    if all(isinstance(value, float) and np.isfinite(value) for value in values):
        return np.array(values, float)[codes, np.newaxis]
    return np.eye(len(values))[codes]


def _only_rises(table: Table, position: int) -> bool:
    """As a job's number or time does, and no input of a first design."""
    return len(table) > 4 and bool((np.diff(_early_values(table, position), axis=0) >= 0).all())


def _is_explained(table: Table, position: int) -> bool:
    """Whether a column follows from those before it, as no input of a first design does."""
    *before, own = (_early_values(table, j) for j in range(position + 1))
    return own.shape[1] == 1 and len(own) > 3 and dependence(own[:, 0], before).is_strong(0.01)


def _numeric(table: Table, inputs: Sequence[str]) -> list[str]:
    others = {*inputs, *present([FAILURE], table.names)}
    return [n for j, n in enumerate(table.names) if n not in others and not holds_labels(table, j)]
