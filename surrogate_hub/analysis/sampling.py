"""A model's response at many rows."""

from typing import Any

import numpy as np

from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Capability
from surrogate_hub.model.model import Model
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.sequences import CHUNK_ROWS
from surrogate_hub.text import listing


def read_space(
    model: Model,
    stated: Any = None,
    constraints: Any = None,
    correlation: Any = None,
    *,
    mixture: bool = False,
) -> InputSpace:
    """Return the space that is `stated`. Other inputs range as in the runs that succeeded.

    If `mixture`, inputs that have a constant sum in those runs keep it.
    """
    require_result(model, Model, "fit")
    x = model.runs.x[~np.isnan(model.runs.y).all(axis=1)]
    space = InputSpace.around(model.schema, x, stated, model.recipe.log_inputs)
    space = space.related(constraints, correlation)
    return space.with_mixtures(x) if mixture else space


def extrapolation_notes(model: Model, space: InputSpace) -> list[str]:
    reach = space.extremes()
    if space.constraints or space.samples:
        reach = np.quantile(space.draw(1024, stream(0)), [0.01, 0.99], axis=0, method="nearest")
    if not (far := model.far_inputs(reach)):
        return []
    return [f"The values of {listing(far)} reach well outside the range of the training runs."]


def locations(model: Model, j: int, x: FloatArray) -> FloatArray:
    """Return output j's median at checked rows, on the modelled scale."""
    emulator = model.emulator.only(j)
    return np.concatenate([emulator.mean(x[span])[:, 0] for span in spans(0, len(x), CHUNK_ROWS)])


def can_draw(model: Model) -> bool:
    return not model.emulator.capabilities.isdisjoint({Capability.COVARIANCE, Capability.DRAWS})


def functions(
    model: Model, j: int, x: FloatArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return (count, m) draws of output j's whole median function, in the user's units."""
    return model.emulator.transforms[j].inverse(
        model.emulator.only(j).sample(x, count, rng)[..., 0]
    )


def medians(model: Model, j: int, x: FloatArray) -> FloatArray:
    return model.emulator.transforms[j].inverse(locations(model, j, x))
