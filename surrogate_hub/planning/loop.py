"""`loop`: design, run, fit and suggest in turn, on a Python function."""

import inspect
import os
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.arguments import read_count, read_seed
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract.registry import DEFAULT_BACKEND, registry
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.planning.configuration import LoopConfiguration
from surrogate_hub.planning.fantasy import require_joint
from surrogate_hub.planning.goals import OPTIMISING, check_goal
from surrogate_hub.planning.incumbent import Best, find_best
from surrogate_hub.planning.journal import Journal
from surrogate_hub.planning.simulator import Outcome, Simulator
from surrogate_hub.planning.suggestion import MOST_PLANNED, NothingLeft
from surrogate_hub.planning.unsaved import Entry
from surrogate_hub.progress import progress_bar
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.text import listing

_MOST_FAILURES_IN_A_ROW = 10


class Study:
    """What a loop has run, and what follows from it."""

    def __init__(self, journal: Journal, configuration: LoopConfiguration) -> None:
        self._journal, self._configuration = journal, configuration

    @cached_property
    def runs(self) -> Any:
        """A data frame of every run, as in the file."""
        import pandas as pd

        return pd.DataFrame(self._journal.columns())

    @cached_property
    def model(self) -> Model:
        """A fit to all the runs, with the options that the loop used."""
        return self._configuration.fit(self._journal)

    @cached_property
    def best(self) -> Best | None:
        """The best setting so far, if the goal was to minimize or maximize."""
        if not self._configuration.optimises:
            return None
        goal = self._configuration.goal(self.model.outputs)
        space = read_space(self.model, self._configuration.bounds)
        return find_best(self.model, space, goal)

    def __repr__(self) -> str:
        failed = self._journal.failures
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
    mixture: bool = True,
    seed: int | None = 0,
    progress: bool | None = None,
    **fit_options: Any,
) -> Study:
    """Run a function until the CSV file at `path` holds `runs` runs. Call it again to resume.

    Args:
        function: Takes named inputs as keywords or as one dict, and unnamed ones as an array.
            Returns a number, several, or a dict by output. If it raises or returns NaN, the run
            is recorded as failed.
        bounds: As for `design`. `goal`, `output`, `threshold`, `limits` and `mixture` are those
            of `suggest`.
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
    _check_backend(fit_options)
    configuration = LoopConfiguration(
        bounds, (goal, output, threshold, limits), mixture, seed, fit_options
    )
    simulator = Simulator(function, space)
    journal = Journal(path, space, configuration.named_outputs)
    failures = _Failures(journal, initial)
    with (
        journal.opened(simulator.arguments, runs),
        progress_bar("Runs", runs - len(journal), progress) as advance,
    ):
        rows: list[FloatArray] = []
        while (left := runs - len(journal)) > 0:
            configuration.check(journal)
            try:
                rows = rows or [*configuration.next_rows(journal, initial, min(batch, left))]
            except NothingLeft as reason:
                warnings.warn(str(reason), SurrogateWarning, 2)
                break
            failures.count(_run(rows.pop(0), simulator, configuration, journal))
            advance()
    configuration.check(journal)
    return Study(journal, configuration)


def _run(
    row: FloatArray, simulator: Simulator, configuration: LoopConfiguration, journal: Journal
) -> Outcome:
    """Make one run and keep it. Ctrl-C after the function has returned waits for that."""
    returned: list[Any] = []
    recorded: list[tuple[Outcome, Entry]] = []

    def keep() -> None:
        if not recorded:
            outcome = configuration.recorded(simulator.outcome(row, returned[0]), journal)
            recorded.append((outcome, journal.entry(row, outcome.results, outcome.failure)))
        journal.add(recorded[0][1])

    earlier = [name for name, y in journal.outputs.items() if np.isfinite(y).any()]
    try:
        simulator.run(row, returned)
        keep()
    except KeyboardInterrupt:
        if returned:
            keep()
        raise
    outcome, entry = recorded[0]
    if earlier and not outcome.is_named and {*earlier}.isdisjoint(entry.numbers):
        raise SurrogateError(
            f"The function's results have no names, and do not match {listing(earlier)} in "
            f"{journal.path}. This run's are kept there as {listing([*entry.numbers])}. Move them, "
            "and name their columns with output=."
        )
    journal.confirm_results(entry)
    return outcome


def _check_backend(fit_options: dict[str, Any]) -> None:
    """Refuse a backend, or an option of it, before a run has been paid for."""
    backend, core = fit_options.get("backend") or DEFAULT_BACKEND, inspect.signature(fit).parameters
    info, own = registry().find(backend), {k: v for k, v in fit_options.items() if k not in core}
    info.build(own)
    require_joint(info.settled_by_trial(own).name)
    if (kernel := fit_options.get("kernel")) is not None:
        registry().require_kernel(info.name, registry().read_kernel(kernel))


class _Failures:
    """Reports failed runs, and stops a loop whose simulator has stopped working."""

    def __init__(self, journal: Journal, initial: int) -> None:
        self._journal, self._initial, self._in_a_row = journal, initial, 0

    def count(self, outcome: Outcome) -> None:
        self._in_a_row = 0 if outcome.failure is None else self._in_a_row + 1
        if outcome.failure is None:
            return
        journal = self._journal
        all_failed = self._initial <= len(journal) == journal.failures
        if all_failed or self._in_a_row >= max(_MOST_FAILURES_IN_A_ROW, self._initial):
            raise SurrogateError(
                f"{self._in_a_row} runs in a row failed, the last with: {outcome.failure}. They "
                f"are in {journal.path}. Delete those to be retried, and call loop again."
            ) from outcome.error
        warnings.warn(f"Run {len(journal)} failed: {outcome.failure}.", SurrogateWarning, 3)
