"""A positive number that is started, bounded or fixed, and what kind of quantity it is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels.prior import Prior


@dataclass(frozen=True, repr=False)
class Parameter:
    """A hyperparameter. What is left as None is chosen from the data.

    Attributes:
        value: Where the search starts, or the value itself if `fixed`.
        bounds: The (low, high) limits of the search; either may be None.
        prior: A frozen distribution of `scipy.stats` for the value, which makes the fit a MAP
            estimate. The bounds are narrowed to what it allows.
    """

    value: float | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    fixed: bool = False
    prior: Any = None

    def __post_init__(self) -> None:
        try:
            low, high = self.bounds
            value, low, high = (None if v is None else float(v) for v in (self.value, low, high))
        except (TypeError, ValueError):
            raise SurrogateError(
                f"A Parameter takes one number and (low, high) bounds, not {self.value!r} and "
                f"{self.bounds!r}. For a value per input, give a list of Parameters."
            ) from None
        if self.prior is not None:
            if self.fixed:
                raise SurrogateError("A fixed parameter is not learned, so it takes no prior.")
            object.__setattr__(self, "prior", Prior.of(self.prior))
            least, most = self.prior.support()
            if (low or 0) >= most or (high or math.inf) <= least:
                raise SurrogateError(f"The prior {self.prior} allows nothing in {self.bounds}.")
            low = max(low or 0, least) if least else low
            high = most if high is None else min(high, most)
        low, high = (None if low == 0 else low), (None if high == math.inf else high)
        object.__setattr__(self, "value", value)
        object.__setattr__(self, "bounds", (low, high))
        if self.fixed and value is None:
            raise SurrogateError("A fixed parameter needs a value.")
        for number in (None if self.fixed and value == 0 else value, low, high):
            if number is not None and not 0 < number < math.inf:
                raise SurrogateError(f"A parameter must be positive and finite, not {number:g}.")
        if low is not None and high is not None and low >= high:
            raise SurrogateError(f"The bounds ({low:g}, {high:g}) must be in rising order.")
        if value is not None and not (low or 0) <= value <= (high or math.inf):
            raise SurrogateError(f"The value {value:g} is outside its bounds {self.bounds}.")

    def scaled(self, factor: float) -> "Parameter":
        """Return the same parameter in other units."""
        value, low, high = (None if v is None else v * factor for v in (self.value, *self.bounds))
        prior = self.prior and self.prior.scaled(factor)
        if prior and value is not None:  # Rounding must not put it outside the prior's range.
            value = float(np.clip(value, *prior.support()))
        return Parameter(value, (low, high), self.fixed, prior)

    def __repr__(self) -> str:
        prior = f", prior={self.prior}" if self.prior else ""
        return f"Parameter(value={self.value}, bounds={self.bounds}, fixed={self.fixed}{prior})"


def Fixed(value: float | Sequence[float] | np.ndarray) -> Any:
    """Hold a parameter at `value`, or at one value per input."""
    if np.ndim(value) == 1:
        return tuple(Parameter(each, fixed=True) for each in np.asarray(value))
    return Parameter(value, fixed=True)  # type: ignore[arg-type]


Scalar: TypeAlias = Parameter | float | None
Setting: TypeAlias = Scalar | Sequence[Scalar] | np.ndarray | Mapping[str, Scalar]


def as_parameter(given: Any) -> Parameter:
    """Read a bare number as a start value."""
    return given if isinstance(given, Parameter) else Parameter(given)


class Kind(Enum):
    """What a parameter measures, which settles its units and its plausible range."""

    LENGTH = auto()  # In its inputs' units.
    PERIOD = auto()  # In its inputs' units.
    FREQUENCY = auto()  # In cycles per unit of its input.
    BANDWIDTH = auto()  # A spread of frequencies.
    WIDTH = auto()  # A lengthscale without units.
    SHAPE = auto()  # No units.
    VARIANCE = auto()  # Multiplies its kernel.
    SLOPE_VARIANCE = auto()  # Multiplies a kernel that has its inputs' units squared.
    CUSTOM = auto()  # Unknown units.
    NOISE = auto()


class Slot(NamedTuple):
    """One number of a bound kernel, with the input columns that it acts on."""

    name: str
    kind: Kind
    parameter: Parameter
    columns: tuple[int, ...]
    per_input: bool = False
