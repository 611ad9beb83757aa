"""The one way to state where inputs lie: bounds, levels or distributions, by name or in order."""

import math
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from surrogate_hub.analysis.marginals import MOST_LISTED, Choice, Distribution, Marginal, Range
from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.tables import InputSchema, find_column
from surrogate_hub.tables.cells import label_of
from surrogate_hub.tables.convert import numbered
from surrogate_hub.tables.names import listing, matching_columns, quote

_CALL = re.compile(r"(\w+)\((.*)\)")
# Starts with a letter, or is a grade such as 316L; "1-20" and "1 to 5" are mistyped numbers.
_WORD = re.compile(r"^\s*([^\W\d]|\d+[A-DF-Z]|\d+-[^\W\d])")
_FORMS = "LOW:HIGH, LOW:HIGH:log, LOW:HIGH:int, numbers with commas between, or norm(MEAN,SD)"
Levels = Sequence[str] | None


@dataclass(frozen=True)
class InputSpace:
    """Independent inputs. Rows are those of `schema.read`: a category is its level's index.

    Attributes:
        assumed: The inputs that were not stated, and so follow the training runs.
    """

    schema: InputSchema
    marginals: tuple[Marginal, ...]
    assumed: tuple[str, ...] = ()

    @classmethod
    def of(cls, stated: Any) -> "InputSpace":
        """Read bounds that stand without a model. An input whose values are text is a category."""
        if isinstance(stated, Mapping):
            names, given = tuple(map(str, stated)), list(stated.values())
        else:
            _require_list(stated)
            given = [stated] if _is_pair(stated) else list(stated)
            names = numbered("x", len(given))
            _by_position(stated, names)
        if not given:
            raise SurrogateError("The bounds are empty. State at least one input.")
        levels = tuple(map(_labels, given))
        schema = InputSchema(names, levels, isinstance(stated, Mapping))
        return cls(schema, tuple(map(_read, names, given, levels)))

    @classmethod
    def around(cls, schema: InputSchema, x: FloatArray, stated: Any = None) -> "InputSpace":
        """Read what is `stated` of a model's inputs. The rest range as the training rows x do."""
        if isinstance(stated, InputSpace) and stated.schema == schema:
            return stated
        given = _by_position(stated, schema.names)
        marginals = tuple(
            _read(name, given[i], levels) if i in given else _as_trained(x[:, i], levels)
            for i, (name, levels) in enumerate(zip(schema.names, schema.levels, strict=True))
        )
        return cls(
            schema, marginals, tuple(n for i, n in enumerate(schema.names) if i not in given)
        )

    def at(self, unit: FloatArray) -> FloatArray:
        """Map (m, inputs) points of the unit cube to rows."""
        return np.column_stack([m.at(u) for m, u in zip(self.marginals, unit.T, strict=True)])

    def positions(self, rows: FloatArray) -> FloatArray:
        """Undo `at`. A row that the space does not hold falls outside the unit cube."""
        return np.column_stack([m.position(x) for m, x in zip(self.marginals, rows.T, strict=True)])

    def holds(self, rows: FloatArray) -> BoolArray:
        # A value on a bound may have been rounded on its way through a file.
        return np.abs(self.positions(rows) - 0.5).max(axis=1) <= 0.5 + 1e-6

    def grid(self) -> FloatArray | None:
        """Return the position of every setting, if there are few enough to list."""
        axes = [axis for each in self.marginals if (axis := each.grid()) is not None]
        if len(axes) < len(self.marginals) or math.prod(map(len, axes)) > MOST_LISTED:
            return None
        return np.array(list(product(*axes)))

    def columns(self, rows: FloatArray) -> dict[str, Any]:
        """Return rows by input, with labels for categories and integers where those were asked."""
        columns = self.schema.decode(rows)
        for name, each in zip(self.schema.names, self.marginals, strict=True):
            if isinstance(each, Range) and each.integer and max(-each.low, each.high) < 2**53:
                columns[name] = columns[name].astype(np.int64)
        return columns

    def setting(self, row: FloatArray) -> dict[str, Any]:
        """Return one row by input, as Python's own numbers and text."""
        return {name: column.tolist()[0] for name, column in self.columns(row[None]).items()}

    def table(self, rows: FloatArray) -> Any:
        """Return rows as a user would give them: an array, unless there are names or labels."""
        if not self.schema.is_named and not any(self.schema.levels):
            return rows
        import pandas as pd

        return pd.DataFrame(self.columns(rows))

    def extremes(self) -> FloatArray:
        """Return two rows that bracket the space, or 98% of each distribution."""
        margin = np.array([0.01 * isinstance(each, Distribution) for each in self.marginals])
        return self.at(np.array([margin, 1 - margin]))

    def describe(self) -> dict[str, str]:
        return dict(zip(self.schema.names, map(str, self.marginals), strict=True))


def _require_list(stated: Any) -> None:
    if not isinstance(stated, list | tuple) and not np.ndim(stated):
        raise SurrogateError(f"Bounds are a list or a dict by input, not {stated!r}.")
    if hasattr(stated, "columns"):  # Its rows could be inputs, or the two ends.
        raise SurrogateError("Bounds are a list or a dict by input, not a data frame.")
    if not len(stated):
        raise SurrogateError("The bounds are empty. State at least one input.")


def _labels(stated: Any) -> tuple[str, ...] | None:
    """Return the levels that are stated, or None for what is meant as numbers."""
    if isinstance(stated, str):
        if ":" in stated or _CALL.fullmatch(stated.strip()):
            return None
        stated = stated.split(",")
    if not isinstance(stated, list | tuple | Set | Mapping | np.ndarray):
        return None
    if not any(isinstance(each, str) and _WORD.search(each) for each in stated):
        return None
    return tuple(sorted({_label(each) for each in stated} - {""}))


def _label(value: Any) -> str:
    return label_of(float(value)) if isinstance(value, Real) else str(value).strip()


def _by_position(stated: Any, names: Sequence[str]) -> dict[int, Any]:
    if stated is None:
        return {}
    if isinstance(stated, Mapping):
        given: dict[int, Any] = {}
        for name, each in stated.items():
            if (position := find_column(name, names, "The model's x")) in given:
                raise SurrogateError(f"The input {quote(names[position])} is stated twice.")
            given[position] = each
        return given
    _require_list(stated)
    if len(names) == 1 and _is_pair(stated):
        return {0: stated}
    if len(stated) != len(names) or all(isinstance(each, Real) for each in stated):
        raise SurrogateError(
            f"Bounds need a (low, high) pair or a distribution for each of the {len(names)} "
            f"inputs ({listing(names)}), in order, or else a dict by name."
        )
    return dict(enumerate(stated))


def _as_trained(column: FloatArray, levels: Levels) -> Marginal:
    seen = np.unique(column)
    if levels is not None or len(seen) == 1:
        labels = levels and [levels[int(index)] for index in seen]
        return Choice(seen.tolist(), [1.0] * len(seen), labels)
    low, high = float(seen[0]), float(seen[-1])
    return Range(low, high, integer=not (seen % 1).any() and len(seen) == high - low + 1)


def _read(name: str, stated: Any, levels: Levels) -> Marginal:
    try:
        marginal = _numbers(stated) if levels is None else _levels(stated, levels)
        marginal.check()
    except SurrogateError as error:
        raise SurrogateError(f"The bounds of {quote(name)} cannot be used: {error}") from None
    return marginal


def _is_pair(stated: Any) -> bool:
    is_ordered = isinstance(stated, list | tuple) or np.ndim(stated) == 1
    return is_ordered and len(stated) == 2 and all(isinstance(end, Real) for end in stated)


def _numbers(stated: Any) -> Marginal:
    if isinstance(stated, Range):
        return stated
    if isinstance(stated, str):
        return _parse(stated.strip())
    if hasattr(stated, "ppf") or hasattr(stated, "icdf"):
        return Distribution(stated)
    if _is_pair(stated):
        return Range(float(stated[0]), float(stated[1]))
    if isinstance(stated, Real | Set | Mapping):
        weights = _weighted(stated)
        if all(isinstance(value, Real) for value in weights):
            values = sorted(weights)
            return Choice(list(map(float, values)), [weights[value] for value in values])
    raise SurrogateError(
        f"expected (low, high), a number, a set of numbers or a SciPy distribution, not {stated!r}."
    )


def _weighted(stated: Any) -> dict[Any, float]:
    """Return the weight of each choice: of one value, of several alike, or as a dict has it."""
    if not isinstance(stated, Mapping):
        is_several = isinstance(stated, list | tuple | Set | np.ndarray)
        return dict.fromkeys(stated if is_several else [stated], 1.0)
    if not all(isinstance(weight, Real) for weight in stated.values()):
        raise SurrogateError(f"{list(stated.values())} are not probabilities.")
    return {value: float(weight) for value, weight in stated.items()}


def _levels(stated: Any, levels: Sequence[str]) -> Choice:
    if isinstance(stated, str) and not matching_columns(stated, levels):
        stated = stated.split(",")
    weights = {}
    for value, weight in _weighted(stated).items():
        if len(found := matching_columns(label := _label(value), levels)) != 1:
            raise SurrogateError(f"it is a category of {listing(levels)}, without {quote(label)}.")
        weights[found[0]] = weight
    chosen = sorted(weights)
    return Choice(chosen, [weights[i] for i in chosen], [levels[i] for i in chosen])


def _parse(text: str) -> Marginal:
    """Read the forms that the command line takes."""
    try:
        if call := _CALL.fullmatch(text):
            return Distribution(_from_scipy(*call.groups()))
        if ":" not in text:
            return _numbers({float(number) for number in text.split(",")})
        low, high, *flags = (part.strip() for part in text.split(":"))
        if set(flags) <= {"log", "int"}:
            return Range(float(low), float(high), "log" in flags, "int" in flags)
    except (ValueError, TypeError, AttributeError):
        pass
    raise SurrogateError(f"{quote(text)} is none of {_FORMS}.")


def _from_scipy(name: str, arguments: str) -> Any:
    from scipy import stats

    family = getattr(stats, name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise TypeError(name)
    parts = [part.rpartition("=") for part in arguments.split(",") if part.strip()]
    named = {key.strip(): float(value) for key, _, value in parts if key}
    return family(*(float(value) for key, _, value in parts if not key), **named)
