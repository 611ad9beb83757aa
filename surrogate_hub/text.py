"""Plain text for a terminal or a message."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"-?\d[\d.,]*(e[-+]\d+)?")


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)


def significant(value: float, digits: int) -> str:
    """Round to some digits, writing 300 and not 3e+02."""
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}"


def short(name: str, most: int = 30) -> str:
    """Keep a long name's two ends, where names that are alike tend to differ."""
    name = printable(name)
    if len(name) <= most:
        return name
    return f"{name[: most // 2]}…{name[len(name) - (most - 1) // 2 :]}"


def cell_texts(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[list[str]]:
    """Return the header and the rows as text, with numbers to four digits."""
    return [
        [f"{cell:.4g}" if isinstance(cell, float) else printable(str(cell)) for cell in row]
        for row in (header, *rows)
    ]


def numeric_columns(cells: Sequence[Sequence[str]]) -> list[bool]:
    return [any(map(_NUMBER.fullmatch, column[1:])) for column in zip(*cells, strict=True)]


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Align a table: numbers to the right, the rest to the left."""
    cells = cell_texts(header, rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = numeric_columns(cells)
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )


def listing(names: Sequence[str], most: int = 12) -> str:
    """Return the first few names, quoted, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quote(name) for name in names[:most]) + more


def row_listing(rows: Sequence[object], most: int = 12) -> str:
    """Return "row 3" or "rows 3, 17", naming only the first few."""
    shown, count = [str(row) for row in rows[:most]], len(rows)
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return f"row{'s' * (count > 1)} {', '.join(shown)}{more}"


def quote(text: str) -> str:
    """Return a user's text for a message: quoted, on one line and short."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def abridged(names: Sequence[str], most: int = 8) -> str:
    """Return the names or, if there are many, the first few and the last."""
    shown = names if len(names) <= most else [*names[: most - 2], "...", names[-1]]
    return ", ".join(shown)
