"""Which columns of a loop's file are inputs and which are results. Its header cannot say."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table
from surrogate_hub.tables.categories import holds_labels
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import listing

FAILURE = "failure"


class FileRoles(NamedTuple):
    """The roles that a loop gave the columns. They are kept in a hidden file beside the runs."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()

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
        places = [table.find(name) for name in inputs]
        start, end = min(places), max(places)  # Inputs stand together.
        if any(end < j for j in matching_columns(FAILURE, table.names)):  # As a loop lays them out.
            start, end = 0, max([end, *_unnamed_results(table)])
        among = [name for name in _numeric(table, inputs) if name in table.names[start:end]]
        among = [name for name in among if not _has_empty_cells(table, table.find(name))]
        suspects = [*dict.fromkeys([*among, *present(taken, table.names)])]
        suspects = [name for name in suspects if name not in named]
        remedy = " If it is a result, name it in output= or move it to the end."
    if missing := [name for name in suspects if name not in inputs]:
        raise SurrogateError(
            f"The runs in {table.source} also vary {listing(missing)}, which the bounds leave out. "
            f"Add it to them (a set of one value holds it fixed), or start another file.{remedy}"
        )


def loop_columns(
    path: str, table: Table, outputs: Sequence[str]
) -> tuple[Sequence[str], list[str]]:
    """Return the columns known to be inputs and known not to be, if a loop wrote the table."""
    saved, failure = FileRoles.load(path, table.names), matching_columns(FAILURE, table.names)
    if not saved.outputs and not _has_successes(table):
        return (), []
    unnamed = [] if saved.inputs else _unnamed_results(table)
    end = min([*failure, *unnamed, *map(table.find, saved.outputs or outputs)])
    if not end and not saved.inputs:  # A loop puts its inputs first, so they have been moved.
        return (), present([FAILURE], table.names)
    inputs = saved.inputs or (table.names[:end] if unnamed else ())
    return inputs, [name for name in table.names[end:] if name not in inputs]


def _has_successes(table: Table) -> bool:
    """A loop leaves `failure` empty for a success, whereas an input so named has no empty cell."""
    return any(_has_empty_cells(table, j) for j in matching_columns(FAILURE, table.names))


def _has_empty_cells(table: Table, position: int) -> bool:
    return any(value != value for value in table.distinct(position)[0])


def _unnamed_results(table: Table) -> list[int]:
    """Find the first column that a loop names itself. All before it are inputs."""
    found = present(["result", "result1", "y", "y1"], table.names)
    return [table.find(name) for name in found[:1]]


def _numeric(table: Table, inputs: Sequence[str]) -> list[str]:
    others = {*inputs, *present([FAILURE], table.names)}
    return [n for j, n in enumerate(table.names) if n not in others and not holds_labels(table, j)]
