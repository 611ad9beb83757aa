"""Writing CSV that a spreadsheet can open safely."""

import re
from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from surrogate_hub.tables.table import NUMERIC_KINDS, Column
from surrogate_hub.text import printable

_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?\Z)\s*[-=+@]")
_FORMULA_AFTER_BREAK = re.compile(r'([;\t\r\n])(?=[ "]*[-=+@])')
_CHUNK_CELLS = 500_000
_WORTH_IMPORTING_ARROW = 500_000  # Cells.


def write_csv(columns: Mapping[str, ArrayLike], file: BinaryIO) -> None:
    """Write named columns as UTF-8. Floats read back exactly, and NaN is an empty cell."""
    arrays = [np.asarray(column) for column in columns.values()]
    clean = printable if file.isatty() else str
    file.write(",".join(_text_cell(clean(name)) for name in columns).encode() + b"\n")
    arrays = [_as_cells(array, clean) for array in arrays]
    is_large = len(arrays) * len(arrays[0]) > _WORTH_IMPORTING_ARROW
    format_rows = _format_with_arrow if is_large else _format_rows
    step = max(1, _CHUNK_CELLS // len(arrays))
    for start in range(0, len(arrays[0]), step):
        file.write(format_rows([array[start : start + step] for array in arrays]))


def _text_cell(text: str) -> str:
    """Put an apostrophe before what could be a formula, and quote what could split the cell."""
    if _FORMULA.match(text):
        text = "'" + text
    # A spreadsheet that splits at semicolons or tabs would start a new cell there.
    text = _FORMULA_AFTER_BREAK.sub(r"\1'", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"\t\r\n]', text) else text


def _as_cells(column: Column, clean: Callable[[str], str]) -> Column:
    """Return numbers, or text that is ready to write."""
    if column.dtype.kind in NUMERIC_KINDS:
        return column.astype(np.uint8) if column.dtype == bool else column
    cells = {text: _text_cell(clean(str(text))) for text in set(column.tolist())}
    return np.array([cells[text] for text in column.tolist()], dtype=object)


def _cells(column: Column) -> list[str]:
    if column.dtype == object:
        return column.tolist()
    return [repr(value).removesuffix(".0") if value == value else "" for value in column.tolist()]


def _format_rows(columns: list[Column]) -> bytes:
    return "".join(",".join(row) + "\n" for row in zip(*map(_cells, columns), strict=True)).encode()


def _format_with_arrow(columns: list[Column]) -> bytes:
    """Do what `_format_rows` does, several times as fast."""
    import pyarrow as pa
    from pyarrow import compute

    cells = [pa.array(each, from_pandas=True).cast(pa.string()).fill_null("") for each in columns]
    return "\n".join([*compute.binary_join_element_wise(*cells, ",").to_pylist(), ""]).encode()
