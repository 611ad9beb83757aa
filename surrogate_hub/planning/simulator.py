"""Calling a user's function on one setting, and reading what it returns."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables.cells import is_number
from surrogate_hub.tables.convert import numbered
from surrogate_hub.tables.names import tidy
from surrogate_hub.text import listing


class Outcome(NamedTuple):
    """A run's results by name and, if it gave no number, why."""

    results: dict[str, float | str]
    failure: str | None = None
    error: Exception | None = None


class Simulator:
    """Passes named inputs as keywords or as one dict, and unnamed ones as one array."""

    def __init__(self, function: Callable[..., Any], space: InputSpace) -> None:
        if not callable(function):
            raise SurrogateError(f"The simulator must be a function, not {function!r}.")
        self._function, self._space, names = function, space, space.schema.names
        self._by_keyword = space.schema.is_named and _takes(function, **dict.fromkeys(names))
        if not self._by_keyword and not _takes(function, None):
            wanted = f"{listing(names)} by name, or one dict" if space.schema.is_named else "a row"
            raise SurrogateError(f"The function must take {wanted}.")

    def run(self, row: FloatArray) -> Outcome:
        setting = self._space.setting(row)
        try:
            results = _by_name(self._call(setting, row))
        except Exception as error:
            return Outcome({}, f"{type(error).__name__}: {error}".rstrip(": ."), error)
        # A function may well hand its inputs back among its results.
        results = {name: value for name, value in results.items() if name not in setting}
        if any(map(is_number, results.values())):
            return Outcome(results)
        texts = [value for value in results.values() if isinstance(value, str)]
        return Outcome({}, f"it returned {listing(texts) or 'no finite number'}")

    def _call(self, setting: dict[str, Any], row: FloatArray) -> Any:
        if self._by_keyword:
            return self._function(**setting)
        if self._space.schema.is_named:
            return self._function(dict(setting))
        has_labels = any(self._space.schema.levels)
        return self._function([*setting.values()] if has_labels else row.copy())


def _takes(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **named)
    except TypeError:
        return False
    except ValueError:  # Compiled code may not say what it takes.
        pass
    return True


def _by_name(returned: Any) -> dict[str, float | str]:
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if not hasattr(returned, "items"):
        values: Any = [] if returned is None else np.ravel(np.array(returned, object))
        names = ("y",) if len(values) == 1 else numbered("y", len(values))
        returned = dict(zip(names, values, strict=True))
    return {tidy(str(name)): _cell(value) for name, value in returned.items()}


def _cell(value: Any) -> float | str:
    """Return a number, NaN for one that is missing or infinite, and anything else as text."""
    if isinstance(value, str):
        return value
    try:
        number = math.nan if value is None else float(np.squeeze(value))
    except (TypeError, ValueError):
        return str(value.tolist() if hasattr(value, "tolist") else value)
    return number if math.isfinite(number) else math.nan
