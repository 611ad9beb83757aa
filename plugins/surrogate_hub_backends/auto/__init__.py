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
        description="Ensemble of GPs on learned features, with interval calibration; the default",
        capabilities=[
            Capability.CONSTANT_NOISE,
            Capability.KNOWN_NOISE,
            Capability.ROW_NOISE,
            Capability.VARYING_NOISE,
            Capability.GRADIENT_OBSERVATIONS,
            Capability.GROUPS,
            Capability.REPLICATES,
            Capability.THREAD_SAFE,
            Capability.QUICK_MEAN,
            Capability.QUICK_GRADIENT,
            Capability.COVARIANCE,
            Capability.LIKELIHOOD,
            Capability.LEAVE_ONE_OUT,
            Capability.HELD_OUT,
            Capability.GRADIENTS,
            Capability.CONDITIONING,
            Capability.HYPERPARAMETERS,
            Capability.SAVING,
            Capability.EXPORT,
            Capability.PRIORS,
        ],
        kernels=[*KERNEL_NAMES, "Subclass"],
        means=MEANS,
        stages=STAGES,
    )
