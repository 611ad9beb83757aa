"""Keeping a library from warning, and from leaving its settings behind."""

import random
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np


@contextmanager
def quiet_import() -> Iterator[None]:
    """Hide an import's warnings, remove the filters that it adds, and undo its random draws."""
    pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


@contextmanager
def silenced(modules: str) -> Iterator[None]:
    """Ignore warnings from the modules that a pattern matches, and floating-point ones.

    `catch_warnings` swaps the whole list of filters, which goes wrong between threads.
    Each caller adding and removing one entry does not.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, Warning, re.compile(modules), 0)
    filters.insert(0, entry)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with suppress(ValueError):  # Another thread has reset the filters.
            filters.remove(entry)
