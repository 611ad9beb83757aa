"""The outputs as a user counts them: each field as one, and each of the others alone."""

from collections.abc import Sequence

import numpy as np

from surrogate_hub.arrays import IntArray, as_index
from surrogate_hub.model.fields import Field


def quantities(outputs: Sequence[str], fields: Sequence[Field]) -> list[Field]:
    """Return the fields and the other outputs, each as a field of shape (), in y's order."""
    is_scalar = np.ones(len(outputs), dtype=bool)
    for field in fields:
        is_scalar[field.columns] = False
    scalars = [Field(outputs[j], np.array([j]), ()) for j in np.flatnonzero(is_scalar).tolist()]
    return sorted([*fields, *scalars], key=lambda each: each.columns.min())


def index_of(field: Field) -> slice | IntArray:
    """Return its columns, as a slice if they are adjacent, so that indexing makes no copy."""
    return as_index(field.columns)


def described(field: Field) -> str:
    """Return its name and, unless it is a scalar, its size."""
    size = " by ".join(f"{length:,}" for length in field.shape)
    return f"{field.name} ({size} values)" if size else field.name
