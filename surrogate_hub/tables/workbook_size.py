"""Measuring a workbook before it is opened.

The reader fills in every empty cell and copies shared text into every cell that shows it, so a
small file can need any amount of memory. When that runs out, the reader ends the process.
"""

import io
import re
import zipfile
from collections import Counter
from functools import reduce

from surrogate_hub.errors import SurrogateError
from surrogate_hub.memory import require_memory
from surrogate_hub.tables.limits import MAX_BYTES, MAX_SHEET_CELLS, check_size

# The address of a cell that has content, not just a style: neither <c .../> nor <c ...></c>.
_ADDRESS = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]{1,9}\d{1,12})[^<>]*+(?<!/)>(?!</c>)""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_USE_OF_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>(\d{1,12})<""")


def unpack_workbook(data: bytes, source: str) -> dict[str, bytes]:
    """Return a workbook's parts by name, unless it is too large to read."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        check_size(source, size, MAX_BYTES, "bytes unpacked")
        require_memory(4 * size, f"Reading {source}", "Save it as CSV.")
        parts = {p.filename: archive.open(p).read(p.file_size + 1) for p in archive.infolist()}
    shared = b"".join(parts[name] for name in parts if name.lower().endswith("sharedstrings.xml"))
    lengths = dict(enumerate(map(len, _SHARED_TEXT.split(shared)[1:])))
    uses = Counter(use for xml in parts.values() for use in _USE_OF_SHARED_TEXT.findall(xml))
    text = sum(count * lengths.get(int(index), 0) for index, count in uses.items())
    check_size(source, text, MAX_BYTES, "bytes of text")
    cells = max((_count_cells(xml, source) for xml in parts.values()), default=0)
    require_memory(50 * cells + 2 * text, f"Reading {source}", "Save it as CSV.")
    return parts


def _count_cells(xml: bytes, source: str) -> int:
    """Return the cells from A1 to a sheet's furthest row and column."""
    addresses = b" ".join(_ADDRESS.findall(xml)).upper()
    columns = set(addresses.translate(None, b"0123456789").split())
    column = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    row = max(map(int, set(addresses.translate(None, bytes(range(65, 91))).split())), default=0)
    if (cells := row * reduce(lambda n, letter: 26 * n + letter - 64, column, 0)) > MAX_SHEET_CELLS:
        raise SurrogateError(
            f"{source} is too large: a sheet reaches to column {column.decode()} and row {row}, "
            f"more than {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )
    return cells
