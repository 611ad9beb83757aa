"""The `numpy` backend: an exact Gaussian process on NumPy and SciPy alone."""

from collections.abc import Callable

from surrogate_hub.contract import MEANS, Capability, hookimpl
from surrogate_hub.kernels import KERNEL_NAMES


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "numpy",
        "surrogate_hub_backends.numpy_gp.backend:NumpyGP",
        description="Exact Gaussian process on NumPy and SciPy",
        capabilities=set(Capability) - {Capability.DRAWS, Capability.HELD_OUT},
        kernels=KERNEL_NAMES,
        means=MEANS,
    )
