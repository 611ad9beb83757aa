"""A model's response at many rows."""

from typing import Any

import numpy as np

from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub.contract import Capability
from surrogate_hub.contract.registry import registry
from surrogate_hub.model.flat import Flat
from surrogate_hub.model.model import Model
from surrogate_hub.model.tails import draw_widths, faded
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.sequences import CHUNK_ROWS
from surrogate_hub.text import listing


def read_space(model: Model, stated: Any = None) -> InputSpace:
    """Return the space that is `stated`. Other inputs range as in the runs that succeeded."""
    require_result(model, Model, "fit")
    succeeded = ~np.isnan(model.runs.y).all(axis=1)
    return InputSpace.around(model.schema, model.runs.x[succeeded], stated, model.encoding.logged)


def extrapolation_notes(model: Model, space: InputSpace) -> list[str]:
    if not (far := model.far_inputs(space.extremes())):
        return []
    return [f"The values of {listing(far)} reach well outside the range of the training runs."]


def locations(model: Model, j: int, x: FloatArray) -> FloatArray:
    """Return output j's median at checked rows, on the modelled scale."""
    chunks = (model.encoding.expand(x[span]) for span in spans(0, len(x), CHUNK_ROWS))
    return np.concatenate([model.parts[j].location(chunk) for chunk in chunks])


def can_draw(model: Model, j: int) -> bool:
    offered = registry().find(model.parts[j].backend).capabilities
    return not offered.isdisjoint({Capability.COVARIANCE, Capability.DRAWS})


def function_errors(
    model: Model, j: int, x: FloatArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return (count, m) calibrated draws of the whole function, less `locations`."""
    part = model.parts[j]
    if isinstance(part.posterior, Flat):
        return np.zeros((count, len(x)))
    deviations = part.deviations(model.encoding.expand(x), count, rng)
    tails = np.asarray(part.tails)
    if part.logged:
        tails = faded(tails, np.sqrt(np.mean(deviations**2, axis=0)))
    return deviations * draw_widths(tails, (count, 1), rng)


def in_user_units(model: Model, j: int, modelled: FloatArray) -> FloatArray:
    return np.exp(modelled) if model.parts[j].logged else modelled
