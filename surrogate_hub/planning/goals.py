"""What the user wants of the next runs, checked against the outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from surrogate_hub.arguments import read_range
from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.tables import find_column
from surrogate_hub.tables.names import several
from surrogate_hub.text import listing, quote

GOALS = ("learn", "minimize", "maximize", "threshold")
OPTIMISING = ("minimize", "maximize")


@dataclass(frozen=True)
class Goal:
    """What the next runs are for.

    Attributes:
        targets: The outputs that it is about, by position. Only "learn" has more than one.
        limits: The (low, high) within which some outputs must stay.
    """

    name: str
    targets: tuple[int, ...]
    threshold: float | None
    limits: Mapping[int, tuple[float, float]]

    @classmethod
    def read(
        cls, outputs: Sequence[str], name: str, output: Any, threshold: Any, limits: Any
    ) -> "Goal":
        name = check_goal(name, threshold, limits)
        within = {
            find_column(key, outputs, "The model's y"): _read_limit(str(key), limit)
            for key, limit in (limits or {}).items()
        }
        if output is None:
            targets = [j for j in range(len(outputs)) if j not in within] or [*within]
        else:
            targets = [
                *dict.fromkeys(
                    find_column(each, outputs, "The model's y") for each in several(output)
                )
            ]
        if not targets or (len(targets) > 1 and name != "learn"):
            raise SurrogateError(
                f"The goal {name!r} needs one output of {listing(outputs)}. "
                "Name it with output= (on the command line, --target)."
            )
        return cls(name, tuple(targets), threshold, within)

    @property
    def optimises(self) -> bool:
        return self.name in OPTIMISING

    @property
    def sign(self) -> int:
        """What to multiply the target by, so that lower is better."""
        return -1 if self.name == "maximize" else 1

    @property
    def outputs(self) -> list[int]:
        """Every output that has a say."""
        return [*dict.fromkeys([*self.targets, *self.limits])]

    def needs_negatives(self, output: int) -> bool:
        """Say whether the goal lies at zero or below, where a logarithm cannot follow."""
        highest = self.limits[output][1] if output in self.limits else self.threshold
        return highest is not None and highest <= 0


def check_goal(name: Any, threshold: Any, limits: Any) -> str:
    """Check what can be checked before the outputs are known, and return the goal's own name."""
    name = str(name).lower().replace("ise", "ize")
    if name not in GOALS:
        raise SurrogateError(
            f"The goal must be one of {', '.join(GOALS)}, not {name!r}." + did_you_mean(name, GOALS)
        )
    if name == "threshold" and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise SurrogateError(f"The goal 'threshold' needs a finite threshold, not {threshold!r}.")
    if name != "threshold" and threshold is not None:
        raise SurrogateError(f"A threshold is for the goal 'threshold', not for {name!r}.")
    if limits is not None and not isinstance(limits, Mapping):
        raise SurrogateError(f"limits must be a dict of (low, high) by output, not {limits!r}.")
    if limits and name not in OPTIMISING:
        raise SurrogateError(f"Limits are for the goals minimize and maximize, not for {name!r}.")
    for key, limit in (limits or {}).items():
        _read_limit(str(key), limit)
    return name


def _read_limit(name: str, limit: Any) -> tuple[float, float]:
    return read_range(f"The limit on {quote(name)}", limit)
