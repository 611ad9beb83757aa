"""A prior on one positive number, as plain data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError


@dataclass(frozen=True, repr=False)
class Prior:
    """One of SciPy's continuous distributions, by its name and its arguments."""

    name: str
    shapes: tuple[float, ...]
    loc: float
    scale: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "shapes", tuple(self.shapes))

    @classmethod
    def of(cls, given: Any) -> "Prior":
        """Take a frozen distribution, or the fields of one that was saved."""
        if isinstance(given, cls):
            return given
        prior = cls(**given) if isinstance(given, Mapping) else cls._of_frozen(given)
        low, high = prior.support()
        if not low < high:
            raise SurrogateError(f"The prior {prior} is invalid, or allows no positive value.")
        return prior

    @classmethod
    def _of_frozen(cls, given: Any) -> "Prior":
        family: Any = getattr(given, "dist", None)
        if family is None or type(family) is not type(_family(getattr(family, "name", ""))):
            raise _not_a_prior(given)
        shapes = family.shapes.replace(",", " ").split() if family.shapes else []
        names = [*shapes, "loc", "scale"]
        named = {"loc": 0, "scale": 1} | dict(zip(names, given.args, strict=False)) | given.kwds
        try:
            *values, loc, scale = (float(named[name]) for name in names)
        except TypeError:
            raise SurrogateError(
                "A prior is for one number. For one per input, give a list of Parameters."
            ) from None
        return cls(family.name, tuple(values), loc, scale)

    def _call(self, method: str, *arguments: Any) -> Any:
        function = getattr(_family(self.name), method)
        return function(*arguments, *self.shapes, loc=self.loc, scale=self.scale)

    def logpdf(self, values: FloatArray) -> FloatArray:
        return self._call("logpdf", values)

    def support(self) -> tuple[float, float]:
        """Return the range of the positive values that it allows."""
        low, high = map(float, self._call("support"))
        return max(low, 0.0), high

    def median(self) -> float:
        """Return that of the positive values, or NaN if they are too rare to have one."""
        median = float(self._call("isf", self._call("sf", 0.0) / 2))
        return median if 0 < median < math.inf else math.nan

    def scaled(self, factor: float) -> "Prior":
        return replace(self, loc=float(self.loc * factor), scale=float(self.scale * factor))

    def __repr__(self) -> str:
        shapes = "".join(f"{shape:g}, " for shape in self.shapes)
        return f"{self.name}({shapes}loc={self.loc:g}, scale={self.scale:g})"


def _family(name: str) -> Any:
    from scipy import stats

    if not isinstance(family := vars(stats).get(name), stats.rv_continuous):
        raise _not_a_prior(name)
    return family


def _not_a_prior(given: Any) -> SurrogateError:
    return SurrogateError(
        "A prior must be a continuous distribution of scipy.stats, frozen with its arguments, "
        f"such as scipy.stats.lognorm(0.5, scale=2), not {given!r}."
    )
