"""The `hetgpy` backend: hetGPy's models of constant and of varying noise."""

from collections.abc import Callable

from surrogate_hub.contract import Capability, hookimpl
from surrogate_hub_backends.library_gp import CAPABILITIES

# Each kernel, and what hetGPy calls it.
COVTYPES = {"RBF": "Gaussian", "ProductMatern32": "Matern3_2", "ProductMatern52": "Matern5_2"}


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "hetgpy",
        "surrogate_hub_backends.hetgpy_gp.backend:HetGPyGP",
        description="Gaussian process with constant or varying noise by hetGPy",
        capabilities=CAPABILITIES | {Capability.VARYING_NOISE, Capability.THREAD_SAFE},
        kernels=COVTYPES,
        means=["constant", "zero"],
        requires=["hetgpy"],
        install='pip install "surrogate-hub[hetgpy]"',
    )
