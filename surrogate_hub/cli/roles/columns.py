"""From the names that were typed to the columns that they mean."""

import shlex
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from surrogate_hub.cli.console import note
from surrogate_hub.cli.roles.suspects import Suspect, find_suspects
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table
from surrogate_hub.tables.names import matching_columns
from surrogate_hub.text import listing, quote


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
        _check_default_inputs(table, inputs, outputs, table.select(known).names)
    return inputs


def _check_default_inputs(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], known: Sequence[str]
) -> None:
    suspects = [each for each in find_suspects(table, inputs, outputs) if each.name not in known]
    if serious := [suspect for suspect in suspects if not suspect.is_mild]:
        raise _ambiguous(table, inputs, serious)
    if names := [suspect.name for suspect in suspects]:
        note(
            f"Note: taken as inputs, but could be results: {_reasons(suspects)}. "
            f"To leave them out, add {_options('--ignore', names)}"
        )


def _ambiguous(table: Table, inputs: Sequence[str], suspects: Sequence[Suspect]) -> SurrogateError:
    names = [suspect.name for suspect in suspects]
    others = [name for name in inputs if name not in names]
    remedy = (
        f"Add {_options('--ignore', names)} or name the inputs, as in {_x_options(table, others)}"
        if others
        else f"Name the inputs, as in {_x_options(table, inputs)}"
    )
    return SurrogateError(
        f"The inputs in {table.source} are ambiguous, as a result or a run number may be among "
        f"them: {_reasons(suspects)}. {remedy}"
    )


def _reasons(suspects: Iterable[Suspect]) -> str:
    return "; ".join(f"{quote(suspect.name)} {suspect.reason}" for suspect in suspects)


def _x_options(table: Table, inputs: Collection[str]) -> str:
    """Return the shortest -x options that name these columns."""
    values = []
    for is_input, neighbours in groupby(table.names, key=inputs.__contains__):
        names = list(neighbours) if is_input else []
        values += [f"{names[0]}:{names[-1]}"] if len(names) > 2 else names
    return _options("-x", values)


def _options(option: str, values: Iterable[str]) -> str:
    return " ".join(f"{option} {shlex.quote(value)}" for value in values)
