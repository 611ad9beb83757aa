"""Arrow turns text into numbers and back several times faster than Python does.

Arrays are built from buffers, as `pyarrow.array` and `to_numpy` import pandas, which is slow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surrogate_hub.tables.table import Column


def from_numbers(column: Column) -> Any:
    """Return float64 or int64, with a null for NaN."""
    values = np.ascontiguousarray(column, np.float64 if column.dtype.kind == "f" else np.int64)
    is_known = np.packbits(values == values, bitorder="little")
    return _from_buffers(values.dtype.name, len(values), is_known, values)


def from_texts(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return _from_buffers("string", len(texts), None, offsets, b"".join(encoded))


def parse_floats(packed: str, decimal: str) -> Column:
    """Return the numbers between NULs, NaN for none. Anything else raises a ValueError."""
    from pyarrow import compute

    cells = compute.split_pattern(from_texts([packed[1:-1].replace(decimal, ".")]), "\0").flatten()
    if compute.min(compute.binary_length(cells)).as_py() == 0:
        cells = compute.replace_substring_regex(cells, "^$", "nan")
    return np.from_dlpack(compute.ascii_trim_whitespace(cells).cast("float64"))


def _from_buffers(kind: str, length: int, *buffers: Any) -> Any:
    import pyarrow as pa

    wrapped = [each if each is None else pa.py_buffer(each) for each in buffers]
    return pa.Array.from_buffers(pa.type_for_alias(kind), length, wrapped)
