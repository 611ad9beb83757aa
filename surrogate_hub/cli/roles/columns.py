"""From the names that were typed to the columns that they mean."""

from collections.abc import Collection, Iterable, Sequence

from surrogate_hub.cli.roles.suspects import check_inputs
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import listing


def resolve(table: Table, typed: Iterable[str]) -> list[str]:
    """Return the table's own names for those typed, once each. FIRST:LAST is a range."""
    positions = [position for text in typed for position in _positions(table, text)]
    return [table.names[position] for position in dict.fromkeys(positions)]


def _positions(table: Table, text: str) -> range:
    if not matching_columns(text, table.names):
        # A name may have a colon of its own, so any colon could be the one between the two.
        splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == ":"]
        for first, last in sorted(splits, key=lambda ends: -_count_known(table, ends)):
            if _count_known(table, (first, last)):
                low, high = sorted((table.find(first), table.find(last)))
                return range(low, high + 1)
    return range(table.find(text), table.find(text) + 1)


def _count_known(table: Table, names: Iterable[str]) -> int:
    return sum(bool(matching_columns(name, table.names)) for name in names)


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
