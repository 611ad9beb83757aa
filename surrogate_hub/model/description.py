"""Each kind of emulator's prediction, for a traced row."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.export.tracing import Traced
from surrogate_hub.model.independent import IndependentOutputs
from surrogate_hub.model.joined import Joined
from surrogate_hub.model.predictive import Predictive


def side_by_side(parts: Sequence[Any], widths: Sequence[int], x: Traced) -> Any:
    """Join traced rows or constants, each spread to its width."""
    steps = (x.step_of(part * np.ones(width)) for part, width in zip(parts, widths, strict=True))
    return Traced(x.graph, x.graph.concatenate([*steps]))


def _joined(parts: Sequence[Predictive], widths: Sequence[int], x: Traced) -> Predictive:
    *moments, tails = zip(*parts, strict=True)
    tails = [each * np.ones(width) for each, width in zip(tails, widths, strict=True)]
    return Predictive._make([*(side_by_side(m, widths, x) for m in moments), np.hstack(tails)])


def of_columns(predictive: Predictive, columns: Any) -> Predictive:
    return Predictive._make(part[..., columns] for part in predictive)


@singledispatch
def describe(emulator: object, x: Traced) -> Predictive:
    """Return `predict` as traced rows over the outputs, and a vector of their tails."""
    raise SurrogateError(f"A model of the kind {type(emulator).__name__} cannot be exported.")


@describe.register
def _(emulator: IndependentOutputs, x: Any) -> Predictive:
    return _joined([part.describe(x) for part in emulator.parts], [1] * len(emulator.parts), x)


@describe.register
def _(emulator: Joined, x: Traced) -> Predictive:
    columns = [block.columns for block in emulator.blocks]
    parts = [describe(block.emulator, x) for block in emulator.blocks]
    return of_columns(_joined(parts, [*map(len, columns)], x), np.concatenate(columns).argsort())
