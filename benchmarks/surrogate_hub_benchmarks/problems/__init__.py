"""The problems, by name. Other packages add theirs through an entry-point group."""

from importlib.metadata import entry_points

from surrogate_hub_benchmarks.problems import (
    engineering,
    features,
    formulas,
    layouts,
    responses,
    simulators,
    tables,
)
from surrogate_hub_benchmarks.problems.problem import (
    Campaign,
    Problem,
    Simulator,
    Split,
    sequential,
    simulated,
)

__all__ = ["Campaign", "Problem", "Simulator", "Split", "catalogue", "sequential", "simulated"]

GROUP = "surrogate_hub.problems"


def catalogue() -> tuple[dict[str, Problem], list[str]]:
    """Return every problem by name, and a sentence for each plugin that is broken."""
    parts = (formulas, engineering, layouts, responses, tables, simulators, features)
    known = {each.name: each for part in parts for each in part.PROBLEMS}
    broken = []
    for entry in sorted(entry_points(group=GROUP)):
        try:
            known |= _new_problems(list(entry.load()), known)
        except Exception as error:
            broken.append(f"The problems of the plugin {entry.name!r} failed to load: {error!r}.")
    return known, broken


def _new_problems(added: list[Problem], known: dict[str, Problem]) -> dict[str, Problem]:
    for problem in added:
        if not isinstance(problem, Problem):
            raise TypeError(f"{problem!r} is not a Problem")
        if problem.name in known:
            raise ValueError(f"the name {problem.name!r} is taken")
    return {problem.name: problem for problem in added}
