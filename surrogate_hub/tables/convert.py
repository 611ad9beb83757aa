"""Tables from arrays, from dictionaries and, through narwhals, from any library's data frames."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.table import NUMERIC_KINDS, Column, Table
from surrogate_hub.text import quote


def as_table(data: Any, source: str) -> Table:
    """Return data as a Table that messages call `source`, with unnamed columns numbered."""
    if data is None or isinstance(data, os.PathLike):
        raise SurrogateError(f"{source} must be an array or a data frame, but is {data!r}.")
    if (table := frame_table(data, source)) is not None:
        return table
    if isinstance(data, Mapping):
        return _from_columns(data.keys(), data.values(), source)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = list(dict.fromkeys(name for row in data for name in row))
        return _from_columns(keys, ([row.get(name) for row in data] for name in keys), source)
    if fields := (array := _as_array(data, source)).dtype.names:
        return _from_columns(fields, [array[name] for name in fields], source)
    if array.ndim > 2:
        rule = "must have a row per run and a column per variable"
        raise SurrogateError(f"{source} {rule}, but has shape {array.shape}.")
    prefix, columns = "y" if source.startswith("y") else "x", tuple(np.atleast_2d(array.T))
    names = ("y",) if array.ndim < 2 and prefix == "y" else numbered(prefix, len(columns))
    return Table(names, columns, source, is_named=False, is_vector=array.ndim < 2)


def frame_table(data: Any, source: str) -> Table | None:
    """Return a Table, a data frame or a series as a Table, and None for anything else."""
    if isinstance(data, Table):
        return data
    if hasattr(data, "iterrows") and not data.columns.is_unique:  # narwhals refuses these.
        table = _from_columns(data.columns, [series for _, series in data.items()], source)
        return replace(table, labels=data.index)
    if (frame := _in_narwhals(data)) is None:
        return None
    import narwhals.stable.v2 as nw

    labels = nw.maybe_get_index(frame)
    if isinstance(frame, nw.Series):
        is_named = isinstance(frame.name, str) and frame.name != ""
        names = [frame.name] if is_named else as_table([], source).names
        table = _from_columns(names, [frame], source)
        return replace(table, is_named=is_named, is_vector=True, labels=labels)
    stored = frame.implementation.is_pyarrow() and frame.to_native().schema.pandas_metadata
    if stored and (index := [name for name in stored["index_columns"] if name in frame.columns]):
        labels, frame = frame.select(index).to_native().to_pandas().index, frame.drop(index)
    if labels is not None and set(getattr(data, "dtypes", ())) == {np.dtype(float)}:
        columns = tuple(data.to_numpy().T)  # Far quicker than column by column.
        return Table(_as_names(frame.columns), columns, source, labels=labels)
    return replace(_from_columns(frame.columns, frame.iter_columns(), source), labels=labels)


def row_labels(data: Any) -> Any:
    """Return the labels that a frame or a series gives its rows, as a pandas Index, or None."""
    return getattr(frame_table(data, "x"), "labels", None)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def as_column(data: Any, source: str) -> tuple[Column, bool]:
    """Return a column's cells, and whether its type declares it to be a category."""
    if (series := _in_narwhals(data)) is None or hasattr(series, "columns"):
        return _as_array(data, source), False
    cells, is_category = series.to_numpy(), type(series.dtype).__name__ in ("Categorical", "Enum")
    if is_category and series.null_count():  # Arrow gives an empty cell another row's label.
        cells = np.where(series.is_null().to_numpy(), np.array(None), cells)
    return cells if cells.ndim == 1 else np.fromiter(cells, object), is_category


def _in_narwhals(data: Any) -> Any:
    if data is None or isinstance(data, np.ndarray | list | tuple | dict | int | float | str):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame | nw.DataFrame | nw.Series):
        return frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return nw.from_arrow(data, backend="pyarrow") if hasattr(data, "__arrow_c_stream__") else None


def _from_columns(labels: Iterable[object], data: Iterable[Any], source: str) -> Table:
    """Repeat single values down the table, and refuse any other difference in shape."""
    names, found = _as_names(labels), [as_column(each, source) for each in data]
    length = max((len(column) for column, _ in found if column.ndim), default=1)
    for name, (column, _) in zip(names, found, strict=True):
        if column.shape not in ((), (length,)):
            problem = f"has shape {column.shape}, but must have one value for each of {length} rows"
            raise SurrogateError(f"{source}: column {quote(name)} {problem}.")
    columns = tuple(column if column.ndim else column.repeat(length) for column, _ in found)
    categorical = frozenset(name for name, each in zip(names, found, strict=True) if each[1])
    return Table(names, columns, source, categorical=categorical)


def _as_names(labels: Iterable[object]) -> tuple[str, ...]:
    return tuple(" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in labels)


def _as_array(data: Any, source: str) -> Column:
    if hasattr(data, "toarray"):
        raise SurrogateError(f"{source} is sparse, which is not supported. Pass its .toarray().")
    if isinstance(data, np.ma.MaskedArray) and not data.dtype.names:
        return np.ma.filled(data.astype(float if data.dtype.kind in NUMERIC_KINDS else "O"), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise SurrogateError(f"The rows of {source} differ in length.") from None
    if array.dtype.kind == "c":
        advice = f"give the real and imaginary parts of {source} as separate columns"
        raise SurrogateError(f"Complex data not supported: {advice}.")
    return array
