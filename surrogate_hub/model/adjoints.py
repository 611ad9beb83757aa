"""Reading the gradients that a simulator gave beside its results, and naming the wrong ones."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.emulator import Emulator
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.tables import InputSchema, as_table, find_column
from surrogate_hub.tables.names import fold
from surrogate_hub.text import abridged, listing, quote, row_listing


def read_gradients(
    given: Any, schema: InputSchema, outputs: Sequence[str], rows: int
) -> FloatArray | None:
    """Return (rows, inputs, outputs) slopes, NaN where unknown, or None if none is known.

    Take such an array, a table for the only output, or a dict of tables by output.
    """
    if given is None:
        return None
    if isinstance(given, list | tuple) and given and not isinstance(given[0], Mapping):
        given = np.array(given, dtype=object)
    if np.ndim(given) == 3:
        if given.shape[2] != len(outputs):
            raise SurrogateError(
                f"gradients must have shape (runs, inputs, outputs), "
                f"{(rows, len(schema.names), len(outputs))}, but has {given.shape}."
            )
        given = {j: given[:, :, j] for j in range(len(outputs))}
    elif not isinstance(given, Mapping) or _has_all(given, schema.names):
        if len(outputs) > 1:
            raise SurrogateError(
                f"With {len(outputs)} outputs, gradients must have shape (runs, inputs, outputs), "
                f"{(rows, len(schema.names), len(outputs))}, or be a dict of tables by output."
            )
        given = {0: given}
    slopes = np.full((rows, len(schema.names), len(outputs)), np.nan)
    for name, table in given.items():
        j = find_column(name, outputs, "y")
        slopes[:, :, j] = _by_input(table, schema, outputs[j], rows)
    return None if np.isnan(slopes).all() else slopes


def warn_of_contradictions(recipe: Recipe, runs: Runs, emulator: Emulator) -> None:
    if runs.gradients is None:
        return
    names = recipe.encoding.schema.names
    for output, options, found in zip(
        recipe.outputs, recipe.options, emulator.contradictions(), strict=True
    ):
        faults = [
            f"those in {row_listing(runs.names[rows].tolist())} are {fault}"
            if rows
            else f"those by {abridged([quote(names[i]) for i in inputs], 20)} seem {fault}"
            for fault, inputs, rows in found
        ]
        if faults:
            outcome = (
                "They were left out. Correct them or, to use them as they are, fit with "
                "outliers=False (--keep-outliers)."
                if "find_outliers" in options.stages
                else "They were used as given, which may spoil the model. Correct them or, to "
                "leave them out, fit with outliers=True."
            )
            message = f"Gradients of {quote(output)} contradict the runs: {'; '.join(faults)}."
            warnings.warn(f"{message} {outcome}", SurrogateWarning, stacklevel=3)


def _has_all(labels: Mapping[Any, Any], names: Sequence[str]) -> bool:
    return all(name in labels for name in names)


def _by_input(given: Any, schema: InputSchema, output: str, rows: int) -> FloatArray:
    """A category has no slope, so its column may be left out."""
    table, names = as_table(given, "gradients"), schema.names
    numbers = [i for i, levels in enumerate(schema.levels) if levels is None]
    inputs = [*range(len(names))] if len(table.names) == len(names) else numbers
    if (len(table), len(table.names)) != (rows, len(inputs)):
        raise SurrogateError(
            f"The gradients of {quote(output)} need shape {(rows, len(inputs))}, a row for each "
            f"run and a column for each of {listing([names[i] for i in inputs])}, but have shape "
            f"{(len(table), len(table.names))}."
        )
    if table.is_named and schema.is_named:
        named = [_input_named(label, names) for label in table.names]
        inputs = named if sorted(named) == inputs else inputs
    slopes = np.full((rows, len(names)), np.nan)
    for position, i in enumerate(inputs):
        slopes[:, i] = values = table.numbers(position, "If it is unknown, leave the cell empty.")
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise table.cell_error(row, position, "is infinite. If it is unknown, leave it empty.")
        if i not in numbers and np.nan_to_num(values).any():
            raise SurrogateError(f"The input {quote(names[i])} is a category, so it has no slope.")
    slopes[:, np.setdiff1d(range(len(names)), numbers)] = np.nan
    return slopes


def _input_named(label: str, names: Sequence[str]) -> int:
    """Return the input whose name ends a label such as "d_lift/d_angle", or else -1."""
    ending = [i for i, name in enumerate(names) if fold(label).endswith(fold(name))]
    return max(ending, key=lambda i: len(names[i]), default=-1)
