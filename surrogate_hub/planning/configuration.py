"""A loop's configuration, and the runs that it chooses next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract.registry import DEFAULT_BACKEND
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.planning.file_roles import present
from surrogate_hub.planning.goals import Goal, is_optimising, named_targets
from surrogate_hub.planning.journal import Journal
from surrogate_hub.planning.modelling import fit_for
from surrogate_hub.planning.simulator import Outcome
from surrogate_hub.planning.suggestion import NothingLeft, suggest_rows
from surrogate_hub.planning.threshold import better_model, follows_tails, is_early, is_precise
from surrogate_hub.space.design import design_rows
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.spacing import distance_to
from surrogate_hub.tables.cells import is_number
from surrogate_hub.tables.convert import as_table, numbered
from surrogate_hub.text import listing


class GoalReached(Exception):
    """The model is good enough, so no more runs are wanted."""


@dataclass(frozen=True)
class LoopConfiguration:
    """The arguments of `loop` that settle its choices.

    Attributes:
        stated: The bounds, constraints and correlation.
        asked: The goal, output, threshold and limits, which can be read once outputs are known.
        initial: The size of the first design.
    """

    stated: tuple[Any, Any, Any]
    asked: tuple[Any, Any, Any, Any]
    initial: int
    mixture: bool
    seed: int
    fit_options: dict[str, Any]
    until: Callable[[Model], object] | None = None
    precision: float | None = None

    def goal(self, outputs: Sequence[str]) -> Goal:
        return Goal.read(outputs, *self.asked)

    @property
    def optimises(self) -> bool:
        return is_optimising(self.asked[0])

    @property
    def named_outputs(self) -> list[str]:
        """Those in `output`, then those in `limits`."""
        names = [*named_targets(*self.asked[:2]), *(self.asked[3] or ())]
        return [*dict.fromkeys(name for name in names if isinstance(name, str))]

    def check(self, journal: Journal) -> None:
        """Refuse a goal that does not suit the outputs, as soon as there are any."""
        if journal.outputs:
            self.goal([*journal.outputs])

    def _names_for(self, count: int, journal: Journal) -> Sequence[str]:
        """Name the columns for results that were returned without names."""
        usual, inputs = numbered("y", count) if count > 1 else ["y"], journal.space.schema.names
        if present(usual, inputs):
            usual = numbered("result", count) if count > 1 else ["result"]
        if len(present(usual, [*journal.outputs])) == count:
            return usual
        asked = [name for name in named_targets(*self.asked[:2]) if isinstance(name, str)]
        if len(asked) == count and not present(asked, inputs):
            return asked
        return [*journal.outputs] if len(journal.outputs) == count else usual

    def _needed(self, outputs: Sequence[str]) -> list[str]:
        """Name the outputs without which a run is of no use. To learn them all, any will do."""
        if self.asked[:2] == ("learn", None):
            return []
        return [outputs[j] for j in self.goal(outputs).outputs]

    def recorded(self, outcome: Outcome, journal: Journal) -> Outcome:
        """Return the outcome to record: a failure, if it lacks an output that the goal needs."""
        results = outcome.results
        if not outcome.is_named:
            names = self._names_for(len(results), journal)
            results = dict(zip(names, results.values(), strict=True))
        outcome = outcome._replace(results=journal.spelled(results))
        numbers = [name for name, value in outcome.results.items() if not isinstance(value, str)]
        try:
            needed = self._needed([*dict.fromkeys([*journal.outputs, *numbers])])
        except SurrogateError:  # It is raised again once the run is safe in the file.
            return outcome
        missing = [name for name in needed if not is_number(outcome.results.get(name, math.nan))]
        if outcome.failure is None and missing:
            return outcome._replace(failure=f"it gave no finite {listing(missing)}")
        return outcome

    def _usable(self, journal: Journal) -> dict[str, FloatArray]:
        """Return the outputs that can be fitted, or none if one that is needed cannot."""
        usable = {name: y for name, y in journal.outputs.items() if np.isfinite(y).sum() >= 2}
        return usable if usable and {*self._needed([*journal.outputs])} <= {*usable} else {}

    def can_fit(self, journal: Journal) -> bool:
        return bool(self._usable(journal))

    def fit(self, journal: Journal, **defaults: Any) -> Model:
        if not (y := self._usable(journal)):
            raise SurrogateError(f"Too few of the runs in {journal.path} succeeded to fit a model.")
        space = journal.space
        levels = zip(space.schema.names, space.schema.levels, strict=True)
        options = {"categories": [name for name, labels in levels if labels], "progress": False}
        options |= {"seed": self.seed} | defaults
        options |= {name: value for name, value in self.fit_options.items() if value is not None}
        x = as_table(space.table(journal.x), "x")  # A frame's column may not equal the result.
        values = y["y"] if [*y] == ["y"] else y
        return fit_for(self.goal([*y]), space, x, values, **options)

    def answering(self, journal: Journal, model: Model) -> Model:
        """Return the model to answer with: for a failure probability, perhaps a slower fit."""
        is_open = {"backend", "kernel"}.isdisjoint(k for k, v in self.fit_options.items() if v)
        in_tails = follows_tails(self.asked[2], journal.space)
        if not (in_tails and is_open) or model.backend == DEFAULT_BACKEND:
            return model
        ensemble = self.fit(journal, backend=DEFAULT_BACKEND, outliers="codes")
        return better_model(ensemble, model, *self.question(model), self.seed)

    def question(self, model: Model) -> tuple[InputSpace, Goal]:
        return read_space(model, *self.stated, mixture=self.mixture), self.goal(model.outputs)

    def next_rows(self, journal: Journal, count: int, pending: FloatArray) -> FloatArray:
        """Choose runs to follow those that have ended or are `pending`: about `count` of them."""
        space, made = journal.space, np.vstack([journal.x, pending])
        # With much of the first design still running, a model would rest on very little.
        is_sparse = len(pending) > 0 and 2 * len(journal) < self.initial
        is_designing = is_sparse or not self.can_fit(journal) or not _has_tried_every_level(journal)
        if self.mixture and journal.outputs and (is_designing or len(made) < self.initial):
            space = space.with_mixtures(
                journal.x[np.isfinite([*journal.outputs.values()]).any(axis=0)]
            )
        if len(made) < self.initial:
            rows = design_rows(space, self.initial, "lhs", None, self.seed, repeats=False)
            rows = rows[distance_to(space.positions(made), space.positions(rows)) > 1e-6]
            if len(rows):
                return rows[: self.initial - len(made)]
        if is_designing:
            seed = self.seed + len(made)
            rows = design_rows(space, 1, "lhs", space.table(made), seed, repeats=False)
            if not len(rows):
                raise NothingLeft
            return rows
        model = self.fit(journal)
        if self.until is not None and self.until(model):
            raise GoalReached
        within, goal = self.question(model)
        if self.precision and not is_early(len(model.runs.x), len(within.varied)):
            answering = self.answering(journal, model)
            if is_precise(answering, within, goal, self.precision, self.seed):
                raise GoalReached
        started = space.table(pending) if len(pending) else None
        rows = suggest_rows(model, within, count, goal, started, self.seed)
        return space.schema.read(within.columns(rows))


def _has_tried_every_level(journal: Journal) -> bool:
    columns = zip(journal.x.T, journal.space.schema.levels, strict=True)
    return all(len(np.unique(x)) == len(levels) for x, levels in columns if levels)
