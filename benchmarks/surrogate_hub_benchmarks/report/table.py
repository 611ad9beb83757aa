"""A table of a report, as plain text that each format escapes in its own way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

MISSING = "–"


class Best(str):
    """The best of the figures that it is compared with, which a format may set in bold."""


@dataclass(frozen=True)
class Table:
    """One table of a report, in no particular format.

    Attributes:
        labels: How many of the first columns hold words. The rest hold numbers.
        is_detail: Whether it is long enough to be folded away.
        headings: How many of the first columns a narrow page shows as headings over their rows.
    """

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    is_detail: bool = False
    headings: int = 0


def number(value: float) -> str:
    """Write three significant digits, trailing zeros included, or a larger number whole."""
    if math.isnan(value):
        return MISSING
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:z#.3g}"


def with_best(texts: Sequence[str], badness: Sequence[float]) -> list[str]:
    """Mark the least bad of two or more figures, and any that is written the same."""
    known = [pair for pair in zip(badness, texts, strict=True) if not math.isnan(pair[0])]
    return [Best(text) if len(known) > 1 and text == min(known)[1] else text for text in texts]


def sizes(frame: Any) -> str:
    low, high = frame["size"].min(), frame["size"].max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def by(frame: Any, *columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `columns`, then their rows, in the order of the suite."""
    if not columns:
        yield (frame,)
        return
    for value, part in frame.groupby(columns[0], sort=False):
        yield from ((value, *rest) for rest in by(part, *columns[1:]))
