"""emcee and surmise. Each returns (steps, chains, d) draws, with the burn-in dropped."""

from collections.abc import Callable
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub_benchmarks.study import Stopwatch

_WALKERS, _CANDIDATES = 128, 2000


def by_emcee(
    log_likelihood: Callable[[FloatArray], FloatArray],
    inputs: int,
    seed: int,
    length: int = 1,
    candidates: int = _CANDIDATES,
) -> FloatArray:
    """Vectorised, started at the best of many points, and with differential evolution's moves.

    Those mix several times faster than its default, and a whole step can jump between modes.
    """
    import emcee

    def log_posterior(unit: FloatArray) -> FloatArray:
        values, inside = np.full(len(unit), -np.inf), (np.abs(unit - 0.5) < 0.5).all(axis=1)
        if inside.any():
            values[inside] = log_likelihood(unit[inside])
        return values

    starts = np.random.default_rng(seed).random((candidates, inputs))
    starts = starts[np.argsort(-log_posterior(starts))[:_WALKERS]]
    moves = [(emcee.moves.DEMove(), 0.9), (emcee.moves.DEMove(gamma0=1.0), 0.1)]
    sampler = emcee.EnsembleSampler(_WALKERS, inputs, log_posterior, moves=moves, vectorize=True)
    sampler.random_state = np.random.RandomState(seed).get_state()
    burn_in = 40 * inputs
    state = sampler.run_mcmc(starts, burn_in // 2)
    # A walker that is stranded far below the rest would stay there, so it joins one of them.
    is_lost = state.log_prob < np.median(state.log_prob) - 5 - inputs
    for part in (state.coords, state.log_prob):
        part[is_lost] = part[~is_lost][: is_lost.sum()]
    sampler.run_mcmc(state, burn_in // 2 + 4 * length * burn_in)
    return np.asarray(sampler.get_chain(discard=burn_in))


def by_surmise(
    x: FloatArray, y: FloatArray, values: FloatArray, error: float, seed: int, clock: Stopwatch
) -> FloatArray:
    """Its emulator with gradients, its Woodbury likelihood, and its tempered Langevin chains."""
    import surmise
    from surmise.calibration import calibrator
    from surmise.emulation import emulator

    surmise.set_RNG(rng := np.random.default_rng(seed))

    class Uniform:
        @staticmethod
        def lpdf(unit: FloatArray) -> Any:
            return np.where((np.abs(unit - 0.5) < 0.5).all(axis=1, keepdims=True), 0.0, -np.inf)

        @staticmethod
        def lpdf_grad(unit: FloatArray) -> FloatArray:
            return np.zeros(unit.shape)

        @staticmethod
        def rnd(count: int) -> FloatArray:
            return rng.random((count, x.shape[1]))

    # It refuses fewer than five values. Copies with that many times the variance say the same.
    copies = -(-5 // len(values))
    y, values, error = np.tile(y, copies), np.tile(values, copies), error * copies**0.5
    places, chains, steps = np.arange(len(values))[:, None], 16, 300
    fitted = emulator(places, x, y.T, method="PCGPwM", args={"epsilonPC": 1e-5})
    sampling = {"sampler": "PTLMC", "theta0": None, "nTemperatures": 8, "maxTemperature": 30}
    sampling |= {"nChains": chains, "samplesPerChain": steps, "nSamples": chains * steps}
    with clock:
        found = calibrator(
            places,
            values,
            np.full(len(values), error**2),
            Uniform,
            sampling | {"verbose": False},
            fitted,
            "directbayeswoodbury",
        )
    return np.asarray(found.info["thetarnd"]).reshape(chains, steps, -1).swapaxes(0, 1)


def effective_samples(chains: FloatArray) -> float:
    """Return the least over the inputs, by emcee's autocorrelation times."""
    import emcee

    moved = chains[:, np.ptp(chains[..., 0], axis=0) > 0]
    return float(moved[..., 0].size / max(emcee.autocorr.integrated_time(moved, tol=0).max(), 1))
