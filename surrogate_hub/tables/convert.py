"""Tables from the arrays, data frames and dictionaries that Python users hold."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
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
    if is_from(data, "pandas", "DataFrame"):
        return _from_pandas(data, source)
    if is_from(data, "polars", "DataFrame"):
        return _from_series(data.columns, data.get_columns(), source)
    if is_from(data, "pyarrow", "Table"):
        return _from_series(data.column_names, data.columns, source)
    if is_from(data, "pandas", "Series") or is_from(data, "polars", "Series"):
        is_named = isinstance(data.name, str) and data.name != ""
        table = _from_series([data.name if is_named else _vector_name(prefix)], [data], source)
        return replace(table, is_named=is_named, is_vector=True)
    if isinstance(data, Mapping):
        return _from_series(data.keys(), data.values(), source)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        return _from_series(names, ([row.get(name) for row in data] for name in names), source)
    return _from_array(_as_array(data, source), source, prefix)


def is_from(data: object, library: str, class_name: str) -> bool:
    """Do what isinstance does, without importing the library."""
    return any(
        cls.__name__ == class_name and cls.__module__.startswith(library)
        for cls in type(data).__mro__
    )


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


def _from_pandas(frame: Any, source: str) -> Table:
    dtypes = set(frame.dtypes.tolist())
    if dtypes == {np.dtype(np.float64)}:  # Far quicker than column by column.
        return Table(_as_names(frame.columns.tolist()), tuple(frame.to_numpy().T), source)
    return _from_series(frame.columns, [series for _, series in frame.items()], source)


def _from_series(labels: Iterable[object], all_series: Iterable[Any], source: str) -> Table:
    names, all_series = _as_names(labels), list(all_series)
    columns = [_as_column(series, source) for series in all_series]
    categorical = frozenset(
        name
        for name, series in zip(names, all_series, strict=True)
        if type(getattr(series, "dtype", 0)).__name__ in ("CategoricalDtype", "Categorical", "Enum")
    )
    return Table(names, _of_one_length(names, columns, source), source, categorical=categorical)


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


def _as_column(series: Any, source: str) -> Column:
    if is_from(series, "pandas", "Series"):
        if isinstance(series.dtype, np.dtype):
            return series.to_numpy()
        if series.dtype.kind in NUMERIC_KINDS:
            return series.to_numpy(dtype=np.float64, na_value=np.nan)
        return series.to_numpy(dtype=object)
    return _as_array(series, source)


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
