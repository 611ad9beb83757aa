"""The `dmgp` backend: a deep Markov Gaussian process on PyTorch."""

from collections.abc import Callable

from surrogate_hub.contract import Capability, hookimpl


@hookimpl
def register_surrogates(register: Callable[..., None]) -> None:
    register(
        "dmgp",
        "surrogate_hub_backends.dmgp.backend:DeepGP",
        description="Deep Gaussian process with a sparse expansion, on PyTorch",
        capabilities={
            Capability.CONSTANT_NOISE,
            Capability.KNOWN_NOISE,
            Capability.ROW_NOISE,
            Capability.DRAWS,
            Capability.SAVING,
        },
        requires=["torch"],
        install='pip install "surrogate-hub[dmgp]"',
    )
