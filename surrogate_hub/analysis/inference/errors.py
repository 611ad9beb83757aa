"""Reading the size of an error: a number, one for each output or value, or a covariance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surrogate_hub.analysis.inference.measurements import Cells, as_numbers, output_table, positions
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.tables.convert import frame_table
from surrogate_hub.text import quote

_ROUNDING = 1e-6


def read_error(
    model: Model, cells: Cells, outputs: list[int], given: Any
) -> tuple[FloatArray, FloatArray | None]:
    """Return the cells' standard deviations and, if a covariance was given, their correlations."""
    table = frame_table(given, "error")
    if table is not None and not table.is_vector and _names_its_rows(table.labels, table.names):
        outputs = positions(table, model.outputs, "an output")
        matrix = np.column_stack([table.numbers(j) for j in range(len(outputs))])
    elif table is not None or isinstance(given, Mapping | str | bool | None):
        return read_sizes(model, cells, outputs, given, "error"), None
    else:
        matrix = as_numbers(given, "error")
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or matrix.shape == model.recipe.shape:
            return read_sizes(model, cells, outputs, matrix, "error"), None
    if len(matrix) in (len(outputs), len(model.outputs)):  # It holds within each experiment.
        index = _indices(model, cells, outputs, len(matrix), "error")
        matrix = matrix[np.ix_(index, index)] * (cells.experiment[:, None] == cells.experiment)
    elif len(matrix) != len(cells):
        raise SurrogateError(
            f"error is a covariance of size {len(matrix):,}, but needs a row for each measured "
            f"output ({len(outputs):,}) or for each measured value ({len(cells):,})."
        )
    return _split(matrix)


def _names_its_rows(labels: Any, names: tuple[str, ...]) -> bool:
    return labels is not None and list(labels) == list(names)


def _split(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    def refuse(fault: str) -> SurrogateError:
        return SurrogateError(
            f"error is square, so it is a covariance, but it {fault}. Give a standard deviation "
            "for each value as a dict or a data frame."
        )

    if not np.isfinite(matrix).all() or matrix.diagonal().min() <= 0:
        raise refuse("must be finite, with variances above zero")
    stds = np.sqrt(matrix.diagonal())
    correlations = matrix / stds / stds[:, None]
    if np.abs(correlations - correlations.T).max() > _ROUNDING:
        raise refuse("is not symmetric")
    if np.linalg.eigvalsh(correlations)[0] < -_ROUNDING * len(matrix):
        raise refuse("is impossible: some combination has a negative variance")
    return stds, correlations


def read_sizes(model: Model, cells: Cells, outputs: list[int], given: Any, what: str) -> FloatArray:
    """Return a standard deviation for each cell. Text such as "5%" is a share of the value."""
    if isinstance(given, str):
        sizes = _relative(given, what) * np.abs(cells.values)
    elif isinstance(given, Mapping) and (texts := [k for k in given if isinstance(given[k], str)]):
        shares = given | {name: _relative(given[name], what) for name in texts}  # type: ignore[operator]
        is_share = {name: float(name in texts) for name in given}
        sizes, marks = (read_sizes(model, cells, outputs, s, what) for s in (shares, is_share))
        sizes = sizes * np.abs(cells.values) ** marks
    else:
        grid, outputs = _grid(model, outputs, given, what)
        if len(grid) not in (1, len(cells.settings)):
            raise SurrogateError(
                f"{what} has {len(grid):,} rows, but the measurements have {len(cells.settings):,}."
            )
        if grid.shape[1] == 1 and len(outputs) > 1:
            grid = grid.repeat(len(outputs), axis=1)
        columns = _indices(model, cells, outputs, grid.shape[1], what)
        sizes = grid[cells.experiment % len(grid), columns]
    if (wrong := np.flatnonzero(~(np.isfinite(sizes) & (sizes >= 0)))).size:
        raise SurrogateError(
            f"The {what} of {quote(model.outputs[cells.output[wrong[0]]])} must be a standard "
            f"deviation of zero or more, not {sizes[wrong[0]]:g}."
        )
    return sizes


def _grid(model: Model, outputs: list[int], given: Any, what: str) -> tuple[FloatArray, list[int]]:
    """Return a row for each experiment or one for all, and the outputs of its columns."""
    table = frame_table(given, what)
    is_named = table is not None and (
        not table.is_vector or (table.labels is not None and isinstance(table.labels[0], str))
    )
    if is_named or isinstance(given, Mapping):
        table = output_table(model, given, what)
        grid = np.column_stack([table.numbers(j) for j in range(len(table.names))])
        return grid, positions(table, model.outputs, "an output")
    if given is None or isinstance(given, bool):
        raise SurrogateError(f"{what} must be a standard deviation, not {given}.")
    array = as_numbers(given, what)
    if array.ndim == 1 and len(outputs) == 1 and len(array) != len(model.outputs):
        return array[:, None], outputs
    if array.size == len(model.outputs) or array.ndim < 2:
        return array.reshape(1, -1), outputs
    return array.reshape(len(array), -1), outputs


def _indices(model: Model, cells: Cells, outputs: list[int], count: int, what: str) -> Any:
    """Return each cell's column among `count`, which are those of `outputs` or else all."""
    if count != len(outputs):
        if count != len(model.outputs):
            raise SurrogateError(
                f"{what} has {count:,} values, but {len(outputs):,} outputs were measured."
            )
        return cells.output
    index = np.full(len(model.outputs), -1)
    index[outputs] = np.arange(count)
    if (missing := cells.output[index[cells.output] < 0]).size:
        raise SurrogateError(f"{what} has no value for {quote(model.outputs[missing[0]])}.")
    return index[cells.output]


def _relative(text: str, what: str) -> float:
    try:
        if text.strip().endswith("%"):
            return float(text.strip()[:-1]) / 100
    except ValueError:
        pass
    raise SurrogateError(f"{what} must be a number, or a share such as '5%', not {quote(text)}.")
