"""`suggest`: the next runs for a goal."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from surrogate_hub.analysis.sampling import read_count, read_space
from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import read_seed, stream
from surrogate_hub.planning.belief import Belief
from surrogate_hub.planning.crossing import Crossing
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.ground import Ground
from surrogate_hub.planning.improvement import Improvement
from surrogate_hub.planning.learning import most_informative
from surrogate_hub.planning.search import maximise
from surrogate_hub.threads import serial_blas

MOST_PLANNED = 1000


class NothingLeft(SurrogateError):
    """Every setting within the bounds has been run, or is pending."""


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
    require_model(model)
    space = read_space(model, bounds)
    wanted = Goal.read(model.outputs, goal, output, threshold, limits)
    return space.table(suggest_rows(model, space, count, wanted, pending, seed))


def require_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise SurrogateError(f"model must come from fit or load, not be a {type(model).__name__}.")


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
    beliefs = {j: Belief(model, j, rng) for j in goal.outputs}
    beliefs[goal.targets[0]].require_joint()
    ground = Ground(model, space, goal.outputs, started, count)
    with serial_blas():
        for row in _chosen(goal, beliefs, ground, count, rng):
            ground.plan(row)
    rows = ground.planned[len(started) :]
    if not len(rows):
        raise NothingLeft(
            "Every setting within the bounds has been run, has failed or is pending. Widen the "
            "bounds or, if runs are worth repeating, fit with noise='constant' or 'varying'."
        )
    if len(rows) < count:
        message = f"Only {len(rows)} settings within the bounds are left to run, not {count}."
        warnings.warn(message, SurrogateWarning, stacklevel=3)
    return rows


def _chosen(
    goal: Goal, beliefs: dict[int, Belief], ground: Ground, count: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    if goal.name == "learn":
        return most_informative(list(beliefs.values()), ground, count, rng)
    if goal.threshold is not None:
        return _highest(Crossing(beliefs[goal.targets[0]], goal.threshold), ground, count, rng)
    return _highest(Improvement(goal, beliefs, ground.space), ground, count, rng)


def _highest(
    criterion: Crossing | Improvement, ground: Ground, count: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    space, grid = ground.space, ground.space.grid()
    promising = space.positions(criterion.promising()).clip(0, 1)

    def score(unit: FloatArray) -> FloatArray:
        value = criterion(rows := space.at(unit))
        # Far below zero only the order matters, and `ground` must be able to outweigh it.
        tamed = np.where(value < -50, -50 - np.log1p(np.abs(value + 50)), value)
        return tamed + ground.log_weight(ground.place(rows))

    for _ in range(count):
        criterion.expect(ground.planned)
        if grid is None:
            unit, value = maximise(score, promising, rng)
        else:
            scores = score(grid)
            unit, value = grid[scores.argmax()], scores.max()
        if value == -np.inf:
            return
        yield space.at(unit[None])[0]
