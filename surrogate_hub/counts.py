"""Checking an argument that counts something."""

from numbers import Integral
from typing import Any

from surrogate_hub.errors import SurrogateError


def read_count(name: str, given: Any, least: int = 1, most: int | None = None) -> int:
    """Return a whole number from `least` to `most`, and refuse anything else."""
    is_whole = isinstance(given, Integral) and not isinstance(given, bool)
    if not (is_whole and least <= given and (most is None or given <= most)):
        allowed = f", {least} or more" if most is None else f" from {least} to {most:,}"
        raise SurrogateError(f"{name} must be a whole number{allowed}, not {given!r}.")
    return int(given)
