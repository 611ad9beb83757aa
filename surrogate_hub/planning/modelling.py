"""The model that runs are chosen by."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract.registry import EXACT_BACKEND
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.fitting import fit, fit_recipe
from surrogate_hub.model.model import Model
from surrogate_hub.model.stages import FIRM_EVIDENCE, may_be_logged
from surrogate_hub.planning.goals import Goal
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Range

_MOST_RUNS_FOR_ONE_GP = 1000
# Over a range shorter than this ratio, a model does about as well without the logarithm.
_WIDE_RATIO = 20


def fit_for(goal: Goal, space: InputSpace, x: Any, y: Any, **given: Any) -> Model:
    """Fit with the options that are given and not None, and defaults that suit the goal."""
    options = {name: value for name, value in given.items() if value is not None}
    rows = space.schema.read(x)
    if "kernel" not in options:  # Its numbers would change their units.
        stated = Encoding(space.schema, options.get("log_inputs")).log_inputs
        options["log_inputs"] = [*stated, *_log_scaled(space, rows)]
    with warnings.catch_warnings():  # Here failed runs are put to use, and not just left out.
        warnings.filterwarnings("ignore", ".*left out as failed", SurrogateWarning)
        if not goal.optimises or "backend" in options or len(rows) > _MOST_RUNS_FOR_ONE_GP:
            return suited_to(goal, space, fit(x, y, **options))
        # An optimum is a local matter, which one rough GP finds far sooner than an ensemble.
        one_gp: dict[str, Any] = {"backend": EXACT_BACKEND, "kernel": "matern52"}
        model = fit(x, y, **one_gp | options)
    if options.keys().isdisjoint({"log", "kernel", "mean"}):
        for j in goal.outputs:
            model = model if goal.needs_negatives(j) else _logged_if_likelier(model, j)
    return suited_to(goal, space, model)


def _logged_if_likelier(model: Model, j: int) -> Model:
    """Go by the likelihood alone: a search, unlike a prediction, has no use for the mean."""
    y = model.runs.of_output(j)[1]
    if not may_be_logged(replace(model.recipe.options[j], kernel=None), y):
        return model
    logged = _with_output(model, j, logged=True)
    gain = np.ravel(logged.log_likelihood - model.log_likelihood)[j]
    return logged if gain > FIRM_EVIDENCE else model


def _with_output(model: Model, j: int, *, logged: bool) -> Model:
    options = list(model.recipe.options)
    options[j] = replace(options[j], log=logged)
    return fit_recipe(replace(model.recipe, options=tuple(options)), model.runs)


def suited_to(goal: Goal, space: InputSpace, model: Model) -> Model:
    """Return the model, fitted again where its scales are at odds with the bounds or the goal."""
    wanted = {*model.recipe.log_inputs, *_log_scaled(space, model.runs.x)}
    if wanted != set(model.recipe.log_inputs) and model.recipe.options[0].kernel is None:
        model = fit_recipe(
            replace(model.recipe, encoding=Encoding(model.schema, wanted)), model.runs
        )
    for j in goal.outputs:
        if model.logged[j] and goal.needs_negatives(j):
            if model.recipe.options[j].log:
                raise SurrogateError(
                    f"{model.outputs[j]!r} is modelled on the log scale, so it never reaches a "
                    "limit or threshold of zero or less. Fit it without the log."
                )
            model = _with_output(model, j, logged=False)
    return model


def _log_scaled(space: InputSpace, x: FloatArray) -> list[int]:
    return [
        i
        for i, each in enumerate(space.marginals)
        if isinstance(each, Range) and each.log
        if each.high >= _WIDE_RATIO * each.low and x[:, i].min() > 0
    ]
