"""A constraint that is a user's Python function."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema
from surrogate_hub.text import listing, quote


@dataclass(frozen=True)
class Predicate:
    """A function of one setting that says whether it is allowed.

    Attributes:
        columns: Turns rows into the user's values, by input.
        form: How it takes a setting: as "keywords", as one "dict" or as an "array".
        takes_columns: Whether it gives the same answers for whole columns, which is far quicker.
    """

    function: Callable[..., Any]
    columns: Callable[[FloatArray], dict[str, Any]]
    inputs: tuple[int, ...]
    form: str
    text: str
    takes_columns: bool = False

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        schema: InputSchema,
        columns: Callable[[FloatArray], dict[str, Any]],
        probes: FloatArray,
    ) -> "Predicate":
        """Find out how to call the function, on some rows within the bounds."""
        text, names = f"the function {quote(getattr(function, '__name__', 'given'))}", schema.names
        parameters = inspect.signature(function).parameters.values()
        listed = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        unknown = [p.name for p in listed if p.default is p.empty and p.name not in names]
        named = tuple(names.index(p.name) for p in listed if p.name in names)
        inputs, form = tuple(range(len(names))), "keywords"
        if len(unknown) == 1 and not named:
            form = "dict" if schema.is_named or any(schema.levels) else "array"
        elif unknown:
            raise SurrogateError(
                f"As a constraint, {text} takes {listing(unknown)}, but the inputs are "
                f"{listing(names)}."
            )
        elif all(p.kind != p.VAR_KEYWORD for p in parameters):
            inputs = named
        alone = cls(function, columns, inputs, form, text)
        together, expected = replace(alone, takes_columns=True), alone.holds(probes)
        with suppress(SurrogateError):
            if np.array_equal(together.holds(probes), expected):
                return together
        return alone

    def holds(self, rows: FloatArray) -> BoolArray:
        if not len(rows):
            return np.zeros(0, bool)
        by_name = [*self.columns(rows).items()]
        names, columns = zip(*(by_name[i] for i in self.inputs), strict=True)
        if self.takes_columns:
            return self._answer(names, [column.copy() for column in columns], (len(rows),))
        settings = zip(*(column.tolist() for column in columns), strict=True)
        return np.array([self._answer(names, values, ()) for values in settings])

    def _answer(self, names: tuple[str, ...], values: Any, shape: tuple[int, ...]) -> Any:
        setting = dict(zip(names, values, strict=True))
        try:
            if self.form == "keywords":
                answer = self.function(**setting)
            else:
                answer = self.function(setting if self.form == "dict" else np.array(values))
        except Exception as error:
            raise SurrogateError(
                f"As a constraint, {self.text} raised {error!r} when it was given a setting as "
                f"{'' if self.form == 'keywords' else 'one '}{self.form}."
            ) from error
        if np.shape(answer) != shape or np.asarray(answer).dtype != bool:
            raise SurrogateError(
                f"As a constraint, {self.text} must return True where a setting is allowed and "
                f"False elsewhere, not {quote(repr(answer))}."
            )
        return answer
