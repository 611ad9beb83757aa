"""Matching the name that a user typed to a column."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from surrogate_hub.arguments import as_list
from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.text import listing, quote

# What starts a comment, unlike #N/A, #DIV/0! and ####. Tecplot's records have no mark.
_MARKS = r"#+|%|!|//|\*\*(?= *[A-Za-z])|(?=ZONE .*=)"
COMMENT_MARK = re.compile(rf"\s*(?!#N/A|#[A-Z/0]+[!?]|#+$)({_MARKS})\s*(?=\S)")
_FORMULA_GUARD = re.compile(r"""(^|[;\t\r\n])'+(?=[\s"']*[-=+@])""")


def tidy(text: str) -> str:
    """Return text in one spacing and one Unicode form, without the guard that `write_csv` adds."""
    text = _FORMULA_GUARD.sub(r"\1", text.replace("\0", "").strip())
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """Return what is left of text when letter case, spaces and a header's mark do not count."""
    text = re.sub(r"^[#%]+(?=\s*[^\s\d])", "", text)
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def matching_columns(name: str, names: Sequence[str], key: Any = fold) -> list[int]:
    """Return the positions of the columns called `name`: exactly or, failing that, loosely."""
    exact = [position for position, known in enumerate(names) if known == name]
    return exact or [position for position, known in enumerate(names) if key(known) == key(name)]


def several(columns: Any) -> list[Any]:
    """Return an argument that names no column, one or several, as a list."""
    return [] if columns is None or columns is False else as_list(columns)


def find_column(name_or_position: str | int, names: Sequence[str], source: str) -> int:
    """Return the position among `names` of the one column that a user means."""
    if isinstance(name_or_position, bool | np.bool_):
        raise SurrogateError(f"Name a column or give its position; {name_or_position} is neither.")
    if isinstance(name_or_position, Integral):
        if not -len(names) <= int(name_or_position) < len(names):
            raise SurrogateError(
                f"{source} has no column at position {name_or_position}: "
                f"positions run from 0 to {len(names) - 1}."
            )
        return int(name_or_position) % len(names)
    if len(found := matching_columns(name := str(name_or_position), names)) > 1:
        problem = f"has {len(found)} columns called {quote(name)}"
        raise SurrogateError(f"{source} {problem}. Give each its own name.")
    if not found:
        problem = f"has no column {quote(name)}.{did_you_mean(name, names)}"
        raise SurrogateError(f"{source} {problem} Its columns are {listing(names)}.")
    return found[0]


def find_columns(typed: Iterable[str | int], names: Sequence[str], source: str) -> list[int]:
    """Return the positions of the columns that a user means, once each. FIRST:LAST is a range."""
    return [*dict.fromkeys(j for text in typed for j in _positions(text, names, source))]


def _positions(text: str | int, names: Sequence[str], source: str) -> range:
    def count_known(ends: Iterable[Any]) -> int:
        return sum(bool(matching_columns(name, names)) for name in ends)

    ends: Sequence[str | int] = (text,)
    if isinstance(text, str) and not matching_columns(text, names):
        # A name may have a colon of its own, so any colon could be the one between the two.
        splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == ":"]
        ends = max(filter(count_known, splits), key=count_known, default=ends)
    found = [find_column(end, names, source) for end in ends]
    return range(min(found), max(found) + 1)
