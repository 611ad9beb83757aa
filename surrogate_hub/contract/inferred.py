"""What an unregistered class offers: what it declares, or else what its code shows."""

import inspect
from collections.abc import Collection
from numbers import Number
from typing import Any

from surrogate_hub.contract.means import MEANS
from surrogate_hub.contract.protocol import Capability
from surrogate_hub.kernels import KERNEL_NAMES
from surrogate_hub.kernels.catalogue import SUBCLASS

FIT = "a method fit(self, x, y, *, rng, noise_variance=None)"
_METHODS = {
    Capability.QUICK_MEAN: "predict_mean",
    Capability.QUICK_GRADIENT: "mean_with_gradient",
    Capability.COVARIANCE: "covariance",
    Capability.DRAWS: "sample",
    Capability.LIKELIHOOD: "log_likelihood",
    Capability.LEAVE_ONE_OUT: "leave_one_out",
    Capability.HELD_OUT: "held_out",
    Capability.GRADIENTS: "gradients",
    Capability.CONDITIONING: "condition",
    Capability.HYPERPARAMETERS: "hyperparameters",
    Capability.SAVING: "state",
    Capability.EXPORT: "describe",
}


def declared(backend: type, name: str) -> Collection[str] | None:
    """Return a list on the class. An option of that name, such as `stages: int = 3`, is none."""
    given = getattr(backend, name, None)
    if not isinstance(given, Collection) or name in inspect.signature(backend).parameters:
        return None
    return [given] if isinstance(given, str) else given


def registration(backend: Any) -> dict[str, Any]:
    """Return the arguments of `register`. Undeclared, every method counts until a fit shows."""
    options = inspect.signature(backend).parameters

    def takes(name: str) -> bool:
        # A default such as noise=0.1 or kernel="rbf" shows an option of the class's own making.
        return name in options and not isinstance(options[name].default, Number | str)

    capabilities = set(_METHODS)
    if takes("noise"):
        capabilities |= {Capability.CONSTANT_NOISE, Capability.KNOWN_NOISE}
    if "groups" in inspect.signature(backend.fit).parameters:
        capabilities.add(Capability.GROUPS)
    shown: dict[str, Any] = {
        "capabilities": capabilities,
        "kernels": [*KERNEL_NAMES, SUBCLASS] if takes("kernel") else [],
        "means": MEANS if "mean" in options and options["mean"].default in MEANS else [],
        "stages": [],
    }
    stated = {name: given for name in shown if (given := declared(backend, name)) is not None}
    return shown | stated | {"description": (backend.__doc__ or "").strip().partition("\n")[0]}


def lacking(posterior: Any) -> set[Capability]:
    """Return the capabilities whose method a posterior does not have."""
    return {each for each, name in _METHODS.items() if not callable(getattr(posterior, name, None))}
