"""`suggest`: the next runs for a goal."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.arguments import read_count, read_seed
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Capability
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.model import Model
from surrogate_hub.planning.belief import Belief
from surrogate_hub.planning.crossing import most_telling
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.ground import Ground
from surrogate_hub.planning.improvement import Improvement
from surrogate_hub.planning.learning import most_informative
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.threads import serial_blas

MOST_PLANNED = 1000


class NothingLeft(SurrogateError):
    """Every setting within the bounds has been run, or is pending."""

    def __str__(self) -> str:
        return (
            "Every setting within the bounds has been run, has failed or is pending. Widen the "
            "bounds or, if runs are worth repeating, fit with noise='constant' or 'varying'."
        )


def suggest(
    model: Model,
    bounds: Any = None,
    count: int = 1,
    *,
    goal: str = "learn",
    output: Any = None,
    threshold: float | None = None,
    limits: Any = None,
    pending: Any = None,
    seed: int | None = 0,
) -> Any:
    """Return the next `count` runs: a data frame, or an array if the model was fitted to one.

    Args:
        bounds: As for `design`. An input that is left out ranges as in the runs.
        goal: "learn" the whole response, "minimize" or "maximize" an output, or find where it
            crosses a "threshold".
        output: The output that the goal is about, if there are several. "learn" takes a list,
            and by default all.
        limits: When optimising, the (low, high) that outputs must keep to, by name. None leaves
            an end open.
        pending: Runs that were started, and have no result yet.
    """
    space = read_space(model, bounds)
    wanted = Goal.read(model.outputs, goal, output, threshold, limits)
    return space.table(suggest_rows(model, space, count, wanted, pending, seed))


def check_count(count: int, pending: int = 0) -> None:
    if read_count("count", count, 1) + pending > MOST_PLANNED:
        raise SurrogateError(
            f"At most {MOST_PLANNED:,} runs can be suggested or pending at once, "
            f"not {count + pending:,}. For more, extend a design."
        )


def suggest_rows(
    model: Model, space: InputSpace, count: int, goal: Goal, pending: Any, seed: int | None
) -> FloatArray:
    has_pending = pending is not None and (not hasattr(pending, "__len__") or len(pending))
    started = model.schema.read(pending) if has_pending else model.runs.x[:0]
    check_count(count, len(started))
    # Keyed by the runs, so that a loop with one seed does not try the same candidates each time.
    rng = stream(read_seed(seed), len(model.runs.x))
    model.emulator.require(Capability.COVARIANCE, Capability.DRAWS)
    beliefs = {j: Belief(model, j, rng) for j in goal.outputs}
    ground = Ground(model, space, beliefs, started, count)
    with serial_blas():
        choose = _chooser(goal, beliefs, ground, count, rng)
        while len(ground.planned) < len(started) + count and (row := choose()) is not None:
            ground.plan(row)
    rows = ground.planned[len(started) :]
    if not len(rows):
        raise NothingLeft
    if len(rows) < count:
        message = f"Only {len(rows)} settings within the bounds are left to run, not {count}."
        warnings.warn(message, SurrogateWarning, stacklevel=3)
    return rows


def _chooser(
    goal: Goal, beliefs: dict[int, Belief], ground: Ground, count: int, rng: np.random.Generator
) -> Callable[[], FloatArray | None]:
    """Return a function that gives the next row after those planned, or None if none is open."""
    if not any(np.ptp(belief.y) for belief in beliefs.values()):  # The results give no hint.
        return partial(ground.emptiest, rng)
    if goal.name == "learn":
        return partial(next, most_informative(list(beliefs.values()), ground, count, rng), None)
    if goal.threshold is not None:
        return partial(most_telling, beliefs[goal.targets[0]], goal.threshold, ground, rng)
    return partial(Improvement(goal, beliefs, ground.space).next_run, ground, rng)
