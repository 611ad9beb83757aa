"""`loop`: design, run, fit and suggest in turn, on a Python function."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract.registry import registry
from surrogate_hub.counts import read_count
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.model.options import read_seed
from surrogate_hub.planning.belief import require_joint
from surrogate_hub.planning.design import design_rows
from surrogate_hub.planning.goals import OPTIMISING, Goal, check_goal
from surrogate_hub.planning.incumbent import Best, find_best
from surrogate_hub.planning.journal import Journal
from surrogate_hub.planning.modelling import fit_options_for
from surrogate_hub.planning.simulator import Outcome, Simulator
from surrogate_hub.planning.spacing import distance_to
from surrogate_hub.planning.suggestion import MOST_PLANNED, NothingLeft, suggest_rows
from surrogate_hub.progress import progress_bar

_MOST_FAILURES_IN_A_ROW = 10


class Study:
    """What a loop has run, and what follows from it."""

    def __init__(self, journal: Journal, aim: "_Aim") -> None:
        self._journal, self._aim = journal, aim

    @cached_property
    def runs(self) -> Any:
        """A data frame of every run, as in the file."""
        import pandas as pd

        return pd.DataFrame(self._journal.columns())

    @cached_property
    def model(self) -> Model:
        """A fit to all the runs, with the options that the loop used."""
        return self._aim.fit(self._journal)

    @cached_property
    def best(self) -> Best | None:
        """The best setting so far, if the goal was to minimize or maximize."""
        goal = self._aim.goal(self.model.outputs)
        space = read_space(self.model, self._aim.bounds)
        return find_best(self.model, space, goal) if goal.optimises else None

    def __repr__(self) -> str:
        failed = np.count_nonzero(~self._journal.succeeded)
        return f"<Study of {len(self._journal)} runs, {failed} failed, in {self._journal.path}>"


def loop(
    function: Callable[..., Any],
    bounds: Any,
    runs: int,
    path: str | os.PathLike[str],
    *,
    goal: str = "learn",
    output: Any = None,
    threshold: float | None = None,
    limits: Any = None,
    initial: int | None = None,
    batch: int = 1,
    seed: int | None = 0,
    progress: bool | None = None,
    **fit_options: Any,
) -> Study:
    """Run a function until the CSV file at `path` holds `runs` runs. Call it again to resume.

    Args:
        function: Takes named inputs as keywords or as one dict, and unnamed ones as an array.
            Returns a number, several, or a dict by output. If it raises or returns NaN, the run
            is recorded as failed.
        bounds: As for `design`. `goal`, `output`, `threshold` and `limits` are those of `suggest`.
        initial: The size of the first design. By default it grows with the inputs and `runs`.
        batch: How many runs each fit chooses.
        fit_options: For `fit`.
    """
    space, runs = InputSpace.of(bounds), read_count("runs", runs)
    goal, batch = check_goal(goal, threshold, limits), read_count("batch", batch, 1, MOST_PLANNED)
    if initial is None:
        usual = 2 * len(space.marginals) + 2
        initial = usual if goal in OPTIMISING else max(usual, runs // 3)
    initial, seed = min(read_count("initial", initial), runs), read_seed(seed)
    if (backend := fit_options.get("backend")) is not None:
        registry().find(backend).load()
        require_joint(backend)
    aim = _Aim(space, bounds, (goal, output, threshold, limits), seed, fit_options)
    simulator, journal = Simulator(function, space), Journal(path, space)
    failures = _Failures(journal, initial)
    with progress_bar("Runs", runs - len(journal), progress) as advance:
        while left := max(runs - len(journal), 0):
            try:
                rows = aim.next_rows(journal, initial, min(batch, left))
            except NothingLeft:
                warnings.warn("Every setting within the bounds has been run.", SurrogateWarning, 2)
                break
            for row in rows[:left]:
                outcome = simulator.run(row)
                journal.add(row, outcome.results, outcome.failure)
                failures.count(outcome)
                if outcome.failure is None:
                    aim.goal(journal.outputs())  # A misnamed output shows at the first run.
                advance()
    return Study(journal, aim)


@dataclass(frozen=True)
class _Aim:
    space: InputSpace
    bounds: Any
    asked: tuple[str, Any, Any, Any]
    seed: int
    fit_options: dict[str, Any]

    def goal(self, outputs: Sequence[str]) -> Goal:
        return Goal.read(outputs, *self.asked)

    def fit(self, journal: Journal) -> Model:
        schema, columns = self.space.schema, journal.columns()
        levels = zip(schema.names, schema.levels, strict=True)
        given = {"categories": [name for name, labels in levels if labels]} | self.fit_options
        options = fit_options_for(self.asked[0], self.space, journal.x, given)
        y = {name: columns[name] for name in journal.outputs()}
        with warnings.catch_warnings():  # Each failure was reported as it came.
            warnings.filterwarnings("ignore", ".*left out as failed", SurrogateWarning)
            x = self.space.table(journal.x)
            return fit(x, y["y"] if [*y] == ["y"] else y, seed=self.seed, progress=False, **options)

    def next_rows(self, journal: Journal, initial: int, count: int) -> FloatArray:
        space = self.space
        if len(journal) < initial:
            rows = design_rows(space, initial, "lhs", None, self.seed, repeats=False)
            rows = rows[distance_to(space.positions(journal.x), space.positions(rows)) > 1e-6]
            if len(rows):
                return rows[: initial - len(journal)]
        if not self._can_fit(journal):
            made = space.table(journal.x)
            rows = design_rows(space, 1, "lhs", made, self.seed + len(journal), repeats=False)
            if not len(rows):
                raise NothingLeft
            return rows
        model = self.fit(journal)
        within = read_space(model, self.bounds)
        rows = suggest_rows(model, within, count, self.goal(model.outputs), None, self.seed)
        return space.schema.read(within.columns(rows))

    def _can_fit(self, journal: Journal) -> bool:
        """Say whether each output has two values, and each level of a category has been tried."""
        for column, levels in zip(journal.x.T, self.space.schema.levels, strict=True):
            if levels and len(np.unique(column)) < len(levels):
                return False
        outputs = journal.outputs()
        return bool(outputs) and outputs == journal.outputs(least=2)


class _Failures:
    """Reports failed runs, and stops a loop whose simulator has stopped working."""

    def __init__(self, journal: Journal, initial: int) -> None:
        self._journal, self._initial, self._in_a_row = journal, initial, 0

    def count(self, outcome: Outcome) -> None:
        self._in_a_row = 0 if outcome.failure is None else self._in_a_row + 1
        if outcome.failure is None:
            return
        journal = self._journal
        all_failed = len(journal) >= self._initial and not journal.succeeded.any()
        if all_failed or self._in_a_row >= max(_MOST_FAILURES_IN_A_ROW, self._initial):
            raise SurrogateError(
                f"{self._in_a_row} runs in a row failed, the last with: {outcome.failure}. They "
                f"are in {journal.path}. Delete those to be retried, and call loop again."
            ) from outcome.error
        warnings.warn(f"Run {len(journal)} failed: {outcome.failure}.", SurrogateWarning, 3)
