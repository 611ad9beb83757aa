"""What one cell means: a number, a label or nothing."""

import math
import re
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real

import numpy as np

from surrogate_hub.tables.names import tidy

# Fortran marks an exponent with D, and with nothing if it has three digits.
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?|\d?\.\d+[-+][1-3]\d\d)")
_NOT_FINITE = re.compile(  # As C libraries print them. Microsoft's rounds 1.#QNAN to 1.#R.
    r"[-+]?((?P<inf>inf(inity)?|1[.,]#(inf0*|io)(e\+0+)?)|[qs]?nan[qs]?(\(\w*\))?"
    r"|1[.,]#([qs]nan0*|ind0*|q[no][ab]?|r)(e\+0+)?)"
)
_NUMBER_WORDS = {"": math.nan, "true": 1.0, "false": 0.0}
_NO_VALUE = {"na", "n/a", "#n/a", "<na>", "null", "none"}
UNCALCULATED = "#FORMULA!"
_FAULTS = {
    r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|#+)": "a spreadsheet error",
    r"\*{4,}": "a number that was too wide for its field",
    UNCALCULATED: "a formula with no stored result. Open the workbook in a spreadsheet and save it",
}


def read_cell(cell: object) -> float | str:
    """Return a cell as a number, NaN if it is empty, or as tidy text. Else raise TypeError."""
    if type(cell) is float:
        return cell
    if isinstance(cell, str | bytes):
        return _read_text(cell if isinstance(cell, str) else cell.decode(errors="replace"))
    if isinstance(cell, np.datetime64 | np.timedelta64 | date | time | timedelta):
        raise TypeError("a date or a duration. Convert the column to numbers, such as seconds")
    if isinstance(cell, Real | Decimal | np.bool_):
        try:
            return float(cell)
        except OverflowError:
            return math.inf
    if cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType":
        return math.nan
    if isinstance(cell, Enum) or type(cell).__name__ == "Interval":  # The bins of pandas.cut.
        return getattr(cell, "name", str(cell))
    raise TypeError(f"a value of type {type(cell).__name__}, which is not a real number or text")


def _read_text(text: str) -> float | str:
    plain = (text := tidy(text)).lower().replace("−", "-")
    if _NUMBER.fullmatch(plain):
        return float(re.sub(r"d|(?<=\d)(?=[-+])", "e", plain))
    if found := _NOT_FINITE.fullmatch(plain):
        return math.nan if not found["inf"] else -math.inf if plain[0] == "-" else math.inf
    return _NUMBER_WORDS.get(plain, text)


def is_word(value: float | str) -> bool:
    """Whether a read cell is text, other than a mark such as N/A that stands for no number."""
    return isinstance(value, str) and value.lower() not in _NO_VALUE


def is_number(value: float | str) -> bool:
    return isinstance(value, float) and not math.isnan(value)


def fault_of(value: float | str) -> str | None:
    """Return what a read cell is, if a program wrote it in place of a value."""
    return next((_FAULTS[each] for each in _FAULTS if re.fullmatch(each, str(value))), None)


def label_of(value: float | str) -> str:
    """Return a read cell as a category's label: the same for 1, 1.0 and "1", and "" if empty."""
    if isinstance(value, str):
        return value
    return "" if math.isnan(value) else repr(value + 0.0).removesuffix(".0")


def is_blank(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell != cell


def as_text(cell: object) -> str:
    return label_of(float(cell)) if isinstance(cell, float) else tidy(str(cell))
