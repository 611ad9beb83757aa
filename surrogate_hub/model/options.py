"""What the user asked of a fit, checked against what the backend offers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from surrogate_hub.contract import MEANS, Capability
from surrogate_hub.contract.registry import EXACT_BACKEND, registry
from surrogate_hub.errors import SurrogateError, did_you_mean
from surrogate_hub.kernels import Fixed, Kernel, Parameter
from surrogate_hub.model.runs import known_variance
from surrogate_hub.tables import find_column

PER_ROW = "per row"
VARYING = "varying"


@dataclass(frozen=True)
class Options:
    """The options for one output, in the user's units. None leaves the choice to the backend.

    Attributes:
        kernel: Bound to the encoded columns.
        mean: One of MEANS, or a known constant.
        noise: A Parameter, VARYING or PER_ROW.
        log: Whether to take the logarithm. None leaves the choice to the core.
        own: The backend's own options.
    """

    backend: str
    kernel: Kernel | None
    mean: str | float | None
    noise: Parameter | str | None
    log: bool | None
    calibrate: bool
    own: Mapping[str, Any]

    @property
    def known_mean(self) -> float | None:
        if self.mean is None or isinstance(self.mean, str):
            return 0.0 if self.mean == "zero" else None
        return self.mean

    @property
    def mean_name(self) -> str | None:
        return "zero" if self.known_mean is not None else self.mean  # type: ignore[return-value]

    @property
    def states_noise(self) -> bool:
        """Whether the user gave the noise a value or bounds."""
        given = self.noise
        return given == PER_ROW or (isinstance(given, Parameter) and given != Parameter())

    def check(self) -> None:
        """Refuse whatever the backend lacks."""
        if self.kernel:
            registry().require_kernel(self.backend, self.kernel)
        if mean := self.mean_name:
            registry().require(self.backend, f"a {mean} mean", lambda info: mean in info.means)
        if isinstance(self.noise, Parameter):
            fixed = self.noise.fixed
            need(self.backend, Capability.KNOWN_NOISE if fixed else Capability.CONSTANT_NOISE)
        elif self.noise is not None:
            varying = self.noise == VARYING
            need(self.backend, Capability.VARYING_NOISE if varying else Capability.ROW_NOISE)


PLAIN_GP = Options(EXACT_BACKEND, None, None, None, log=False, calibrate=False, own={})


def need(backend: str, *any_of: Capability) -> None:
    """Refuse unless the backend has one of the capabilities."""
    what = " or ".join(capability.replace("_", " ") for capability in any_of)
    registry().require(backend, what, lambda info: not info.capabilities.isdisjoint(any_of))


def read_mean(mean: Any) -> str | float | None:
    if mean is None or (isinstance(mean, str) and mean in MEANS):
        return mean
    if isinstance(mean, Real) and math.isfinite(mean):
        return float(mean)
    raise SurrogateError(
        f"mean must be {', '.join(MEANS)} or a known constant, not {mean!r}."
        + did_you_mean(str(mean), MEANS)
    )


def read_noise(noise: Any) -> Parameter | str | None:
    if isinstance(noise, np.ndarray):
        return PER_ROW
    if noise is None or isinstance(noise, Parameter) or noise == VARYING:
        return noise
    if noise == "constant":
        return Parameter()
    if isinstance(noise, str):
        raise SurrogateError(
            f"noise must be 'constant', 'varying', a variance or one per row, not {noise!r}."
        )
    return Fixed(known_variance(noise))


def read_log(log: Any, names: Sequence[str]) -> list[bool | None]:
    """Say for each output whether `log`, a switch for all or some names or positions, means it."""
    if isinstance(log, str) and log == "auto":
        return [None] * len(names)
    if isinstance(log, bool | np.bool_):
        return [bool(log)] * len(names)
    if isinstance(log, Mapping) or not isinstance(log, Iterable | Integral):
        raise SurrogateError(f"log must be True, False, 'auto' or a list of outputs, not {log!r}.")
    given: list[Any] = [log] if isinstance(log, str | Integral) else list(log)
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != len(names):
            raise SurrogateError(f"log has {len(given)} switches for {len(names)} outputs.")
        return list(map(bool, given))
    chosen = {find_column(name, names, "the outputs") for name in given}
    return [j in chosen for j in range(len(names))]
