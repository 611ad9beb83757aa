"""The `auto` backend: an ensemble of GPs, some on learned features, weighed on held-out runs."""

from collections.abc import Callable

from surrogate_hub.contract import MEANS, Capability, hookimpl
from surrogate_hub.contract.registry import STAGES
from surrogate_hub.kernels import KERNEL_NAMES


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "auto",
        "surrogate_hub_backends.auto.backend:Auto",
        description="Calibrated ensemble of GPs on learned features; the default",
        capabilities=set(Capability)
        - {
            Capability.EXACT,
            Capability.DRAWS,
        },
        kernels=KERNEL_NAMES,
        means=MEANS,
        stages=STAGES,
    )
