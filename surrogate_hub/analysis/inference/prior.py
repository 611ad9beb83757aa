"""The prior of the inputs that are inferred, as a map from the unit cube."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from surrogate_hub.analysis.inference.measurements import Cells
from surrogate_hub.arrays import BoolArray, FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.space.constraints import linear
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.marginals import Choice, Distribution, spread_of
from surrogate_hub.text import listing


@dataclass(frozen=True, eq=False)
class Prior:
    """A point's first dimensions are those of the `varied` inputs. It may have more.

    Attributes:
        space: Has the known inputs fixed, at the first of their distinct `settings`.
    """

    space: InputSpace
    known: list[int]
    settings: FloatArray

    @classmethod
    def within(cls, space: InputSpace, cells: Cells) -> "Prior":
        names, known, settings = space.schema.names, cells.known, cells.distinct_settings()[0]
        related = space.copula.inputs if space.copula else ()
        if twice := [names[i] for i in known if names[i] not in space.assumed or i in related]:
            raise SurrogateError(
                f"The measurements give the values of {listing(twice)}, so those can have no prior."
            )
        fixed = {i: Choice([value], [1.0]) for i, value in zip(known, settings[0], strict=True)}
        moot = [each for each in linear(space.constraints) if {*each.inputs} <= {*known}]
        space = replace(
            space,
            marginals=tuple(fixed.get(i, each) for i, each in enumerate(space.marginals)),
            constraints=tuple(each for each in space.constraints if each not in moot),
        )
        if not space.varied:
            raise SurrogateError(
                "No input is left to infer: each is in the measurements, or has only one value."
            )
        return cls(space, known, settings)

    @cached_property
    def varied(self) -> list[int]:
        return self.space.varied

    @cached_property
    def inferred(self) -> list[int]:
        """Those, and the inputs that an equality sets."""
        return [i for i, m in enumerate(self.space.marginals) if spread_of(m) or i in self.varied]

    @property
    def dimensions(self) -> int:
        return len(self.varied)

    @property
    def is_bounded(self) -> BoolArray:
        marginals = self.space.marginals
        return np.array([not isinstance(marginals[i], Distribution) for i in self.varied])

    def rows(self, unit: FloatArray) -> FloatArray:
        return self._from_unit(unit)[0]

    def _from_unit(self, unit: FloatArray) -> tuple[FloatArray, FloatArray]:
        normal = np.zeros((len(unit), len(self.space.marginals)))
        normal[:, self.varied] = ndtri(unit[:, : self.dimensions])
        return self.space.from_normal(normal)

    def weighted_rows(self, unit: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return checked rows, and log weights that the constraints set, at every setting."""
        rows, log_weights = self._from_unit(unit)
        if self.space.constraints and len(self.settings) > 1:
            each = self.at_settings(rows).reshape(-1, rows.shape[1])
            holds = self.space.is_feasible(each).reshape(len(rows), -1).all(axis=1)
            log_weights = np.where(holds, log_weights, -np.inf)
        return rows, log_weights

    def at_settings(self, rows: FloatArray) -> FloatArray:
        """Return (m, settings, inputs)."""
        return with_settings(rows, self.known, self.settings)


def with_settings(rows: FloatArray, known: list[int], settings: FloatArray) -> FloatArray:
    full = rows[:, None].repeat(len(settings), axis=1)
    full[:, :, known] = settings
    return full
