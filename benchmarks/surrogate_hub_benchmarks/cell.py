"""One method on one draw of one problem."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from surrogate_hub_benchmarks.methods import Method

Row = dict[str, Any]
KEY = ("problem", "size", "seed", "method")
_CONDITIONS = ("kind", "name", "options", "threads", "timing")
_LIMIT_BY_STATUS = {"timeout": "time_limit", "memory": "memory_limit"}


@dataclass(frozen=True)
class Cell:
    """One method on one problem, size and seed.

    Attributes:
        group: The problems that the report averages this one with.
        timing: "full" repeats fit and prediction, "first" times one fit, and "none" also lets other
            cells run at the same time.
        time_limit: Seconds for the whole process.
        memory_limit: GB of resident memory.
        repeat_below: A fit that takes more seconds than this is not repeated.
        task: Its problem's, which decides what is measured.
        published_r2: What others have reached on this problem, for the report.
    """

    group: str
    problem: str
    size: int
    seed: int
    method: Method
    threads: int = 1
    timing: str = "full"
    time_limit: float = 300
    memory_limit: float = 8
    repeat_below: float = 10
    task: str = "fit"
    published_r2: float | None = None

    def describe(self) -> Row:
        """Return the part of its row that is known before it runs."""
        return {
            **{name: getattr(self, name) for name in ("group", "problem", "size", "seed")},
            "method": self.method.label,
            **{name: getattr(self.method, name) for name in ("kind", "name", "options")},
            **{name: getattr(self, name) for name in ("task", "threads", "timing")},
            **{name: getattr(self, name) for name in _LIMIT_BY_STATUS.values()},
        }

    @property
    def key(self) -> tuple[Any, ...]:
        return key_of(self.describe())

    def is_described_by(self, row: Row) -> bool:
        """Say whether a stored row with this cell's key was run with this cell's options."""
        limit = [_LIMIT_BY_STATUS[row["status"]]] if row["status"] in _LIMIT_BY_STATUS else []
        wanted = self.describe()
        return all(row.get(name) == wanted[name] for name in (*_CONDITIONS, *limit))


@dataclass(frozen=True)
class Selection:
    """Which of a suite's cells to run. An empty collection allows all."""

    methods: Collection[str] = ()
    problems: Collection[str] = ()
    seeds: Collection[int] = ()

    def __contains__(self, cell: Cell) -> bool:
        wanted = (self.methods, self.problems, self.seeds)
        own = (cell.method.label, cell.problem, cell.seed)
        return all(not some or each in some for each, some in zip(own, wanted, strict=True))


def key_of(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in KEY)
