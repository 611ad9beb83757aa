"""Writing CSV that a spreadsheet can open safely."""

import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from surrogate_hub.arrays import spans
from surrogate_hub.tables.arrow import from_numbers, from_texts
from surrogate_hub.tables.table import NUMERIC_KINDS, factorize
from surrogate_hub.text import printable
from surrogate_hub.threads import parallel_map

_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?\Z)\s*[-=+@]")
_FORMULA_AFTER_BREAK = re.compile(r'([;\t\r\n])(?=[ "]*[-=+@])')
_NEEDS_QUOTES = re.compile('[,;"\t\r\n]')
_CHUNK_CELLS, _CHUNKS_AT_ONCE = 200_000, 8


def write_csv(
    columns: Mapping[str, ArrayLike], file: BinaryIO, *, separator: str = ",", marked: bool = True
) -> None:
    """Write named columns as UTF-8. Floats read back exactly, and NaN is an empty cell.

    If `marked`, text that is not ASCII starts with the byte-order mark that Excel needs.
    """
    import pyarrow as pa
    from pyarrow import csv

    clean = printable if file.isatty() else str
    arrays, labels = [], []
    for column in map(np.asarray, columns.values()):
        if column.dtype.kind in NUMERIC_KINDS:
            arrays.append(from_numbers(column))
        else:
            cells, codes = factorize(column)
            texts = [guarded(clean(str(cell))) if cell == cell else "" for cell in cells]
            arrays.append(pa.DictionaryArray.from_arrays(from_numbers(codes), from_texts(texts)))
            labels += texts
    names = [guarded(clean(name)) for name in columns]
    mark = "\ufeff" if marked and not all(map(str.isascii, names + labels)) else ""
    header = ('"' + n.replace('"', '""') + '"' if _NEEDS_QUOTES.search(n) else n for n in names)
    file.write(f"{mark}{separator.join(header)}\n".encode())
    # Arrow quotes all text or none, and a shell script that reads a design is happier with none.
    quoting = "needed" if any(map(_NEEDS_QUOTES.search, labels)) else "none"
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)

    def formatted(chunk: Any) -> Any:
        csv.write_csv(chunk, text := pa.BufferOutputStream(), options)
        return text.getvalue()

    chunks = pa.Table.from_arrays(arrays, names).to_batches(max(1, _CHUNK_CELLS // len(arrays)))
    for some in spans(0, len(chunks), _CHUNKS_AT_ONCE):
        file.writelines(parallel_map(formatted, chunks[some]))


def guarded(text: str) -> str:
    """Put an apostrophe before what a spreadsheet could take for a formula."""
    # A spreadsheet that splits at semicolons or tabs would start a new cell there.
    text = _FORMULA_AFTER_BREAK.sub(r"\1'", text)
    return "'" + text if _FORMULA.match(text) else text
