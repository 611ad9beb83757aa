"""Random generators that all derive from one seed."""

import numpy as np


def stream(seed: int, *key: int) -> np.random.Generator:
    """Return a generator that is independent of those with other keys."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
