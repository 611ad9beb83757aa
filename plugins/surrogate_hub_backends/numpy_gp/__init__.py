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
        capabilities=[
            Capability.CONSTANT_NOISE,
            Capability.KNOWN_NOISE,
            Capability.ROW_NOISE,
            Capability.VARYING_NOISE,
            Capability.GRADIENT_OBSERVATIONS,
            Capability.PRIORS,
            Capability.REPLICATES,
            Capability.EXACT,
            Capability.THREAD_SAFE,
            Capability.QUICK_MEAN,
            Capability.QUICK_GRADIENT,
            Capability.COVARIANCE,
            Capability.LIKELIHOOD,
            Capability.LEAVE_ONE_OUT,
            Capability.GRADIENTS,
            Capability.CONDITIONING,
            Capability.HYPERPARAMETERS,
            Capability.SAVING,
            Capability.EXPORT,
        ],
        kernels=[*KERNEL_NAMES, "Subclass"],
        means=MEANS,
    )
