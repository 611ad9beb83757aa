"""Checking the kinds of argument that many functions take."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from surrogate_hub.errors import SurrogateError


def read_count(name: str, given: Any, least: int = 1, most: int | None = None) -> int:
    """Return a whole number from `least` to `most`, and refuse anything else."""
    is_whole = isinstance(given, Integral) and not isinstance(given, bool)
    if not (is_whole and least <= given and (most is None or given <= most)):
        allowed = f", {least} or more" if most is None else f" from {least} to {most:,}"
        raise SurrogateError(f"{name} must be a whole number{allowed}, not {given!r}.")
    return int(given)


def require_result(given: object, kind: type, maker: str) -> None:
    """Refuse anything but a `kind`, which the function `maker` returns."""
    if not isinstance(given, kind):
        raise SurrogateError(
            f"The first argument must be the {kind.__name__} that sh.{maker} returns, "
            f"not {type(given).__name__}."
        )


def check_probability(name: str, value: float) -> None:
    """Refuse anything but one number strictly between 0 and 1."""
    if np.ndim(value) or np.asarray(value).dtype.kind not in "fiu":
        raise SurrogateError(
            f"{name} must be one number, such as 0.95, not {type(value).__name__}."
        )
    if not 0 < value < 1:
        raise SurrogateError(f"{name} must lie between 0 and 1, as 0.95 does, but is {value!r}.")


def read_range(what: str, pair: Any) -> tuple[float, float]:
    """Return a (low, high) in which None stands for an open end."""
    is_pair = isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2
    if not is_pair or not all(end is None or isinstance(end, Real) for end in pair):
        raise SurrogateError(
            f"{what} must be (low, high), with None for an open end, not {pair!r}."
        )
    low, high = (
        side * math.inf if end is None else float(end)
        for side, end in zip((-1, 1), pair, strict=True)
    )
    if not low < high:
        raise SurrogateError(f"{what} is empty: {low:g} is not below {high:g}.")
    return low, high


def read_seed(seed: Any) -> int:
    """Return the seed, drawing a fresh one for None so that it can be recorded."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    return read_count("seed", seed, 0)


def as_list(given: Any) -> list[Any]:
    """Return one thing or several as a list. Text is one thing."""
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]
