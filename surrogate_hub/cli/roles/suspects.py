"""Stopping where a column that would be an input by default may be a run number or a result."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.cli.roles.results import possible_results
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.labels import as_numbers, find_labels
from surrogate_hub.tables import Table, read_outputs
from surrogate_hub.tables.categories import holds_labels
from surrogate_hub.tables.limits import MAX_LEVELS
from surrogate_hub.text import listing, quote

_COUNTER_NAME = re.compile(
    r"(run|case|sim(ulation)?|sample|trial|job|exp(eriment)?|test|row|design|(design)?point|fold"
    r"|seed|randomseed|rep(licate|lication|etition|eat)?)?(id|no|nr|num(ber)?|index|idx|#)?"
)


def check_inputs(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], known: Collection[str]
) -> None:
    """Ask for -x unless all of `inputs` can be taken for inputs. Those `known` are not doubted."""
    for name, reason in _doubts(table, inputs, outputs, known):
        if name not in known:
            raise SurrogateError(
                f"The inputs in {table.source} are ambiguous: {quote(name)} {reason}. Name the "
                f"inputs with -x NAME or -x FIRST:LAST, from {listing(inputs, 30)}."
            )


def output_numbers(y: Table) -> FloatArray:
    """Return the outputs, NaN where a run failed, and pass or fail as 0 and 1."""
    return read_outputs(as_numbers(y, y.names, find_labels(y))).values


def _doubts(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], known: Collection[str]
) -> Iterator[tuple[str, str]]:
    failed = np.asarray(np.isnan(output_numbers(table.select(outputs))).any(axis=1))
    columns, categories = {}, set()
    for name in inputs:
        try:
            if not holds_labels(table, table.find(name)):
                columns[name] = table.numbers(name)
            elif len((found := table.distinct(name))[0]) <= min(MAX_LEVELS, len(table) / 2):
                columns[name] = found[1].astype(np.float64)
                categories.add(name)
        except SurrogateError:  # It is refused later, with a more exact message.
            continue
    for name, values in columns.items():
        if np.isnan(values).any() and failed[np.isnan(values)].all():
            yield name, "is empty only where a run failed, like a result"
    columns = {name: v for name, v in columns.items() if np.isfinite(v).all() and np.ptp(v) > 0}
    yield from _run_numbers({n: v for n, v in columns.items() if n not in categories}, len(columns))
    if columns:
        order = [name for name in table.names if name in columns or name in outputs]
        yield from possible_results(columns, categories, order, known)


def _run_numbers(columns: dict[str, FloatArray], varied: int) -> Iterator[tuple[str, str]]:
    whole = {name: values for name, values in columns.items() if not (values % 1).any()}
    for name in whole:
        if _COUNTER_NAME.fullmatch(re.sub(r"[\s_.-]", "", name.lower()) or "?"):
            yield name, f"is named like a run number (if so, add --ignore {shlex.quote(name)})"
    counts = [name for name, values in whole.items() if _counts_rows(values)]
    shuffled = [name for name in counts if not _is_sorted(whole[name])]
    # One count alone is a sweep, and several shuffled ones are a Latin hypercube.
    for name in counts:
        if varied > 1 and (name not in shuffled or len(shuffled) == 1):
            yield name, "counts the rows, like a run number"


def _counts_rows(values: FloatArray) -> bool:
    """Whether whole numbers run 1, 2, 3... in any order, or upwards with some runs removed."""
    n, span = len(values), np.ptp(values) + 1
    fits = span <= 2 * n if _is_sorted(values) else span <= 1.1 * n and values.min() < 2
    return len(np.unique(values)) == n > 3 and bool(fits)


def _is_sorted(values: FloatArray) -> bool:
    return bool(abs(np.sign(np.diff(values)).sum()) == len(values) - 1)
