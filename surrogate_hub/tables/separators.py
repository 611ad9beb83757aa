"""Finding what separates a text's cells, and splitting lines that have only spaces."""

import re
from collections import Counter
from collections.abc import Sequence

from surrogate_hub.tables.names import COMMENT_MARK
from surrogate_hub.tables.notation import is_numeric

ALL = "\t;,|"
_QUOTED = re.compile('"([^"]*)"')
_QUOTED_CELL = re.compile(r'(?<![^\t;,|\r\n])"(?:[^"]|"")*+"(?![^\t;,|\r\n])')
_WORD = re.compile(r'"[^"]*"|\S+')
_NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?: (?:\([^()]*\)|\[[^][]*\]))?')
# Other ways to find a line's cells, for when it has not one word for each column.
_CELL_PATTERNS = (
    _QUOTED,  # As in Tecplot's and Fluent's headers.
    re.compile(r"\S+(?: \S+)*"),  # Set apart by two spaces or more.
    _NAME_AND_UNIT,
    _WORD,
    re.compile(r"[^,\s][^,]*"),
    # Fortran's full fields touch, as in 1.5E+00-2.5E+00 and 1.5******.
    re.compile(r'"[^"]*"|-?\d*\.\d+(?:[eEdD][-+]\d+)?(?=-\d*\.)|\*+|[^\s*]+'),
)


def find(lines: Sequence[str]) -> str:
    """Return what splits most of the first lines' text into numbers: " " for runs of spaces."""
    joined = _QUOTED_CELL.sub(lambda m: re.sub("[\r\n]", " ", m[0]), "".join(lines))
    lines = re.findall("[^\r\n]+", joined)
    lines = [_QUOTED.sub(lambda m: "0" if is_numeric(m[1]) else "text", each) for each in lines]
    plain = [each for each in lines if each.strip() and not COMMENT_MARK.match(each)]
    if plain and not set(plain[0]) & set(ALL) and len(_NAME_AND_UNIT.findall(plain[0])) == 1:
        is_header = not is_numeric(plain[0]) or not set("".join(lines)) & set(ALL)
        if is_header and all(map(is_numeric, plain[1:])):
            return ";"  # One column, in which a comma is a decimal mark.

    def score(separator: str | None) -> tuple[int, int]:
        rows = [row for line in lines if len(row := line.split(separator)) > 1]
        return sum(len(cell.strip()) for row in rows for cell in row if is_numeric(cell)), len(rows)

    best = max(ALL, key=score)
    by_tab, by_space = ({len(line.split(each)) for line in plain} for each in ("\t", None))
    if best == "\t" and len(by_space) == 1 < len(by_tab):  # Tabs that only line the cells up.
        return " "
    worded = [line for line in lines if re.search(r"[^\W\deEdD]", line)] or lines
    has_it = [best in line for line in plain if best in line or re.search(r"\d", line)]
    if 2 * sum(has_it) >= len(has_it) and any(best in line for line in worded):
        return best
    return " " if score(None)[0] >= max(1, score(best)[0]) else best


def count_columns(lines: Sequence[str]) -> int:
    """Return how many cells most lines of numbers have, if spaces separate them."""
    rows = [_WORD.findall(line) for line in lines if not COMMENT_MARK.match(line)]
    weights = Counter(len(row) for row in rows for cell in row if is_numeric(cell))
    return max(weights, key=weights.__getitem__, default=1)


def split_at_spaces(line: str, width: int) -> list[str]:
    """Return `width` cells if the line can be read so, or else a line of prose as one cell."""
    words = line.split()
    if len(words) == width and '"' not in line and words[0][0] in "-0123456789":
        return words
    if re.match(r"(ZONE .*|[A-Z]+ ?)=", line := line.strip()):  # One of Tecplot's records.
        return [line]
    mark = found[0] if (found := COMMENT_MARK.match(line)) else ""
    for pattern in _CELL_PATTERNS:
        if len(cells := pattern.findall(line.removeprefix(mark))) == width:
            first, *others = (cell.strip(' ",') for cell in cells)
            return [f"{mark.strip()} {first}" if mark else first, *others]
    is_run = 2 * sum(map(is_numeric, words)) > len(words) or any(map(is_numeric, words[:1]))
    return words if is_run and not mark else [line]
