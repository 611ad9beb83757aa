"""The `gpjax` backend: GPJax's exact and inducing-point models."""

from collections.abc import Callable

from surrogate_hub.contract import MEANS, Capability, hookimpl
from surrogate_hub.kernels import KERNEL_NAMES
from surrogate_hub_backends.library_gp import CAPABILITIES


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "gpjax",
        "surrogate_hub_backends.gpjax_gp.backend:GPJaxGP",
        description="Exact or inducing-point Gaussian process by GPJax",
        capabilities=CAPABILITIES
        | {Capability.ROW_NOISE, Capability.GRADIENTS, Capability.THREAD_SAFE},
        kernels=set(KERNEL_NAMES) - {"Custom"},
        kernel_library="gpjax",
        means=MEANS,
        requires=["gpjax"],
        install='pip install "surrogate-hub[gpjax]"',
    )
