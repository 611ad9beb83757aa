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
from surrogate_hub.tables.names import tidy
from surrogate_hub.text import listing


class Outcome(NamedTuple):
    """A run's results by name and, if it gave no number, why."""

    results: dict[str, float | str]
    failure: str | None = None
    error: Exception | None = None
    is_named: bool = True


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

    @property
    def arguments(self) -> list[str]:
        """The names that the function takes, if it takes the inputs by name."""
        try:
            return [*inspect.signature(self._function).parameters] if self._by_keyword else []
        except ValueError:
            return []

    def run(self, row: FloatArray, returned: list[Any]) -> None:
        """Put what the function returns or raises in `returned`, where Ctrl-C cannot lose it."""
        try:
            returned.append(self._call(self._space.setting(row), row))
        except Exception as error:
            returned.append(error)

    def outcome(self, row: FloatArray, returned: Any) -> Outcome:
        try:
            if isinstance(returned, Exception):
                raise returned
            results, is_named = _by_name(returned)
        except Exception as error:
            return Outcome({}, f"{type(error).__name__}: {error}".rstrip(": ."), error)
        if is_named:  # A function may well hand its inputs back among its results.
            setting = self._space.setting(row)
            results = {k: v for k, v in results.items() if not _is_same(v, setting.get(k))}
        if any(map(is_number, results.values())):
            return Outcome(results, is_named=is_named)
        texts = [value for value in results.values() if isinstance(value, str)]
        return Outcome({}, f"it returned {', '.join(map(repr, texts)) or 'no finite number'}")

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


def _by_name(returned: Any) -> tuple[dict[str, float | str], bool]:
    """Return the results, and whether they came with names. If not, they are numbered."""
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if not hasattr(returned, "items"):
        values: Any = [] if returned is None else np.ravel(np.array(returned, object))
        return {str(j): _cell(value) for j, value in enumerate(values)}, False
    return {tidy(str(name)): _cell(value) for name, value in returned.items()}, True


def _is_same(result: float | str, given: Any) -> bool:
    if isinstance(result, str) or not isinstance(given, int | float):
        return result == given
    return math.isclose(result, given, rel_tol=1e-6)  # It may have passed through a float32.


def _cell(value: Any) -> float | str:
    """Return a number, NaN for one that is missing or infinite, and anything else as text."""
    if isinstance(value, str):
        return value
    try:
        number = math.nan if value is None else float(np.squeeze(value))
    except (TypeError, ValueError):
        return str(value.tolist() if hasattr(value, "tolist") else value)
    return number if math.isfinite(number) else math.nan
