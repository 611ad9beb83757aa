"""From a recipe and runs to an emulator: which outputs are modelled together, and how."""

from collections.abc import Callable
from functools import partial

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.emulator import Emulator
from surrogate_hub.model.independent import IndependentOutputs
from surrogate_hub.model.joined import Block, joined
from surrogate_hub.model.parallel import map_fits
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.stages import fit_output


def fit_emulator(recipe: Recipe, runs: Runs, advance: Callable[[], object]) -> Emulator:
    """Call `advance` after each output or field."""
    counts = (~np.isnan(runs.y)).sum(axis=0)
    for j in np.flatnonzero(counts < 2)[:1]:
        raise SurrogateError(
            f"A fit needs at least 2 runs, but {recipe.outputs[j]!r} has {counts[j]}."
        )
    parts = map_fits(recipe, runs, partial(fit_output, recipe, runs), len(recipe.outputs), advance)
    return joined([Block(np.arange(len(parts)), IndependentOutputs(tuple(parts)))], recipe, runs)
