"""Everything that a backend is written against."""

from surrogate_hub.contract.field import NoiseField
from surrogate_hub.contract.means import MEANS, mean_basis, mean_terms
from surrogate_hub.contract.protocol import (
    CONTRACT_VERSION,
    Capability,
    CapablePosterior,
    Hyperparameters,
    Moments,
    Posterior,
    State,
    Surrogate,
)
from surrogate_hub.contract.registry import BackendInfo, backends, hookimpl
from surrogate_hub.contract.replicates import Settings
from surrogate_hub.contract.search import SearchSpace

__all__ = [
    "CONTRACT_VERSION",
    "MEANS",
    "BackendInfo",
    "Capability",
    "CapablePosterior",
    "Hyperparameters",
    "Moments",
    "NoiseField",
    "Posterior",
    "SearchSpace",
    "Settings",
    "State",
    "Surrogate",
    "backends",
    "hookimpl",
    "mean_basis",
    "mean_terms",
]
