"""What the user wants of the next runs, checked against the outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from surrogate_hub.analysis.objectives import (
    OPTIMISING,
    Objectives,
    one_target,
    read_limits,
    read_objectives,
    read_targets,
    spelled_goal,
)
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables.names import several

GOALS = ("learn", *OPTIMISING, "threshold")


@dataclass(frozen=True)
class Goal(Objectives):
    """What the next runs are for. Only one that optimises has signs or limits.

    Attributes:
        name: "learn", "threshold" or "optimize".
    """

    name: str
    threshold: float | None = None

    @classmethod
    def read(
        cls, outputs: Sequence[str], goal: Any, output: Any, threshold: Any, limits: Any
    ) -> "Goal":
        goal = check_goal(goal, threshold, limits)
        if is_optimising(goal):
            found = read_objectives(outputs, goal, output, limits)
            return cls(found.targets, found.signs, found.limits, "optimize")
        if goal == "learn" and (targets := read_targets(outputs, output)):
            return cls(tuple(targets), (), {}, goal)
        return cls((one_target(outputs, goal, output),), (), {}, goal, threshold)

    @property
    def optimises(self) -> bool:
        return self.name == "optimize"

    def needs_negatives(self, output: int) -> bool:
        """Say whether the goal lies at zero or below, where a logarithm cannot follow."""
        highest = self.limits[output][1] if output in self.limits else self.threshold
        return highest is not None and highest <= 0


def check_goal(goal: Any, threshold: Any, limits: Any) -> Any:
    """Check what can be checked before the outputs are known, and return the goal well spelled."""
    goal = spelled_goal(goal, GOALS)
    if goal == "threshold" and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise SurrogateError(f"The goal 'threshold' needs a finite threshold, not {threshold!r}.")
    if goal != "threshold" and threshold is not None:
        raise SurrogateError(f"A threshold is for the goal 'threshold', not for {goal!r}.")
    if read_limits(limits) and not is_optimising(goal):
        raise SurrogateError(f"Limits are for the goals minimize and maximize, not for {goal!r}.")
    return goal


def is_optimising(goal: Any) -> bool:
    """Take a goal that `check_goal` returned."""
    return isinstance(goal, Mapping) or goal in OPTIMISING


def named_targets(goal: Any, output: Any) -> list[Any]:
    """Return the goal's outputs as the user named them, in a dict of goals or in `output`."""
    return [*goal] if isinstance(goal, Mapping) else several(output)
