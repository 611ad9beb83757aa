"""A number that the methods of a study return, and how it is pooled."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from surrogate_hub.errors import SurrogateError


@dataclass(frozen=True)
class Figure:
    """A column of a study's tables.

    Attributes:
        better: "lower", "higher", the value to be near, or None. The last two get no ratio.
        pool: How repeats and seeds are pooled. Problems are pooled by the mean if this is "mean",
            and otherwise by the geometric mean.
        is_time: Whether only timed cells show it.
        floor: Smaller values count as this, so that ratios of negligible errors say nothing.
    """

    label: str
    better: Literal["lower", "higher"] | float | None = "lower"
    pool: Literal["median", "mean", "geometric"] = "geometric"
    is_time: bool = False
    floor: float | None = None

    def __post_init__(self) -> None:
        if self.pool not in ("median", "mean", "geometric"):
            raise SurrogateError(f"pool is 'median', 'mean' or 'geometric', not {self.pool!r}.")
        if isinstance(self.better, str) and not self.has_ratio:
            raise SurrogateError(f"better is 'lower', 'higher' or a number, not {self.better!r}.")

    @property
    def has_ratio(self) -> bool:
        return self.better in ("lower", "higher")

    def over_repeats(self, values: ArrayLike) -> float:
        return self._pooled(values, self.pool)

    def over_problems(self, values: ArrayLike) -> float:
        return self._pooled(values, "mean" if self.pool == "mean" else "geometric")

    def badness(self, value: float) -> float:
        if isinstance(self.better, str):
            return value if self.better == "lower" else -value
        return np.nan if self.better is None else abs(value - self.better)

    def _pooled(self, values: ArrayLike, how: str) -> float:
        values = np.maximum(values, -np.inf if self.floor is None else self.floor, dtype=float)
        if values.size < 2:
            return values.item() if values.size else np.nan
        if how == "geometric":
            with np.errstate(divide="ignore", invalid="ignore"):
                return float(np.exp(np.log(values).mean()))
        return float(np.median(values) if how == "median" else values.mean())
