"""Running JAX in float64 on one device, and on few enough shapes that it seldom compiles."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import jax
import numpy as np

from surrogate_hub.arrays import FloatArray

# These compile about five times faster, into code that runs about half as fast.
_HASTY: dict[str, Any] = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
_HASTY_UP_TO = 128


@cache
def _hasty_options() -> dict[str, Any]:
    try:
        jax.jit(lambda: 0).lower().compile(_HASTY)
    except jax.errors.JaxRuntimeError:  # XLA's options change between versions.
        return {}
    return _HASTY


@cache
def _jit(function: Callable[..., Any], static: tuple[int, ...], hasty: bool) -> Any:
    options = _hasty_options() if hasty else None
    return jax.jit(function, static_argnums=static, compiler_options=options)


def compiled(function: Callable[..., Any], rows: int, static: tuple[int, ...] = ()) -> Any:
    """Return the function's one compiled form, made in haste if it is for few rows."""
    return _jit(function, static, rows <= _HASTY_UP_TO)


@contextmanager
def in_float64(device: Any) -> Iterator[None]:
    """Also undo the caller's strict modes. All these settings are local to the thread."""
    with (
        jax.enable_x64(True),
        jax.default_device(device),
        jax.debug_nans(False),  # NaN is how a Cholesky factorisation reports its failure.
        jax.debug_infs(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.transfer_guard("allow"),
    ):
        yield


def off_the_gpu() -> AbstractContextManager[Any]:
    """Make new arrays on the CPU: the first one on a GPU reserves most of its memory."""
    try:
        return jax.default_device(jax.devices("cpu")[0])
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out.
        return nullcontext()


def padded(array: FloatArray, rows: int, fill: float | None = None) -> FloatArray:
    """Lengthen an array to `rows` with `fill`, or else with its first row."""
    extra = (rows - len(array), *array.shape[1:])
    return np.concatenate([array, np.full(extra, array[0] if fill is None else fill)])


def power_of_two(rows: int) -> int:
    return max(64, 1 << (rows - 1).bit_length())
