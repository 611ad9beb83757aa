"""Reading what a user states of the inputs: pairs, sets, labels, distributions and text."""

import re
from collections.abc import Mapping, Sequence, Set
from numbers import Real
from typing import Any

import numpy as np

from surrogate_hub.arguments import as_list
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.marginals import Choice, Distribution, Marginal, Range
from surrogate_hub.tables import find_column
from surrogate_hub.tables.categories import matching_levels
from surrogate_hub.tables.cells import is_number, is_word, label_of, read_cell
from surrogate_hub.tables.convert import numbered
from surrogate_hub.text import listing, quote

_CALL = re.compile(r"(\w+)\((.*)\)")
_FORMS = "LOW:HIGH, LOW:HIGH:log, LOW:HIGH:int, numbers with commas between, or norm(MEAN,SD)"
Levels = Sequence[str] | None


def _require_list(stated: Any) -> None:
    if not isinstance(stated, list | tuple) and not np.ndim(stated):
        raise SurrogateError(f"Bounds are a list or a dict by input, not {stated!r}.")
    if hasattr(stated, "columns"):  # Its rows could be inputs, or the two ends.
        raise SurrogateError("Bounds are a list or a dict by input, not a data frame.")
    if not len(stated):
        raise SurrogateError("The bounds are empty. State at least one input.")


def names_in(stated: Any) -> tuple[str, ...]:
    """Name the inputs of bounds that stand without a model."""
    if isinstance(stated, Mapping) and stated:
        return tuple(map(str, stated))
    _require_list([] if isinstance(stated, Mapping) else stated)
    return numbered("x", 1 if _is_pair(stated) else len(stated))


def labels_in(stated: Any) -> tuple[str, ...] | None:
    """Return the levels that are stated, or None for what is meant as numbers."""
    if isinstance(stated, str):
        # Such as "1-20" and "norm(5,0.2" are numbers, mistyped.
        is_call = _CALL.fullmatch(stated.strip()) or stated.count("(") != stated.count(")")
        if ":" in stated or is_call or not ("," in stated or stated.strip()[:1].isalpha()):
            return None
        if not any(is_word(read_cell(each)) for each in stated.split(",")):
            return None
        stated = stated.split(",")
    if not np.iterable(stated) or not any(isinstance(each, str) for each in stated):
        return None
    return tuple(sorted({_label(each) for each in stated} - {""}))


def _label(value: Any) -> str:
    return label_of(float(value)) if isinstance(value, Real) else str(value).strip()


def by_position(stated: Any, names: Sequence[str]) -> dict[int, Any]:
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


def read_marginal(name: str, stated: Any, levels: Levels) -> Marginal:
    try:
        marginal = _numbers(stated) if levels is None else _levels(stated, levels)
        marginal.check()
    except SurrogateError as error:
        raise SurrogateError(f"The bounds of {quote(name)} cannot be used: {error}") from None
    return marginal


def _is_pair(stated: Any) -> bool:
    is_ordered = isinstance(stated, list | tuple) or np.ndim(stated) == 1
    return is_ordered and len(stated) == 2 and all(map(_is_end, stated))


def _is_end(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _numbers(stated: Any) -> Marginal:
    if isinstance(stated, Range):
        return stated
    if isinstance(stated, str):
        return _parse(stated.strip())
    if hasattr(stated, "ppf") or hasattr(stated, "icdf"):
        return Distribution(stated)
    if _is_pair(stated):
        return Range(float(stated[0]), float(stated[1]))
    is_switch = isinstance(stated, list | tuple) and all(type(each) is bool for each in stated)
    if is_switch or isinstance(stated, Real | Set | Mapping):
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
        return dict.fromkeys(as_list(stated), 1.0)
    if not all(isinstance(weight, Real) for weight in stated.values()):
        raise SurrogateError(f"{list(stated.values())} are not probabilities.")
    return {value: float(weight) for value, weight in stated.items()}


def _levels(stated: Any, levels: Sequence[str]) -> Choice:
    if isinstance(stated, str) and not matching_levels(stated, levels):
        stated = stated.split(",")
    weights = {}
    for value, weight in _weighted(stated).items():
        if len(found := matching_levels(label := _label(value), levels)) != 1:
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
            numbers = {read_cell(number) for number in text.split(",")}
            if not all(map(is_number, numbers)):
                raise ValueError(text)
            return _numbers(numbers)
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
