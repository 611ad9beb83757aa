"""Calling a user's function on one setting, and reading what it returns."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.tables.cells import is_number
from surrogate_hub.tables.names import tidy
from surrogate_hub.text import listing


class Outcome(NamedTuple):
    """A run's results by name and, if it failed, why."""

    results: dict[str, float | str]
    failure: str | None = None
    error: Exception | None = None
    is_named: bool = True

    @classmethod
    def of_error(cls, error: Exception) -> "Outcome":
        return cls({}, f"{type(error).__name__}: {error}".rstrip(": ."), error)


class CannotRun(SurrogateError):
    """A run was not made, for a reason other than its setting. It is not recorded as failed."""


class RunEnded(CannotRun):
    """A run was ended from outside, as by a scheduler that takes its machine back."""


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

    @contextmanager
    def opened(self) -> Iterator[list[tuple[FloatArray, Outcome]]]:
        """Be ready to run, and yield any runs that ended unrecorded when a loop was killed."""
        yield []

    def stop(self) -> None:
        """End the runs in progress, if that can be done."""

    def forget(self, outcome: Outcome) -> None:
        """Take note that a run is safe in the loop's file."""

    def task(self, row: FloatArray) -> Callable[[], Any]:
        """Return a call that makes the run, which can be sent to another process."""
        setting = self._space.setting(row)
        if self._by_keyword:
            return partial(self._function, **setting)
        if self._space.schema.is_named:
            return partial(self._function, setting)
        has_labels = any(self._space.schema.levels)
        return partial(self._function, [*setting.values()] if has_labels else row.copy())

    def outcome(self, row: FloatArray, returned: Any) -> Outcome:
        """Read what `attempt` gave."""
        if isinstance(returned, Outcome):
            return returned
        try:
            if isinstance(returned, Exception):
                raise returned
            results, is_named = _by_name(returned)
        except Exception as error:
            return Outcome.of_error(error)
        if is_named:  # A function may well hand its inputs back among its results.
            setting = self._space.setting(row)
            results = {k: v for k, v in results.items() if not _is_same(v, setting.get(k))}
        if any(map(is_number, results.values())):
            return Outcome(results, is_named=is_named)
        texts = [value for value in results.values() if isinstance(value, str)]
        return Outcome({}, f"it returned {', '.join(map(repr, texts)) or 'no finite number'}")


def attempt(task: Callable[[], Any], returned: list[Any]) -> None:
    """Put what a task returns, or its failure, in `returned`, where Ctrl-C cannot lose it."""
    try:
        returned.append(task())
    except CannotRun:
        raise
    except Exception as error:
        returned.append(Outcome.of_error(error))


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
