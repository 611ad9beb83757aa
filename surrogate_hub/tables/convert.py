"""Tables from the arrays, data frames and dictionaries that Python users hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import frames
from surrogate_hub.tables.table import NUMERIC_KINDS, Column, Table
from surrogate_hub.text import quote


def as_table(data: Any, source: str, prefix: str | None = None) -> Table:
    """Return a Table, frame, series, dictionary of columns or array as a Table.

    Args:
        source: What messages call the data, such as "x".
        prefix: Unnamed columns are called this, then 1, 2 and so on. By default "y" if `source`
            starts with it, otherwise "x". The only column of a one-dimensional y is just "y".
    """
    if isinstance(data, Table):
        return data
    prefix = prefix or ("y" if source.startswith("y") else "x")
    if data is None or isinstance(data, os.PathLike):
        raise SurrogateError(f"{source} must be an array or a data frame, but is {data!r}.")
    if (table := frame_table(data, source)) is not None:
        return table
    if (series := frames.as_frame(data)) is not None:
        is_named = isinstance(series.name, str) and series.name != ""
        table = _from_series([series.name if is_named else _vector_name(prefix)], [series], source)
        return replace(table, is_named=is_named, is_vector=True, labels=frames.frame_labels(series))
    if isinstance(data, Mapping):
        return _from_series(data.keys(), data.values(), source)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _from_series(names, ([row.get(name) for row in data] for name in names), source)
    return _from_array(_as_array(data, source), source, prefix)


def frame_table(data: Any, source: str) -> Table | None:
    """Return a data frame as a Table, or None for anything else."""
    if isinstance(data, Table):
        return None
    if frames.repeats_names(data):
        table = _from_series(data.columns, [series for _, series in data.items()], source)
        return replace(table, labels=data.index)
    if not hasattr(frame := frames.as_frame(data), "columns"):
        return None
    index = frames.index_columns(frame)
    columns = [series for series in frame.iter_columns() if series.name not in index]
    table = _from_series([series.name for series in columns], columns, source)
    return replace(table, labels=frames.frame_labels(frame))


def row_labels(data: Any) -> Any:
    """Return the labels that a frame or a series gives its rows, as a pandas Index, or None."""
    table = data if isinstance(data, Table) else frame_table(data, "x")
    if table is not None:
        return table.labels
    return None if (series := frames.as_frame(data)) is None else frames.frame_labels(series)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def _vector_name(prefix: str) -> str:
    return "y" if prefix == "y" else f"{prefix}1"


def _from_array(array: Column, source: str, prefix: str) -> Table:
    if array.dtype.names:
        return _from_series(array.dtype.names, [array[name] for name in array.dtype.names], source)
    if array.ndim > 2:
        raise SurrogateError(
            f"{source} must have a row per run and a column per variable, "
            f"but has shape {array.shape}."
        )
    if array.ndim == 2:
        return Table(numbered(prefix, array.shape[1]), tuple(array.T), source, is_named=False)
    column = array.reshape(-1)
    return Table((_vector_name(prefix),), (column,), source, is_named=False, is_vector=True)


def _from_series(labels: Iterable[object], all_series: Iterable[Any], source: str) -> Table:
    names, columns, categorical = _as_names(labels), [], set()
    for name, data in zip(names, all_series, strict=True):
        series = frames.as_frame(data)
        columns.append(_as_array(data, source) if series is None else frames.series_values(series))
        if series is not None and frames.is_categorical(series):
            categorical.add(name)
    whole = _of_one_length(names, columns, source)
    return Table(names, whole, source, categorical=frozenset(categorical))


def _of_one_length(
    names: Sequence[str], columns: Sequence[Column], source: str
) -> tuple[Column, ...]:
    """Repeat single values down the table, and refuse any other difference in shape."""
    length = max((len(column) for column in columns if column.ndim), default=1)
    for name, column in zip(names, columns, strict=True):
        if column.shape not in ((), (length,)):
            raise SurrogateError(
                f"{source}: column {quote(name)} has shape {column.shape}, "
                f"but must have one value for each of {length} rows."
            )
    return tuple(column if column.ndim else column.repeat(length) for column in columns)


def _as_names(labels: Iterable[object]) -> tuple[str, ...]:
    return tuple(
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in labels
    )


def _as_array(data: Any, source: str) -> Column:
    if hasattr(data, "toarray"):
        raise SurrogateError(f"{source} is sparse, which is not supported. Pass its .toarray().")
    if isinstance(data, np.ma.MaskedArray) and not data.dtype.names:
        dtype = np.float64 if data.dtype.kind in NUMERIC_KINDS else object
        return np.ma.filled(data.astype(dtype), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise SurrogateError(f"The rows of {source} differ in length.") from None
    if array.dtype.kind == "c":
        raise SurrogateError(
            f"Complex data not supported: give the real and imaginary parts of {source} "
            "as separate columns."
        )
    return array
