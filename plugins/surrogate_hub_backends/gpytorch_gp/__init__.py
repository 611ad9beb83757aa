"""The `gpytorch` backend: GPyTorch's exact and inducing-point models."""

from collections.abc import Callable

from surrogate_hub.contract import MEANS, Capability, hookimpl
from surrogate_hub.kernels import KERNEL_NAMES
from surrogate_hub_backends.library_gp import CAPABILITIES


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "gpytorch",
        "surrogate_hub_backends.gpytorch_gp.backend:GPyTorchGP",
        description="Exact or inducing-point Gaussian process by GPyTorch",
        capabilities=CAPABILITIES | {Capability.ROW_NOISE, Capability.GRADIENTS},
        kernels=set(KERNEL_NAMES) - {"Custom"},
        kernel_library="gpytorch",
        means=MEANS,
        requires=["gpytorch"],
        install='pip install "surrogate-hub[gpytorch]"',
    )
