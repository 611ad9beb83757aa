"""The `sklearn` backend: scikit-learn's GaussianProcessRegressor."""

from collections.abc import Callable

from surrogate_hub.contract import MEANS, Capability, hookimpl
from surrogate_hub.kernels import KERNEL_NAMES
from surrogate_hub_backends.library_gp import CAPABILITIES


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "sklearn",
        "surrogate_hub_backends.sklearn_gp.backend:SklearnGP",
        description="Exact Gaussian process by scikit-learn",
        capabilities=CAPABILITIES | {Capability.ROW_NOISE, Capability.THREAD_SAFE},
        kernels=KERNEL_NAMES,
        means=MEANS,
        requires=["sklearn"],
        install='pip install "surrogate-hub[sklearn]"',
    )
