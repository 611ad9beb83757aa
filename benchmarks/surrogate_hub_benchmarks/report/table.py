"""A table of a report, as plain text that each format escapes in its own way."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MISSING = "–"


@dataclass(frozen=True)
class Table:
    """One table of a report, in no particular format.

    Attributes:
        labels: How many of the first columns hold words. The rest hold numbers.
        is_detail: Whether it is long enough to be folded away.
    """

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    is_detail: bool = False


def number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value:z.{digits}g}"


def by(frame: Any, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `columns`, then their rows, in the order of the suite."""
    if not columns:
        yield (frame,)
        return
    for value, part in frame.groupby(columns[0], sort=False):
        yield from ((value, *rest) for rest in by(part, *columns[1:]))
