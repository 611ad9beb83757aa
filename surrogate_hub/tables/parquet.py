"""Reading Parquet files."""

from base64 import b64decode

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.memory import require_memory
from surrogate_hub.tables.convert import as_column
from surrogate_hub.tables.limits import MAX_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_size
from surrogate_hub.tables.table import Table


def read_parquet(data: bytes, source: str) -> Table:
    import pyarrow as pa

    try:
        return _read(data, source)
    except (SurrogateError, MemoryError):
        raise
    except (pa.ArrowException, OSError, LookupError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise SurrogateError(f"{source} is not a Parquet file, or is damaged ({cause}).") from None


def _read(data: bytes, source: str) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    # Ask nothing about single columns: if that part is damaged, Arrow ends the process.
    metadata = parquet.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    rows, width = max(metadata.num_rows, sum(g.num_rows for g in groups)), metadata.num_columns
    unpacked = sum(group.total_byte_size for group in groups)
    check_size(source, rows, MAX_ROWS, "rows")
    check_size(source, width, MAX_COLUMNS, "columns")
    check_size(source, rows * width, MAX_CELLS, "cells")
    check_size(source, unpacked, MAX_BYTES, "bytes unpacked")
    require_memory(unpacked + 16 * rows * width, f"Reading {source}", "Split it.")
    # Text stays a dictionary, since one long label repeated could fill the memory.
    options = {"read_dictionary": range(width), "page_checksum_verification": True}
    schema = (file := parquet.ParquetFile(pa.BufferReader(data), **options)).schema_arrow
    # A list in a cell can be any size, and is neither an input nor an output, so none is read.
    arrow = file.read([field.name for field in schema if not pa.types.is_nested(field.type)])
    if len(arrow) != rows:
        raise ValueError(f"it has {len(arrow):,} of its {rows:,} rows")
    read = dict(zip(arrow.column_names, (as_column(c, source)[0] for c in arrow), strict=True))
    unread = np.broadcast_to(np.fromiter([[]], object), rows)
    columns = tuple(read.get(name, unread) for name in schema.names)
    # Parquet has no type for a category, but writers store the Arrow types that they held.
    stored = (metadata.metadata or {}).get(b"ARROW:schema")
    fields = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else ()
    declared = frozenset(field.name for field in fields if pa.types.is_dictionary(field.type))
    return Table(tuple(schema.names), columns, source, np.arange(1, rows + 1), categorical=declared)
