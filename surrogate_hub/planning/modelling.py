"""The model that runs are chosen by."""

from dataclasses import replace
from typing import Any

from surrogate_hub.analysis.marginals import Range
from surrogate_hub.analysis.space import InputSpace
from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract.registry import EXACT_BACKEND
from surrogate_hub.model.encoding import Encoding
from surrogate_hub.model.fitting import refit
from surrogate_hub.model.model import Model
from surrogate_hub.planning.goals import OPTIMISING

_MOST_RUNS_FOR_ONE_GP = 1000
# Over a range shorter than this ratio, a model does about as well without the logarithm.
_WIDE_RATIO = 20


def fit_options_for(
    goal: str, space: InputSpace, x: FloatArray, given: dict[str, Any]
) -> dict[str, Any]:
    """Return the options of `fit` that were `given`, with defaults that suit the goal."""
    options = {name: value for name, value in given.items() if value is not None}
    if "kernel" not in options:  # Its numbers would change their units.
        stated = Encoding(space.schema, options.get("log_inputs", ())).logged
        options["log_inputs"] = [*stated, *_log_scaled(space, x)]
    if goal in OPTIMISING and "backend" not in options and len(x) <= _MOST_RUNS_FOR_ONE_GP:
        # An optimum is a local matter, which one rough GP finds in a tenth of the default's time.
        return {"backend": EXACT_BACKEND, "kernel": "matern52", "log": "auto"} | options
    return options


def on_scale_of(space: InputSpace, model: Model) -> Model:
    """Return the model, fitted again if it lacks the log scale that an input's bounds state."""
    wanted = {*model.encoding.logged, *_log_scaled(space, model.runs.x)}
    if wanted == set(model.encoding.logged) or model.options[0].kernel is not None:
        return model
    return refit(replace(model, encoding=Encoding(model.schema, wanted)), model.runs)


def _log_scaled(space: InputSpace, x: FloatArray) -> list[int]:
    return [
        i
        for i, each in enumerate(space.marginals)
        if isinstance(each, Range) and each.log and each.high >= _WIDE_RATIO * each.low
        if x[:, i].min() > 0
    ]
