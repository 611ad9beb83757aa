"""Columns that would be inputs by default, but look like results or run numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surrogate_hub.arrays import BoolArray
from surrogate_hub.cli.roles.dependence import Variable, dependence, sample
from surrogate_hub.cli.roles.hidden_results import find_results
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import Table, read_outputs
from surrogate_hub.tables.categories import holds_labels
from surrogate_hub.tables.limits import MAX_LEVELS

_ROWS_TO_TELL = 30
_COUNTER_NAME = re.compile(
    r"(run|case|sim(ulation)?|sample|trial|job|exp(eriment)?|test|row|design|(design)?point|fold"
    r"|seed|randomseed|rep(licate|lication|etition|eat)?)?(id|no|nr|num(ber)?|index|idx|#)?"
)


@dataclass(frozen=True)
class Suspect:
    """A column that may not be an input. `reason` continues its name; a mild one needs no stop."""

    name: str
    reason: str
    is_mild: bool = False


def find_suspects(table: Table, inputs: Sequence[str], outputs: Sequence[str]) -> list[Suspect]:
    """Return the suspects among `inputs`, in the table's order."""
    failed = np.isnan(read_outputs(table.select(outputs)).values).any(axis=1)
    variables = [variable for name in inputs if (variable := _as_variable(table, name))]
    suspects = [
        Suspect(variable.name, "is empty only where a run failed, like a result")
        for variable in variables
        if _is_empty_only_where(variable, np.asarray(failed))
    ]
    variables = [variable for variable in variables if np.isfinite(variable.values).all()]
    variables = [variable for variable in variables if variable.level_count > 1]
    counters = _run_numbers(variables)
    suspects += [Suspect(counter.name, "looks like a run number") for counter in counters]
    rest = [variable for variable in variables if variable not in counters]
    trailing = _after_the_outputs(table.names, rest, outputs)
    explained, is_serious = find_results(rest, table.names, outputs, trailing)
    suspects += [
        Suspect(name, f"is {share:.0%} explained by other columns", not is_serious)
        for name, share in explained.items()
    ]
    suspects += _late([each for each in rest if each.name not in explained], table.names, outputs)
    return sorted(suspects, key=lambda suspect: table.names.index(suspect.name))


def _after_the_outputs(
    order: Sequence[str], inputs: Sequence[Variable], outputs: Sequence[str]
) -> set[str]:
    """Return the columns from the first output on, in a table that starts with its inputs."""
    first_output = min(map(order.index, outputs))
    has_inputs_first = any(each.name in order[:first_output] for each in inputs)
    return set(order[first_output:] if has_inputs_first else ())


def _late(
    inputs: Sequence[Variable], order: Sequence[str], outputs: Sequence[str]
) -> list[Suspect]:
    """Return the few numeric columns that stand apart from the other inputs, after an output."""
    trailing = _after_the_outputs(order, inputs, outputs)
    late = [each for each in inputs if each.name in trailing and not each.is_category]
    if 2 * len(late) > len(inputs):
        return []
    return [
        Suspect(each.name, "comes after an output", not _is_hard_to_clear(each)) for each in late
    ]


def _is_hard_to_clear(variable: Variable) -> bool:
    """Whether a column could be a result, with too few rows for a regression to tell."""
    is_short = len(variable.values) < _ROWS_TO_TELL
    return is_short and variable.has_fine_values and not variable.is_evenly_spaced


def _as_variable(table: Table, name: str) -> Variable | None:
    """Return None for a column that is refused later, with a more exact message."""
    try:
        if not holds_labels(table, table.find(name)):
            return Variable(name, table.numbers(name))
    except SurrogateError:
        return None
    labels, codes = table.distinct(name)
    is_usable = len(labels) <= min(MAX_LEVELS, len(table) / 2)
    return Variable(name, codes.astype(np.float64), is_category=True) if is_usable else None


def _is_empty_only_where(variable: Variable, failed: BoolArray) -> bool:
    empty = np.isnan(variable.values)
    return bool(empty.any() and failed[empty].all())


def _run_numbers(variables: Sequence[Variable]) -> list[Variable]:
    whole = [each for each in variables if not each.is_category and not (each.values % 1).any()]
    named = [each for each in whole if _COUNTER_NAME.fullmatch(_letters(each.name) or "?")]
    counting = [each for each in whole if each not in named and _counts_rows(each)]
    others = [each for each in variables if each not in named and each not in counting]
    # Several shuffled counts are a Latin hypercube on whole numbers.
    if sum(not _is_sorted(each) for each in counting) > 1:
        counting = list(filter(_is_sorted, counting))
    elif len(counting) == 1 and _is_swept(counting[0], others):
        counting = []
    return named + counting


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _counts_rows(variable: Variable) -> bool:
    """Whether whole numbers run 1, 2, 3... in any order, or upwards with some runs removed."""
    n, span = len(variable.values), np.ptp(variable.values) + 1
    fits = span <= 2 * n if _is_sorted(variable) else span <= 1.1 * n and variable.values.min() < 2
    return variable.level_count == n and n > 3 and bool(fits)


def _is_sorted(variable: Variable) -> bool:
    return bool(abs(np.sign(np.diff(variable.values)).sum()) == len(variable.values) - 1)


def _is_swept(count: Variable, others: Sequence[Variable]) -> bool:
    """Whether a count is itself the one thing that was varied: all else follows from it."""
    count, *others = sample([count, *others])
    return all(
        other.has_fine_values
        and not other.is_evenly_spaced
        and dependence(other, [count]).explained > 0.99
        for other in others
    )
