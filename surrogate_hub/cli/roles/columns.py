"""From the names that were typed to the columns that they mean."""

from collections.abc import Collection, Iterable, Sequence

from surrogate_hub.cli.roles.suspects import check_inputs
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table
from surrogate_hub.tables.names import find_columns
from surrogate_hub.text import listing


def resolve(table: Table, typed: Iterable[str]) -> list[str]:
    """Return the table's own names for those typed, once each. FIRST:LAST is a range."""
    return [table.names[j] for j in find_columns(typed, table.names, table.source)]


def choose_inputs(
    table: Table,
    typed: Sequence[str],
    outputs: Sequence[str],
    left_out: Collection[str],
    known: Sequence[str] = (),
) -> list[str]:
    """Return the inputs that were typed or, unless that would be a guess, the other columns."""
    named = resolve(table, typed)
    if both := [name for name in named if name in outputs]:
        raise SurrogateError(f"{listing(both)} cannot be both an input (-x) and an output (-y).")
    inputs = [name for name in named or table.names if name not in (*outputs, *left_out)]
    if not inputs:
        raise SurrogateError(f"{table.source} has no column left to be an input.")
    if not typed:
        check_inputs(table, inputs, outputs, table.select(known).names)
    return inputs
