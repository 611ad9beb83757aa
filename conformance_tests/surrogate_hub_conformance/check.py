"""What a check is, and how it says that a promise broke."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.contract import Capability
from surrogate_hub_conformance.case import Case
from surrogate_hub_conformance.strategies import Families
from surrogate_hub_conformance.subject import Subject

KERNELS = "kernels"  # Needed like a capability: the backend declares some kernel.
JOINT = "covariance or draws"  # Either lets a model draw.
# Tolerances: for the same arithmetic again, and for the same sums in another order by a model
# that may be ill-conditioned or in single precision.
REPEATED, REORDERED = 1e-9, 1e-5

Verify = Callable[[Subject, Case], None]


class Broken(AssertionError):
    """A promise of the contract was not kept."""


@dataclass(frozen=True)
class Check:
    """One promise of the contract, and its test.

    Attributes:
        verify: Raises Broken. Its name is the check's, and its docstring's first line the promise.
        families: Gives the kinds of example to try, simplest first.
        examples: How many of each family the quick profile tries.
        needs: What the backend must declare for the check to apply.
    """

    verify: Verify
    families: Families
    examples: int
    needs: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.verify.__name__

    @property
    def promise(self) -> str:
        return (self.verify.__doc__ or self.name).partition("\n")[0]

    def lacking(self, subject: Subject) -> list[str]:
        declared = {*subject.info.capabilities, *([KERNELS] if subject.info.kernels else [])}
        declared |= {JOINT} if {Capability.COVARIANCE, Capability.DRAWS} & declared else set()
        return [need for need in self.needs if need not in declared]


def check(families: Families, *needs: Capability | str, examples: int) -> Callable[[Verify], Check]:
    return lambda verify: Check(verify, families, examples, needs)


def mean_square(values: Any) -> float:
    return float(np.mean(np.square(values)))


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Broken(otherwise)


def require_between(what: str, value: Any, low: float, high: float) -> None:
    require(low <= value <= high, f"{what} is {value:.4g}, outside {low:.4g} to {high:.4g}.")


def require_close(what: str, actual: Any, expected: Any, tolerance: Any) -> None:
    """Require |actual - expected| <= tolerance everywhere, and report the worst element."""
    actual, expected = np.asarray(actual, dtype=np.float64), np.asarray(expected, dtype=np.float64)
    require(
        actual.shape == expected.shape, f"{what} has shape {actual.shape}, not {expected.shape}."
    )
    allowed = np.broadcast_to(tolerance, actual.shape)
    excess = np.nan_to_num(np.abs(actual - expected) - allowed, nan=np.inf)
    at = np.unravel_index(excess.argmax(), actual.shape)
    require(
        excess[at] <= 0,
        f"{what}{f' at {list(map(int, at))}' if at else ''} is {actual[at]:.12g}, "
        f"but should be {expected[at]:.12g} to within {allowed[at]:.2g}.",
    )


def require_same(
    when: str, actual: Mapping[str, Any], expected: Mapping[str, Any], tolerance: float
) -> None:
    """Compare labelled arrays, relative to their size or to the unit scale of the outputs."""
    for label, array in expected.items():
        scale = 1 + np.abs(np.asarray(array)).max()
        require_close(f"{when}, {label}", actual[label], array, tolerance * scale)
