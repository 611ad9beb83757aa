"""The model that runs are chosen by."""

import warnings
from typing import Any

from surrogate_hub.arguments import as_list
from surrogate_hub.contract.registry import EXACT_BACKEND
from surrogate_hub.errors import RunsLeftOut
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.threshold import follows_tails
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Range

_MOST_RUNS_FOR_ONE_GP = 1000
# Over a range shorter than this ratio, a model does about as well without the logarithm.
_WIDE_RATIO = 20


def fit_for(goal: Goal, space: InputSpace, x: Any, y: Any, **given: Any) -> Model:
    """Fit with the options that are given and not None, and defaults that suit the goal."""
    options = {name: value for name, value in given.items() if value is not None}
    rows, stated = space.schema.read(x), options.get("log_inputs", ())
    # A kernel's numbers would change their units.
    if "kernel" not in options and stated is not False and stated != "auto":
        options["log_inputs"] = [*as_list(stated)] + [
            i
            for i, each in enumerate(space.marginals)
            if isinstance(each, Range) and each.log
            if each.high >= _WIDE_RATIO * each.low and rows[:, i].min() > 0
        ]
    is_local = goal.optimises or follows_tails(goal.threshold, space)
    if is_local and "backend" not in options and len(rows) <= _MOST_RUNS_FOR_ONE_GP:
        # An optimum or a failure is a local matter, which one GP finds far sooner than an
        # ensemble. A lone run unlike the rest is what it looks for, so it sets none aside.
        kernel = {"regularised": True} if goal.optimises else {"kernel": "matern52"}
        # A hypervolume is a mean in the user's units, which a needless logarithm would spoil.
        log = "auto" if len(goal.targets) > 1 else "median"
        chosen = {} if "kernel" in options else {"log": log, **kernel}
        options = {"backend": EXACT_BACKEND, "outliers": "codes"} | chosen | options
    with warnings.catch_warnings():  # Here failed runs are put to use, and not just left out.
        warnings.simplefilter("ignore", RunsLeftOut)
        return fit(x, y, **options)
