"""Finding the columns that the others explain, as they would a simulator's results."""

import math
from collections.abc import Sequence

import numpy as np

from surrogate_hub.arrays import distinct_rows
from surrogate_hub.cli.roles.dependence import Dependence, Variable, dependence, sample


def find_results(
    variables: Sequence[Variable], order: Sequence[str], outputs: Sequence[str], trailing: set[str]
) -> tuple[dict[str, float], bool]:
    """Return the share explained of each dependent column, and whether they look like results.

    Args:
        order: The names of all the table's columns.
        trailing: The columns that stand where results usually do, after the first output.
    """
    if len(variables) < 2:
        return {}, False
    found, inputs = _peel(sample(variables), order, outputs, trailing)
    names = {result.name for result in found}
    # Measured inputs, and those set in a few linked levels, also explain each other.
    is_designed = np.median([each.unevenness for each in inputs] or [0]) < 1.5
    is_serious = bool(found) and (
        bool(names & trailing)
        or _is_full_grid([each for each in variables if each.name not in names])
        or (
            any(_looks_computed(result, fit) for result, fit in found.items())
            and (is_designed or _are_side_by_side({*names, *outputs}, order))
        )
    )
    return {result.name: fit.explained for result, fit in found.items()}, bool(is_serious)


def _peel(
    variables: Sequence[Variable], order: Sequence[str], outputs: Sequence[str], trailing: set[str]
) -> tuple[dict[Variable, Dependence], list[Variable]]:
    """Take away, one at a time, the likeliest result. Return those taken and those left.

    A result and its inputs explain each other, but once it is gone the inputs explain nothing.
    """
    left, results = list(variables), set(outputs)
    found: dict[Variable, Dependence] = {}
    # If most columns come after the output, their place says nothing.
    late = trailing if 2 * sum(each.name in trailing for each in left) <= len(left) else set()
    shared = np.atleast_2d(np.corrcoef([each.scaled for each in left])) ** 2 - np.eye(len(left))
    shared_with = dict(zip(left, shared, strict=True))
    places = {name: place for place, name in enumerate(order)}

    def odds(column: Variable) -> float:
        """Results are well explained, related to many columns, uneven, late and side by side."""
        place = places[column.name]
        is_beside_result = not results.isdisjoint(order[max(place - 1, 0) : place + 2])
        return (
            -math.log(max(1 - fits[column].explained, 0.02))
            + 2 * min(1.0, shared_with[column].sum())
            + min(2.0, max(0.0, column.unevenness**2 - 1))
            + 0.7 * (is_beside_result + (column.name in late))
            + 1e-3 * place
        )

    def regress(column: Variable) -> Dependence:
        return dependence(column, [other for other in left if other is not column])

    fits = {each: regress(each) for each in left if not each.is_category or each.level_count == 2}
    stale: set[Variable] = set()  # Fewer columns explain less, so only the leader needs a refit.
    while fits := {v: f for v, f in fits.items() if _is_real(f, len(left), v.name in trailing)}:
        leader = max(fits, key=odds)
        if leader in stale:
            fits[leader] = regress(leader)
            stale.remove(leader)
            continue
        found[leader] = fits.pop(leader)
        results.add(leader.name)
        left.remove(leader)
        shared[:, variables.index(leader)] = 0
        stale = set(fits)
    return found, left


def _is_real(fit: Dependence, column_count: int, is_trailing: bool) -> bool:
    """Results usually come last, so less evidence is asked of a column after an output."""
    if is_trailing:
        return fit.explained > 0.25 and fit.chance < 0.01 / column_count
    return fit.explained > 0.5 and fit.chance < 0.002 / column_count


def _looks_computed(result: Variable, fit: Dependence) -> bool:
    assert fit.main is not None
    return fit.explained > 0.7 and (result.has_fine_values or fit.main.has_fine_values)


def _are_side_by_side(names: set[str], order: Sequence[str]) -> bool:
    places = list(map(order.index, names))
    return max(places) - min(places) < len(places)


def _is_full_grid(variables: Sequence[Variable]) -> bool:
    settings = distinct_rows(np.column_stack([variable.values for variable in variables]))[0]
    return len(variables) > 1 and len(settings) == math.prod(v.level_count for v in variables)
