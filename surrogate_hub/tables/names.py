"""Matching the name that a user typed to a column."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from surrogate_hub.arguments import as_list
from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.text import listing, quote

# What starts a comment, unlike #N/A, #DIV/0! and ####. Tecplot's records have no mark.
COMMENT_MARK = re.compile(r"\s*(?!#N/A|#[A-Z/0]+[!?]|#+$)(#+|%|!|//|(?=ZONE .*=))\s*(?=\S)")
_FORMULA_GUARD = re.compile(r"""(^|[;\t\r\n])'+(?=[\s"']*[-=+@])""")


def tidy(text: str) -> str:
    """Return text in one spacing and one Unicode form, without the guard that `write_csv` adds."""
    text = _FORMULA_GUARD.sub(r"\1", text.replace("\0", "").strip())
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold(text: str) -> str:
    """Return what is left of text when letter case, spaces and a header's mark do not count."""
    text = re.sub(r"^[#%]+(?=\s*[^\s\d])", "", text)
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def matching_columns(name: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the columns called `name`: exactly or, failing that, loosely."""
    exact = [position for position, known in enumerate(names) if known == name]
    if exact:
        return exact
    folded = fold(name)
    return [position for position, known in enumerate(names) if fold(known) == folded]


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
    name = str(name_or_position)
    found = matching_columns(name, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise SurrogateError(
            f"{source} has {len(found)} columns called {quote(name)}. Give each its own name."
        )
    raise SurrogateError(
        f"{source} has no column {quote(name)}.{did_you_mean(name, names)} "
        f"Its columns are {listing(names)}."
    )
