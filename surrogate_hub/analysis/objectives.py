"""The outputs to minimise or maximise, and the limits on any, checked against a model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from surrogate_hub.arguments import read_range
from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.tables import find_column
from surrogate_hub.tables.names import several
from surrogate_hub.text import listing, quote

OPTIMISING = ("minimize", "maximize")


@dataclass(frozen=True)
class Objectives:
    """Outputs are given by position.

    Attributes:
        signs: What to multiply each target by, so that lower is better.
        limits: The (low, high) within which some outputs must stay. An open end is infinite.
    """

    targets: tuple[int, ...]
    signs: tuple[int, ...]
    limits: Mapping[int, tuple[float, float]]

    @property
    def outputs(self) -> list[int]:
        """Every output that has a say."""
        return [*dict.fromkeys([*self.targets, *self.limits])]


def read_objectives(outputs: Sequence[str], goal: Any, output: Any, limits: Any) -> Objectives:
    """Take as `goal` "minimize" or "maximize", or a dict of those by output."""
    goal = spelled_goal(goal, OPTIMISING)
    within = {_find(key, outputs): limit for key, limit in read_limits(limits).items()}
    if isinstance(goal, str):
        goal = {one_target(outputs, goal, output, [*within]): goal}
    elif several(output):
        raise SurrogateError("The goals name their outputs, so leave out output= (--target).")
    targets = tuple(_find(key, outputs) for key in goal)
    if len({*targets}) < len(targets):
        raise SurrogateError(f"Two of the goals {listing([*map(str, goal)])} are of one output.")
    return Objectives(targets, tuple(1 if w == "minimize" else -1 for w in goal.values()), within)


def spelled_goal(goal: Any, allowed: Sequence[str]) -> str | dict[Any, str]:
    """Return one of the `allowed` words, or a dict of those that optimise."""
    if not isinstance(goal, Mapping):
        return _spelled("The goal", goal, allowed)
    if not goal:
        raise SurrogateError("The dict of goals is empty. Give one such as {'mass': 'minimize'}.")
    return {
        key: _spelled(f"The goal of {quote(str(key))}", word, OPTIMISING)
        for key, word in goal.items()
    }


def _spelled(what: str, word: Any, allowed: Sequence[str]) -> str:
    if (word := str(word).lower().replace("ise", "ize")) not in allowed:
        raise SurrogateError(
            f"{what} must be one of {', '.join(allowed)}, not {quote(word)}."
            + did_you_mean(word, allowed)
        )
    return word


def read_limits(limits: Any) -> dict[Any, tuple[float, float]]:
    if limits is not None and not isinstance(limits, Mapping):
        raise SurrogateError(f"limits must be a dict of (low, high) by output, not {limits!r}.")
    return {
        key: read_range(f"The limit on {quote(str(key))}", limit)
        for key, limit in (limits or {}).items()
    }


def read_targets(outputs: Sequence[str], output: Any, limited: Sequence[int] = ()) -> list[int]:
    """Return the outputs that were named or, if none was, those that have no limit."""
    if output is None:
        return [j for j in range(len(outputs)) if j not in limited] or [*limited]
    return [*dict.fromkeys(_find(each, outputs) for each in several(output))]


def one_target(outputs: Sequence[str], goal: str, output: Any, limited: Sequence[int] = ()) -> int:
    if len(targets := read_targets(outputs, output, limited)) != 1:
        raise SurrogateError(
            f"The goal {goal!r} needs one output of {listing(outputs)}. "
            "Name it with output= (on the command line, --target)."
            + (goal in OPTIMISING)
            * f" For a Pareto front, give a dict of goals (--goal NAME={goal} for each)."
        )
    return targets[0]


def _find(key: Any, outputs: Sequence[str]) -> int:
    return find_column(key, outputs, "The model's y")
