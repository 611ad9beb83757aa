"""Reading Parquet files."""

from base64 import b64decode
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.memory import require_memory
from surrogate_hub.tables.layout import without_index
from surrogate_hub.tables.limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.names import tidy
from surrogate_hub.tables.table import Column, Table


def read_parquet(data: bytes, source: str) -> Table:
    import pyarrow as pa

    try:
        table = _read(data, source)
    except (SurrogateError, MemoryError):
        raise
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        raise SurrogateError(
            f"{source} is not a Parquet file, or is damaged ({tidy(str(error))})."
        ) from None
    return without_index(table)


def _read(data: bytes, source: str) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    metadata = parquet.read_metadata(pa.BufferReader(data))
    _check_size(metadata, source)
    file = parquet.ParquetFile(
        pa.BufferReader(data),
        # Text stays a dictionary, since one long label repeated could fill the memory.
        read_dictionary=range(metadata.num_columns),
        page_checksum_verification=True,
    )
    schema, rows = file.schema_arrow, metadata.num_rows
    # A list in a cell can be any size, and is neither an input nor an output, so none is read.
    arrow = file.read([field.name for field in schema if not pa.types.is_nested(field.type)])
    if len(arrow) != rows:
        raise ValueError(f"it has {len(arrow):,} of its {rows:,} rows")
    read = dict(zip(arrow.column_names, map(_to_numpy, arrow.columns), strict=True))
    unread = np.broadcast_to(np.fromiter([[]], object), rows)
    columns = tuple(read.get(name, unread) for name in schema.names)
    numbers = np.arange(1, rows + 1)
    return Table(tuple(schema.names), columns, source, numbers, categorical=_categories(metadata))


def _categories(metadata: Any) -> frozenset[str]:
    """Return the columns that the writer held as categories. Parquet itself has no such type."""
    import pyarrow as pa

    stored = (metadata.metadata or {}).get(b"ARROW:schema")
    fields = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else ()
    return frozenset(field.name for field in fields if pa.types.is_dictionary(field.type))


def _check_size(metadata: Any, source: str) -> None:
    """Ask nothing about single columns: if that part is damaged, Arrow ends the process."""
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    cells, unpacked = rows * metadata.num_columns, sum(group.total_byte_size for group in groups)
    check_size(source, rows, MAX_ROWS, "rows")
    check_size(source, metadata.num_columns, MAX_COLUMNS, "columns")
    check_size(source, cells, MAX_CELLS, "cells")
    check_size(source, unpacked, MAX_BYTES, "bytes unpacked")
    require_memory(unpacked + 16 * cells, f"Reading {source}", "Split it.")  # Arrow's and ours.


def _to_numpy(column: Any) -> Column:
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return column.to_numpy()
    merged = column.combine_chunks()
    labels = np.array([*merged.dictionary.to_pylist(), None], dtype=object)
    return labels[merged.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
