"""Small tables that several test modules use."""

import tracemalloc

import numpy as np
import pandas as pd


def smooth(x):
    return np.sin(4 * x[:, 0]) + np.cos(3 * x[:, 1]) * (0.5 + x[:, 0])


def bump(a, b, width=0.5):
    """A custom kernel. A saved model depends on it, so never change it."""
    return np.exp(-((a[:, None] - b) ** 2).sum(axis=-1) / width)


def noisy_runs(n=40, noise=0.1, seed=0, d=2):
    rng = np.random.default_rng(seed)
    x = rng.random((n, d))
    return x, smooth(x) + noise * rng.standard_normal(n)


def inner_points(m=7, d=2):
    return np.random.default_rng(99).uniform(0.15, 0.85, (m, d))


def mixed_frames(n=60, seed=0):
    """Two numbers in awkward units and a category; one plain and one positive output."""
    rng = np.random.default_rng(seed)
    u = rng.random((n, 2))
    alloy = rng.choice(["brass", "iron", "zinc"], n)
    offset = pd.Series(alloy).map({"brass": 0.0, "iron": 1.0, "zinc": -0.5}).to_numpy()
    x = pd.DataFrame({"pressure": 1e5 + 2e6 * u[:, 0], "gap": 1e-5 * u[:, 1], "alloy": alloy})
    force = 100 * (smooth(u) + offset) + 3 * rng.standard_normal(n)
    time = np.exp(2 * u[:, 0] - u[:, 1] + offset + 0.2 * rng.standard_normal(n))
    return x, pd.DataFrame({"force": force, "time": time})


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
