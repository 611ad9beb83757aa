"""Measuring a workbook before it is opened.

The reader fills in every empty cell and copies shared text into every cell that shows it, so a
small file can need any amount of memory. When that runs out, the reader ends the process.
"""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from string import ascii_letters, digits
from typing import IO

from surrogate_hub.errors import SurrogateError
from surrogate_hub.memory import require_memory
from surrogate_hub.tables.limits import MAX_BYTES, MAX_SHEET_CELLS, check_size

# The address of a cell that has content, not just a style.
_ADDRESS = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]{1,9}\d{1,12})[^<>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_USE_OF_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>(\d{1,12})<""")
_BYTES_PER_CELL = 50


def check_workbook_size(data: bytes, source: str) -> None:
    cells, lengths, uses = 0, [], Counter[bytes]()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_size(source, sum(part.file_size for part in parts), MAX_BYTES, "bytes unpacked")
        for part in parts:
            with archive.open(part) as xml:  # Reading a part also proves its stated size.
                if part.filename.lower().endswith("sharedstrings.xml"):
                    lengths = list(map(len, _SHARED_TEXT.split(xml.read())[1:]))
                else:
                    cells = max(cells, _scan_sheet(xml, uses, source))
    text = sum(n * lengths[int(index)] for index, n in uses.items() if int(index) < len(lengths))
    check_size(source, text, MAX_BYTES, "bytes of text")
    require_memory(_BYTES_PER_CELL * cells + 2 * text, f"Reading {source}", "Save it as CSV.")


def _scan_sheet(xml: IO[bytes], uses: Counter[bytes], source: str) -> int:
    """Return the cells from A1 to the furthest row and column, and count `uses` of shared text."""
    last_column, last_row, cells = b"", 0, 0
    for chunk in _chunks(xml):
        uses.update(_USE_OF_SHARED_TEXT.findall(chunk))
        addresses = b" ".join(_ADDRESS.findall(chunk)).upper()
        columns = {last_column, *addresses.translate(None, digits.encode()).split()}
        rows = set(addresses.translate(None, ascii_letters.encode()).split())
        last_column = max(columns, key=lambda letters: (len(letters), letters))
        last_row = max([last_row, *map(int, rows)])
        cells = last_row * reduce(lambda number, letter: 26 * number + letter - 64, last_column, 0)
        if cells > MAX_SHEET_CELLS:
            raise SurrogateError(
                f"{source} is too large: a sheet reaches to column {last_column.decode()} and row "
                f"{last_row}, more than {MAX_SHEET_CELLS:,} cells. "
                "Delete stray cells, or save it as CSV."
            )
    return cells


def _chunks(xml: IO[bytes]) -> Iterator[bytes]:
    """Yield pieces that overlap, so that every tag is whole in one of them."""
    overlap = b""
    while chunk := xml.read(1 << 22):
        yield overlap + chunk
        overlap = chunk[-1000:]
