"""What counts as failure: limits on outputs, checked against a model's."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.model.transforms import Transform
from surrogate_hub.tables import find_column
from surrogate_hub.tables.names import several
from surrogate_hub.text import listing, quote


class Limit(NamedTuple):
    """Failure is the output at this position passing `value`: upwards, if `side` is 1."""

    output: int
    side: int
    value: float

    def describe(self, model: Model) -> str:
        return f"{model.outputs[self.output]} {'>' if self.side == 1 else '<'} {self.value:g}"

    def modelled(self, transform: Transform) -> float:
        """Return it on the modelled scale: infinite if no value lies on one side of it."""
        low, high = transform.inverse(np.array([-np.inf, np.inf]))
        if self.value > high or (self.side == 1 and self.value == high):
            return np.inf
        if self.value < low or (self.side == -1 and self.value == low):
            return -np.inf
        if transform.is_two_valued:
            return float(low + high) / 2
        return float(transform.forward(np.array(self.value)))


def read_limits(model: Model, above: Any, below: Any, output: Any) -> list[Limit]:
    """Take each of `above` and `below` as a dict by output, or as one number for `output`."""
    names = model.outputs
    limits: dict[tuple[int, int], float] = {}
    stated = {side: given for side, given in ((1, above), (-1, below)) if given is not None}
    if several(output) and stated and all(isinstance(each, Mapping) for each in stated.values()):
        raise SurrogateError("The limits name their outputs, so leave out output=.")
    for side, given in stated.items():
        if not isinstance(given, Mapping):
            given = dict.fromkeys(several(output) or [_sole_output(model)], given)
        for key, value in given.items():
            is_field = key in model.fields
            columns = (
                model.fields[key].columns
                if is_field
                else [find_column(key, names, "The model's y")]
            )
            if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value)):
                name = quote(key if is_field else names[columns[0]])
                raise SurrogateError(f"The limit of {name} must be a finite number, not {value!r}.")
            limits |= {(int(j), side): float(value) for j in columns}
    if not limits:
        raise SurrogateError("Say what failure is, with above= or below= (--above, --below).")
    for (j, side), high in limits.items():
        if side == 1 and (low := limits.get((j, -1), -math.inf)) >= high:
            raise SurrogateError(
                f"Every value of {quote(names[j])} is above {high:g} or below {low:g}. Failure "
                "lies outside the two limits, so `below` must be the lower."
            )
    return [Limit(j, side, value) for (j, side), value in limits.items()]


def _sole_output(model: Model) -> int | str:
    if len(model.outputs) == 1:
        return 0
    for name, field in model.fields.items():
        if len(field.columns) == len(model.outputs):
            return name
    raise SurrogateError(
        f"Say which of {listing(model.outputs)} the limit is on: name it with output=, or give a "
        "dict of limits by output (on the command line, NAME=LIMIT)."
    )
