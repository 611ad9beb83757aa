"""A user's own GPyTorch kernel, with its constraints and priors, as one of our kernels."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch import kernels as gk
from gpytorch import priors as gp
from linear_operator import to_dense
from scipy import stats

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import BackendError
from surrogate_hub.kernels import LibraryKernel
from surrogate_hub.kernels.library import is_positive, slots_of
from surrogate_hub.kernels.parameter import Kind, Slot
from surrogate_hub_backends.gpytorch_gp.session import exactly, to_array, to_tensor

_CPU = torch.device("cpu")
_KINDS = {
    "lengthscale": Kind.LENGTH,
    "period_length": Kind.PERIOD,
    "mixture_means": Kind.FREQUENCY,
    "mixture_scales": Kind.BANDWIDTH,
    "mixture_weights": Kind.VARIANCE,
    "outputscale": Kind.VARIANCE,
}
# Each prior's arguments, and the same distribution in SciPy.
_PRIORS: dict[Any, tuple[tuple[str, ...], Any]] = {
    gp.GammaPrior: (("concentration", "rate"), lambda a, rate: stats.gamma(a, scale=1 / rate)),
    gp.LogNormalPrior: (("loc", "scale"), lambda loc, s: stats.lognorm(s, scale=np.exp(loc))),
    gp.NormalPrior: (("loc", "scale"), stats.norm),
    gp.HalfNormalPrior: (("scale",), lambda scale: stats.halfnorm(scale=scale)),
    gp.HalfCauchyPrior: (("scale",), lambda scale: stats.halfcauchy(scale=scale)),
    gp.UniformPrior: (("low", "high"), lambda low, high: stats.uniform(low, high - low)),
}


class _Raw(NamedTuple):
    """A parameter that is learned. Without a `constraint`, its slots hold exp(raw)."""

    path: str
    tensor: Any
    constraint: Any


def _learned(module: Any) -> Iterator[_Raw]:
    for path, tensor in module.named_parameters():
        owner, _, name = path.rpartition(".")
        constraint = getattr(module.get_submodule(owner), f"{name}_constraint", None)
        if tensor.requires_grad:
            positive = constraint is not None and is_positive(_limits(constraint))
            yield _Raw(path, tensor, constraint if positive else None)


def _limits(constraint: Any) -> tuple[Any, Any]:
    if constraint is None:
        return -np.inf, np.inf
    return to_array(constraint.lower_bound), to_array(constraint.upper_bound)


class ModuleLink:
    """Carries the slots' values into a copy of the user's module, and its gradient back."""

    def __init__(self, source: Any, device: torch.device) -> None:
        self.module = deepcopy(source).to(device)
        self._learned, self._device = list(_learned(self.module)), device

    def assign(self, values: FloatArray) -> None:
        done = 0
        for _, tensor, constraint in self._learned:
            own = values[done : (done := done + tensor.numel())].reshape(tensor.shape)
            given = to_tensor(own, self._device)
            if constraint is not None:  # A numerical derivative may step over a bound.
                given = given.clamp(constraint.lower_bound, constraint.upper_bound)
            tensor.data = given.log() if constraint is None else constraint.inverse_transform(given)
            tensor.grad = None

    def gradient(self) -> FloatArray:
        """Return what `backward` left, by the logarithm of each slot."""
        parts = [np.empty(0)]
        for _, tensor, constraint in self._learned:
            slope = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
            if constraint is not None:
                with torch.enable_grad():
                    raw = tensor.detach().requires_grad_()
                    slope = (
                        slope / torch.autograd.grad(constraint.transform(raw).log().sum(), raw)[0]
                    )
            parts.append(to_array(slope).ravel())
        return np.concatenate(parts)


class AdoptedKernel(LibraryKernel):
    library = "gpytorch"

    def __init__(self, given: Any) -> None:
        if not isinstance(given, gk.Kernel):
            raise BackendError(f"kernel must be an instance of a GPyTorch kernel, not {given!r}.")
        with exactly():
            source = deepcopy(given).to(_CPU, torch.float64).train()
            super().__init__(type(given).__name__, source, _slots(source))
            vars(self)["_link"] = ModuleLink(source, _CPU)

    def covariances(self, values: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
        with exactly():  # Its lock also guards the link.
            (link := vars(self)["_link"]).assign(values)
            return to_array(to_dense(link.module(to_tensor(a, _CPU), to_tensor(b, _CPU))))


def _slots(source: Any) -> Iterator[Slot]:
    priors = {}
    for path, module, prior, closure, _ in source.named_priors():
        owner, _, name = path.rpartition(".")
        raw = f"raw_{name.removesuffix('_prior')}"
        if not (hasattr(module, raw) and closure(module).equal(getattr(module, raw[4:]))):
            raise BackendError(f"The prior {path} must be on one parameter, and named after it.")
        priors[f"{owner}.{raw}".lstrip(".")] = prior
    for path, tensor, constraint in _learned(source):
        if constraint is None and path in priors:
            raise BackendError(f"{path} can have a prior only if it is constrained to be positive.")
        owner, _, name = path.rpartition(".")
        kind = _KINDS.get(name := name.removeprefix("raw_"), Kind.CUSTOM)
        if kind is Kind.LENGTH and isinstance(source.get_submodule(owner), gk.PeriodicKernel):
            kind = Kind.WIDTH
        values = to_array(tensor if constraint is None else constraint.transform(tensor))
        label = path if constraint is None else f"{owner}.{name}".lstrip(".")
        each = _in_scipy(priors[path], values.shape) if path in priors else None
        yield from slots_of(label, values, _limits(constraint), kind, _inputs(source, owner), each)


def _inputs(module: Any, path: str) -> Sequence[int] | None:
    """Return the columns of the innermost kernel on a path that selects any."""
    inputs = None
    for step in ("", *path.split(".")):
        module = module.get_submodule(step)
        if (active := getattr(module, "active_dims", None)) is not None:
            inputs = active.tolist()
    return inputs


def _in_scipy(prior: Any, shape: tuple[int, ...]) -> list[Any]:
    """Return the prior of each element of a parameter."""
    if type(prior) not in _PRIORS or getattr(prior, "_transform", None) is not None:
        raise BackendError(
            f"The prior {type(prior).__name__} is not supported. These are, without a transform: "
            f"{', '.join(each.__name__ for each in _PRIORS)}."
        )
    names, make = _PRIORS[type(prior)]
    arguments = (np.broadcast_to(to_array(getattr(prior, name)), shape).ravel() for name in names)
    return [make(*map(float, each)) for each in zip(*arguments, strict=True)]
