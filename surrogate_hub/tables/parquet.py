"""Reading Parquet files."""

import json
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.layout import without_index
from surrogate_hub.tables.limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.names import tidy
from surrogate_hub.tables.table import Column, Table


def read_parquet(data: bytes, source: str) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(data))
        _check_size(metadata, source)
        # Text stays a dictionary, since one long label repeated could fill the memory.
        every_column = range(metadata.num_columns)
        arrow = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=every_column).read()
        columns = list(map(_to_numpy, arrow.columns))
        declared = (arrow.schema.pandas_metadata or {}).get("columns", ())
    except (pa.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise SurrogateError(
            f"{source} is not a Parquet file, or is damaged ({tidy(str(error))})."
        ) from None
    categorical = (each["name"] for each in declared if each.get("pandas_type") == "categorical")
    numbers = np.arange(1, len(arrow) + 1)
    names = tuple(arrow.column_names)
    return without_index(
        Table(names, tuple(columns), source, numbers, categorical=frozenset(categorical))
    )


def _check_size(metadata: Any, source: str) -> None:
    check_size(source, metadata.num_rows, MAX_ROWS, "rows")
    check_size(source, metadata.num_columns, MAX_COLUMNS, "columns")
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    cells = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
    check_size(source, cells, MAX_CELLS, "cells")
    check_size(source, sum(group.total_byte_size for group in groups), MAX_BYTES, "bytes unpacked")


def _to_numpy(column: Any) -> Column:
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column.to_numpy()
    merged = column.combine_chunks()
    labels = np.array([*merged.dictionary.to_pylist(), None], dtype=object)
    return labels[merged.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
