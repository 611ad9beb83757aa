"""Numbers as people write them: decimal commas, and thousands set apart.

Cells come packed into one string, which takes far less memory and is searched in one call.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from surrogate_hub.tables.arrow import parse_floats
from surrogate_hub.tables.cells import is_number, is_word, read_cell
from surrogate_hub.tables.table import Column, Table, column_of

_OTHER_MARK = {".": ",", ",": "."}
_GAPS = "' \u2019\u00a0\u2009\u202f"
_THOUSANDS_OR_DECIMALS = r" *[-+−]?[1-9]\d{0,2}[%s]\d{3} *"
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
        rf"|(?=[{mark}]?\d)\d*+(?:[{mark}]\d*+)?(?:[eEdD][-+]?\d+)?)"
    )
    for mark, other in _OTHER_MARK.items()
}
# A cell that is a number under this decimal mark, and under no other.
_PROOF = {
    mark: re.compile(rf"\0(?=[^\0]*[.,])(?!{_THOUSANDS_OR_DECIMALS % '.,'}\0) *{each.pattern} *\0")
    for mark, each in _NUMBER.items()
}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", "d": "e", "D": "e", **dict.fromkeys(other + _GAPS)})
    for mark, other in _OTHER_MARK.items()
}


def pack(cells: Iterable[str]) -> str:
    return "\0".join(["", *cells, ""])


def proven_marks(packs: Sequence[str]) -> str:
    """Return the decimal marks that some cell proves: 2,5 does, but not 2,500."""
    marked = [each for each in packs if "." in each or "," in each]
    return "".join(mark for mark, proof in _PROOF.items() if any(map(proof.search, marked)))


class Notation(NamedTuple):
    """A file's decimal mark, and the pattern of any cells that it leaves in doubt."""

    decimal: str
    doubtful: str = ""

    @classmethod
    def of(cls, packs: Sequence[str], decimal: str | None, commas_are_likely: bool) -> "Notation":
        """If `commas_are_likely`, as in a file with semicolons, 1.234 needs proof too."""
        if decimal or not (commas_are_likely or any("," in each for each in packs)):
            return cls(decimal or ".")
        if len(proven := proven_marks(packs)) == 1:
            return cls(proven)
        return cls(".", _THOUSANDS_OR_DECIMALS % (".," if proven or commas_are_likely else ","))

    def parse(self, packed: str) -> Column:
        """Return floats or, if some cells are not numbers, those as text among the floats."""
        is_in_doubt = self.doubtful and re.search(rf"\0{self.doubtful}\0", packed)
        is_plain = not is_in_doubt and _OTHER_MARK[self.decimal] not in packed
        with suppress(ValueError):
            if is_plain and not packed[1:2].isalpha():  # Arrow is slow to fail on labels.
                return parse_floats(packed, self.decimal)
        cells, values = packed.split("\0")[1:-1], dict[str, float | str]()
        with suppress(ValueError):  # The numbers may all be plain, between words such as NA.
            if is_plain and (rest := [cell for cell in set(cells) if not cell[:1].isalpha()]):
                values |= zip(rest, parse_floats(pack(rest), self.decimal).tolist(), strict=True)
        values |= {cell: self.parse_cell(cell) for cell in set(cells) - values.keys()}
        return column_of(list(map(values.__getitem__, cells)))

    def parse_cell(self, cell: str) -> float | str:
        if cell[:1].isalpha() or (self.doubtful and re.fullmatch(self.doubtful, cell)):
            return cell
        for mark in (self.decimal, _OTHER_MARK[self.decimal]):
            if _NUMBER[mark].fullmatch(cell.strip()):
                return float(cell.translate(_TO_PLAIN[mark]))
        return cell if cell.strip() else math.nan

    def refuse_doubtful_cells(self, table: Table) -> None:
        for position, column in enumerate(table.columns if self.doubtful else ()):
            for row, cell in enumerate(column if column.dtype == np.object_ else ()):
                if isinstance(cell, str) and re.fullmatch(self.doubtful, cell):
                    problem = f"holds {cell.strip()!r}, which could be thousands or decimals."
                    advice = "Give the decimal mark: --decimal . or --decimal ,"
                    raise table.cell_error(row, position, f"{problem} {advice}")


def is_numeric(cell: object) -> bool:
    """Whether a file's cell is a number, under either decimal mark."""
    if isinstance(cell, str) and any(each.fullmatch(cell.strip()) for each in _NUMBER.values()):
        return True
    return isinstance(cell, str | int | float) and is_number(read_cell(cell))


def is_text(cell: object) -> bool:
    return isinstance(cell, str) and is_word(read_cell(cell)) and not is_numeric(cell)
