"""Numbers as people write them: decimal commas, and thousands set apart."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from surrogate_hub.tables.table import Column, Table

OTHER_MARK = {".": ",", ",": "."}
_SIGN = "[-+−]?"
_GAPS = "' \u2019\u00a0\u2009\u202f"
_THOUSANDS_OR_DECIMALS = {mark: rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}" for mark in ".,"}
_NUMBER = {
    mark: re.compile(
        rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
        rf"|(?=[{mark}]?\d)\d*+(?:[{mark}]\d*+)?(?:[eE][-+]?\d+)?)"
    )
    for mark, other in OTHER_MARK.items()
}
# A line that is a number under this decimal mark, and under no other.
_PROOF = {
    mark: re.compile(
        rf"^(?=.*[.,]) *(?!({'|'.join(_THOUSANDS_OR_DECIMALS.values())}) *$){number.pattern} *$",
        re.MULTILINE,
    )
    for mark, number in _NUMBER.items()
}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _GAPS)})
    for mark, other in OTHER_MARK.items()
}


def is_written_number(text: str) -> bool:
    """Whether text is a number under either decimal mark."""
    return any(number.fullmatch(text.strip()) for number in _NUMBER.values())


def proven_marks(cells: Iterable[object]) -> list[str]:
    """Return the decimal marks that some cell proves to be in use: 2,5 does, but not 2,500."""
    text = "\n".join([cell for cell in cells if isinstance(cell, str)])
    return [mark for mark, proof in _PROOF.items() if proof.search(text)]


def parse_numbers(table: Table, decimal: str | None, commas_are_likely: bool = False) -> Table:
    """Turn the numbers that a file holds as text into floats.

    Args:
        decimal: The decimal mark. By default the one that the cells prove.
        commas_are_likely: Whether 1.234 needs proof too, as in a file with semicolons.
    """
    if decimal is None:
        text_columns = (column.tolist() for column in table.columns if column.dtype == object)
        proven = {mark for column in text_columns for mark in proven_marks(column)}
        if len(proven) != 1:
            _refuse_doubtful_cells(table, ".," if proven or commas_are_likely else ",")
        decimal = "," if proven == {","} else "."
    return replace(table, columns=tuple(_parse(column, decimal) for column in table.columns))


def _refuse_doubtful_cells(table: Table, marks: str) -> None:
    doubtful = re.compile("|".join(_THOUSANDS_OR_DECIMALS[mark] for mark in marks))
    for position, column in enumerate(table.columns):
        for row, cell in enumerate(column.tolist() if column.dtype == object else ()):
            if isinstance(cell, str) and doubtful.fullmatch(cell.strip()):
                problem = (
                    f"holds {cell.strip()!r}, which could be thousands or decimals. "
                    "Give the decimal mark: --decimal . or --decimal ,"
                )
                raise table.cell_error(row, position, problem)


def _parse(column: Column, decimal: str) -> Column:
    if column.dtype != object:
        return column
    cells = column.tolist()
    try:
        return _parse_plain(cells, decimal)
    except (TypeError, ValueError):
        parsed = {cell: _parse_cell(cell, decimal) for cell in set(cells) if isinstance(cell, str)}
        return np.array([parsed.get(cell, cell) for cell in cells], dtype=object)


def _parse_plain(cells: list[str], decimal: str) -> Column:
    """Parse a column that holds only plain numbers, all at once."""
    text = "".join(cells)
    if OTHER_MARK[decimal] in text or "_" in text:  # Python would read 1_2 as 12.
        raise ValueError("not plain numbers")
    return np.array([cell.replace(decimal, ".") or "nan" for cell in cells], dtype=np.float64)


def _parse_cell(cell: str, decimal: str) -> float | str:
    for mark in (decimal, OTHER_MARK[decimal]):
        if _NUMBER[mark].fullmatch(cell.strip()):
            return float(cell.translate(_TO_PLAIN[mark]))
    return cell
