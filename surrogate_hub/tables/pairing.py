"""Checking that inputs and outputs, which are paired by position, belong together."""

from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.convert import as_table, frame_table, row_labels
from surrogate_hub.tables.table import NUMERIC_KINDS, Table
from surrogate_hub.text import quote


def paired(x: Any, y: Any, *, is_fitted: bool = False) -> tuple[Any, Any]:
    """Return x and y, a data frame as a Table, unless they evidently do not belong together.

    Args:
        is_fitted: Whether a model will pick its inputs from x, which may then hold the outputs too.
    """
    x_frame, y_frame = frame_table(x, "x"), frame_table(y, "y")
    x, y = x if x_frame is None else x_frame, y if y_frame is None else y_frame
    x_labels, y_labels = row_labels(x), row_labels(y)
    if x_labels is not None and y_labels is not None and len(x_labels) == len(y_labels):
        _refuse_other_order(x_labels, y_labels)
    if not is_fitted and isinstance(x, Table | dict):
        _refuse_output_among_inputs(as_table(x, "x"), y, is_frame=x_frame is not None)
    return x, y


def _refuse_other_order(x: Any, y: Any) -> None:
    if x.equals(y):
        return
    # 0, 1, 2... may be no more than pandas' default, and unrelated labels say nothing.
    is_default = list(range(len(x))) in (x.tolist(), y.tolist())
    if set(x) == set(y) or (not is_default and set(x) & set(y)):
        row, (ours, theirs) = next(
            each for each in enumerate(zip(x, y, strict=True)) if each[1][0] != each[1][1]
        )
        raise SurrogateError(
            f"x and y have their row labels in a different order: row {row} is {ours!r} in x, but "
            f"{theirs!r} in y. Pass y.loc[x.index] to pair them by label, or y.to_numpy() to pair "
            "them by position."
        )


def _refuse_output_among_inputs(x: Table, y: Any, is_frame: bool) -> None:
    """A name alone is no evidence, since pandas calls the result of 2 * x["a"] "a" too."""
    try:
        outputs = as_table(y, "y")
    except SurrogateError:  # Such as fields, or something that its reader will refuse.
        return
    for name, column in zip(x.names, x.columns, strict=True):
        if len(x.names) == 1 or column.dtype.kind not in NUMERIC_KINDS or not x.is_named:
            continue
        for output, values in zip(outputs.names, outputs.columns, strict=True):
            is_suspect = output == name if outputs.is_named else is_frame
            is_numeric = values.dtype.kind in NUMERIC_KINDS
            if is_suspect and is_numeric and np.array_equal(column, values, equal_nan=True):
                raise SurrogateError(
                    f"The output is also among the inputs, as column {quote(name)} of {x.source}. "
                    "Leave that column out of x."
                )
