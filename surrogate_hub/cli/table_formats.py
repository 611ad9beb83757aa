"""The formats in which commands write a table, by suffix."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import write_csv
from surrogate_hub.tables.table import NUMERIC_KINDS

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def _write_workbook(columns: Mapping[str, ArrayLike], file: BinaryIO) -> None:
    from xlsxwriter import Workbook

    arrays = {name: np.asarray(column) for name, column in columns.items()}
    if len(arrays) > _SHEET_COLUMNS or max(map(len, arrays.values())) >= _SHEET_ROWS:
        raise SurrogateError(
            f"A sheet holds at most {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. "
            "Write .csv or .parquet."
        )
    with Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for position, (name, column) in enumerate(arrays.items()):
            for row, cell in enumerate([name, *column.tolist()]):
                if isinstance(cell, int | float) and math.isfinite(cell):
                    sheet.write_number(row, position, float(cell))
                elif cell == cell:  # Unlike `write`, this makes no formula or link of a label.
                    sheet.write_string(row, position, str(cell))


def _write_parquet(columns: Mapping[str, ArrayLike], file: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    arrays = {}
    for name, data in columns.items():
        if (column := np.asarray(data)).dtype.kind in NUMERIC_KINDS:
            arrays[name] = pa.array(column)
        else:  # As a dictionary, so that the labels "1" and "2" read back as a category.
            texts = [str(cell) if cell == cell else None for cell in column.tolist()]
            arrays[name] = pa.array(texts, pa.string()).dictionary_encode()
    parquet.write_table(pa.table(arrays), file)


WRITERS: dict[str, Callable[[Mapping[str, ArrayLike], BinaryIO], None]] = {
    **dict.fromkeys([".csv", ".txt", ".dat", ".out", ""], write_csv),
    **dict.fromkeys([".tsv", ".tab"], partial(write_csv, separator="\t")),
    **dict.fromkeys([".parquet", ".pq"], _write_parquet),
    ".xlsx": _write_workbook,
}
