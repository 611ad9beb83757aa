"""Data frames and series of any library, through narwhals."""

from typing import Any

import numpy as np

from surrogate_hub.tables.table import Column


def as_frame(data: Any) -> Any:
    """Return a narwhals DataFrame or Series, or None if `data` is neither."""
    if data is None or isinstance(data, np.ndarray | list | tuple | dict | int | float | str):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame
    return nw.from_arrow(data, backend="pyarrow") if hasattr(data, "__arrow_c_stream__") else None


def repeats_names(data: Any) -> bool:
    """Whether this is a pandas frame with two columns of one name, which narwhals refuses."""
    return hasattr(data, "iterrows") and not data.columns.is_unique


def series_values(series: Any) -> Column:
    # Asked for an array, Arrow gives an empty cell among categories another row's label.
    if is_categorical(series) and series.null_count():
        return np.array(series.to_list(), dtype=object)
    values = series.to_numpy()
    return values if values.ndim == 1 else np.fromiter(values, object)


def is_categorical(series: Any) -> bool:
    return type(series.dtype).__name__ in ("Categorical", "Enum")


def index_columns(frame: Any) -> list[str]:
    """Return the columns in which an Arrow table keeps the index of a pandas frame."""
    schema = frame.to_native().schema if frame.implementation.is_pyarrow() else None
    stored = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", ())
    return [name for name in stored if name in frame.columns]


def frame_labels(frame: Any) -> Any:
    """Return a frame's or a series' row labels as a pandas Index, or None."""
    import narwhals.stable.v2 as nw

    if isinstance(frame, nw.DataFrame) and (names := index_columns(frame)):
        return frame.select(names).to_native().to_pandas().index
    return nw.maybe_get_index(frame)
