"""Running JAX in float64 on one device, and on few enough shapes that it seldom compiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from surrogate_hub.arrays import FloatArray


@contextmanager
def in_float64(device: Any) -> Iterator[None]:
    """Both settings are local to the thread."""
    with jax.enable_x64(True), jax.default_device(device):
        yield


def padded(array: FloatArray, rows: int, fill: float | None = None) -> FloatArray:
    """Lengthen an array to `rows` with `fill`, or else with its first row."""
    extra = (rows - len(array), *array.shape[1:])
    return np.concatenate([array, np.full(extra, array[0] if fill is None else fill)])


def power_of_two(rows: int) -> int:
    return max(64, 1 << (rows - 1).bit_length())
