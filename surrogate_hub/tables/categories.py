"""Deciding whether a column is a category, and numbering its levels."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.cells import fault_of, is_number, is_word, label_of, read_cell
from surrogate_hub.tables.limits import MAX_LEVELS
from surrogate_hub.tables.names import fold, matching_columns
from surrogate_hub.tables.table import NUMERIC_KINDS, Table
from surrogate_hub.text import listing, quote

DECLARE_IT = "name it with --category (in Python, categories=)"
LEAVE_IT_OUT = "leave it out of the inputs (--ignore)"

# Text such as "5 mm", "300K", "12%", "$3" or "2024-05-01", but not "316L" or "4-stroke".
_QUANTITY = re.compile(
    r"[-+−(<>~$€£]*\s*(\d*[.,]\d+[A-Z]|\d+([ACFK]|[KMG]?(N|Nm|V|W|J|Pa|Hz))$"
    r"|\.?\d[\d.,]*+(?![A-Z_]|-[^\W\d]))"
)


def holds_labels(table: Table, position: int) -> bool:
    """Whether a column is text throughout. One with any number in it is meant as numbers."""
    is_numeric = table.columns[position].dtype.kind in NUMERIC_KINDS
    values = [] if is_numeric else table.distinct(position)[0]
    words = [str(value) for value in values if is_word(value)]
    quantities = sum(_QUANTITY.match(word) is not None for word in words)
    return not any(map(is_number, values)) and 2 * quantities < len(words)


def find_levels(table: Table, position: int, is_declared: bool) -> tuple[str, ...]:
    """Return a column's sorted labels. Unless it is a declared category, doubtful ones stop it."""
    values, codes = _checked_cells(table, position)
    ordered = sorted(values, key=lambda value: (isinstance(value, str), value))
    levels = tuple(dict.fromkeys(map(label_of, ordered)))
    column = f"{table.source}: column {quote(table.names[position])}"
    used_once = np.count_nonzero(np.bincount(codes) == 1)
    if len(levels) > MAX_LEVELS:
        has = f"{len(levels):,} different labels, and a category can have at most {MAX_LEVELS}"
        raise SurrogateError(f"{column} has {has}. If it labels the runs, {LEAVE_IT_OUT}.")
    if not is_declared and used_once > max(4, len(codes) / 2):
        has = f"different text in most rows ({listing(levels, 3)}), like a label or a comment"
        raise SurrogateError(f"{column} has {has}. Either {LEAVE_IT_OUT} or {DECLARE_IT}.")
    spellings: dict[str, str] = {}
    for code, label in enumerate(() if is_declared else map(label_of, values)):
        if (first := spellings.setdefault(_spelling(label), label)) != label:
            problem = f"holds {quote(label)}, but an earlier row has {quote(first)}."
            advice = f"Spell them alike or, if they do differ, {DECLARE_IT}."
            raise table.cell_error(np.argmax(codes == code), position, f"{problem} {advice}")
    return levels


def level_indices(table: Table, position: int, levels: Sequence[str]) -> FloatArray:
    """Return each row's index in `levels`."""
    values, codes = _checked_cells(table, position)
    indices = np.empty(len(values))
    for code, label in enumerate(map(label_of, values)):
        if len(found := matching_levels(label, levels)) != 1:
            problem = f"holds {quote(label)}, which is not one of its levels ({listing(levels)})."
            raise table.cell_error(np.argmax(codes == code), position, problem)
        indices[code] = found[0]
    return indices[codes]


def _checked_cells(table: Table, position: int) -> tuple[list[float | str], IntArray]:
    values, codes = table.distinct(position)
    for code, value in enumerate(values):
        if (fault := fault_of(value)) or not label_of(value):
            empty = f"is empty. Fill in the cell or, if the column is a comment, {LEAVE_IT_OUT}."
            problem = f"holds {value!r}, which is {fault}." if fault else empty
            raise table.cell_error(np.argmax(codes == code), position, problem)
    return values, codes


def _spelling(label: str) -> str:
    """Return what "007" and "7" have in common, or "Tin" and "tin"."""
    return fold(label_of(read_cell(label))).rstrip(".")


matching_levels = partial(matching_columns, key=_spelling)
