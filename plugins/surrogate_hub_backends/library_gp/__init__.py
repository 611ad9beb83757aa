"""What the adapters of other GP libraries share. It imports none of those libraries."""

from surrogate_hub.contract import Capability

CAPABILITIES = frozenset(
    {
        Capability.CONSTANT_NOISE,
        Capability.KNOWN_NOISE,
        Capability.PRIORS,
        Capability.REPLICATES,
        Capability.EXACT,
        Capability.COVARIANCE,
        Capability.LIKELIHOOD,
        Capability.LEAVE_ONE_OUT,
        Capability.CONDITIONING,
        Capability.HYPERPARAMETERS,
        Capability.SAVING,
        Capability.EXPORT,
    }
)
