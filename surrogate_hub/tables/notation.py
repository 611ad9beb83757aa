"""Numbers as people write them: decimal commas, and thousands set apart."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.tables.arrow import parse_floats
from surrogate_hub.tables.table import Column, Table, column_of

_OTHER_MARK = {".": ",", ",": "."}
_SIGN = "[-+−]?"
_GAPS = "' \u2019\u00a0\u2009\u202f"
_THOUSANDS_OR_DECIMALS = {mark: rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}" for mark in ".,"}
_NUMBER = {
    mark: re.compile(
        rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
        rf"|(?=[{mark}]?\d)\d*+(?:[{mark}]\d*+)?(?:[eE][-+]?\d+)?)"
    )
    for mark, other in _OTHER_MARK.items()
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
    for mark, other in _OTHER_MARK.items()
}


def is_written_number(text: str) -> bool:
    """Whether text is a number under either decimal mark."""
    return any(number.fullmatch(text.strip()) for number in _NUMBER.values())


def proven_marks(groups: Iterable[Iterable[object]]) -> set[str]:
    """Return the decimal marks that a cell of some rows or columns proves: 2,5 does, not 2,500."""
    texts = ("\n".join(_possible_numbers(cells)) for cells in groups)
    texts = (text for text in texts if "." in text or "," in text)
    return {mark for text in texts for mark, proof in _PROOF.items() if proof.search(text)}


def _possible_numbers(cells: Iterable[object]) -> set[str]:
    """Return the different texts among some cells, but for those that start with a letter."""
    if isinstance(cells, np.ndarray):
        cells = cells.tolist() if cells.dtype == object else ()
    return {cell for cell in set(cells) if isinstance(cell, str) and not cell[:1].isalpha()}


def parse_numbers(table: Table, decimal: str | None, commas_are_likely: bool = False) -> Table:
    """Turn the numbers that a file holds as text into floats.

    Args:
        decimal: The decimal mark. By default the one that the cells prove.
        commas_are_likely: Whether 1.234 needs proof too, as in a file with semicolons.
    """
    if decimal is None:
        proven = proven_marks(table.columns)
        if len(proven) != 1:
            _refuse_doubtful_cells(table, ".," if proven or commas_are_likely else ",")
        decimal = "," if proven == {","} else "."
    return replace(table, columns=tuple(_parse(column, decimal) for column in table.columns))


def _refuse_doubtful_cells(table: Table, marks: str) -> None:
    doubtful = re.compile("|".join(_THOUSANDS_OR_DECIMALS[mark] for mark in marks))
    for position, column in enumerate(table.columns):
        texts = _possible_numbers(column)
        if found := {text for text in texts if doubtful.fullmatch(text.strip())}:
            row = next(row for row, cell in enumerate(column) if cell in found)
            problem = (
                f"holds {column[row].strip()!r}, which could be thousands or decimals. "
                "Give the decimal mark: --decimal . or --decimal ,"
            )
            raise table.cell_error(row, position, problem)


def parse_plain(cells: list[str], decimal: str) -> Column:
    """Return floats or, if some cells are not plain numbers, those as text among the floats."""
    starts_with_word = bool(cells) and cells[0][:1].isalpha()  # Arrow is slow to fail on labels.
    if not starts_with_word and (numbers := _plain_numbers(cells, decimal)) is not None:
        return numbers
    shared: dict[str, str] = {}  # A label is stored once, however many rows have it.
    column = np.array(list(map(shared.setdefault, cells, cells)), dtype=object)
    if possible := _possible_numbers(shared):  # Such as the runs that did not give NA.
        rows = [row for row, cell in enumerate(cells) if cell in possible]
        if (numbers := _plain_numbers(column[rows].tolist(), decimal)) is not None:
            column[rows] = numbers
    return column


def _plain_numbers(cells: list[str], decimal: str) -> FloatArray | None:
    """Return cells as floats if each is empty, or a number with no mark between thousands."""
    text = "\n".join(cells if all(cells) else [cell or "nan" for cell in cells])
    if _OTHER_MARK[decimal] in text:
        return None
    numbers = parse_floats(text.replace(decimal, "."), "\n")
    # A cell with a number on each of several lines is not a number.
    return numbers if numbers is not None and len(numbers) == len(cells) else None


def _parse(column: Column, decimal: str) -> Column:
    """Return floats if every cell is a number or empty, and otherwise numbers among the rest."""
    if column.dtype != object:
        return column
    cells = column.tolist()
    if texts := list(_possible_numbers(cells)):
        values = [_parse_cell(cell, decimal) for cell in parse_plain(texts, decimal).tolist()]
        cells = list(map(dict(zip(texts, values, strict=True)).get, cells, cells))
    return column_of(cells)


def _parse_cell(cell: float | str, decimal: str) -> float | str:
    if not isinstance(cell, str):
        return cell
    for mark in (decimal, _OTHER_MARK[decimal]):
        if _NUMBER[mark].fullmatch(cell.strip()):
            return float(cell.translate(_TO_PLAIN[mark]))
    return cell
