"""`infer`: its posterior against the simulator's own, its intervals, its speed, and real data."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub_benchmarks.studies.inference import measured, peers
from surrogate_hub_benchmarks.studies.inference.simulators import TOYS, Toy
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study

_TRUTHS = 10  # For each seed, which also draws the runs.


def _experiment(toy: Toy, seed: int) -> FloatArray:
    return toy.experiment(np.random.default_rng([seed, 1]))[1]


def _normal(toy: Toy, values: FloatArray, predicted: FloatArray) -> FloatArray:
    return -np.sum((predicted.reshape(-1, len(values)) - values) ** 2, axis=1) / (2 * toy.error**2)


def _judged(toy: Toy, seed: int, draws: FloatArray, effective: float, clock: Stopwatch) -> Any:
    """Compare with long chains through the simulator itself, in the worst input."""
    values = _experiment(toy, seed)
    exact = peers.by_emcee(lambda u: _normal(toy, values, toy(u)), toy.inputs, seed, 4, 100_000)
    exact, draws = exact.reshape(-1, toy.inputs), draws.reshape(-1, toy.inputs)
    return {
        "shift": np.max(np.abs(draws.mean(axis=0) - exact.mean(axis=0)) / exact.std(axis=0)),
        "spread": 100 * np.max(np.abs(draws.std(axis=0) / exact.std(axis=0) - 1)),
        "effective": effective,
        "rate": effective / clock.seconds,
        "cpu_rate": effective / clock.cpu_seconds,
    }


def ours(toy: Toy, size: int, seed: int) -> Any:
    model, table = toy.model(size, seed), toy.table(_experiment(toy, seed))
    with Stopwatch() as clock:
        found = sh.infer(model, table, toy.error, toy.priors, seed=seed)
        draws = found.samples.to_numpy()
    return _judged(toy, seed, draws, min(found.effective_samples.values()), clock)


def emcee_on_medians(toy: Toy, size: int, seed: int) -> Any:
    """The model's quickest call, which leaves the surrogate's error out."""
    model, values = toy.model(size, seed), _experiment(toy, seed)
    with Stopwatch() as clock:
        chains = peers.by_emcee(
            lambda u: _normal(toy, values, model(toy.rows(u))), toy.inputs, seed
        )
    return _judged(toy, seed, chains, peers.effective_samples(chains), clock)


def surmise(toy: Toy, size: int, seed: int) -> Any:
    """It needs every setting at each of its points, so it is given that many more runs."""
    x, clock = toy.design(size, seed)[:, : toy.inputs], Stopwatch()
    chains = peers.by_surmise(x, toy(x), _experiment(toy, seed), toy.error, seed, clock)
    return _judged(toy, seed, chains, peers.effective_samples(chains), clock)


def coverage(toy: Toy, size: int, seed: int) -> Any:
    model, rng, held, refused = toy.model(size, seed), np.random.default_rng([seed, 2]), [], []
    for each in range(_TRUTHS):
        truth, values = toy.experiment(rng)
        with warnings.catch_warnings(action="ignore", category=sh.SurrogateWarning):
            found = sh.infer(
                model, toy.table(values), toy.error, toy.priors, samples=1600, seed=each
            )
        lower, upper = found.interval(0.9)
        held.append(100 * np.mean((lower <= truth) & (truth <= upper)))
        refused.append(100.0 * (not found.matches))
    return {"coverage": held, "refused": refused}


def matched(real: measured.Real, size: int, seed: int, discrepancy: bool) -> Any:
    model = sh.fit(real.x, real.y, seed=seed)
    with Stopwatch() as clock, warnings.catch_warnings(action="ignore"):
        found = sh.infer(
            model, *real[2:5], constraints=real.constraints, discrepancy=discrepancy, seed=seed
        )
    residuals = found.residuals
    return {
        "chi_square": found.fit.chi_square / len(residuals),
        "p_value": found.p_value,
        "misfit": np.sqrt(
            np.mean(((residuals.measured - residuals.predicted) / residuals.error) ** 2)
        ),
        "r_hat": max(found.r_hat.values()),
        "effective": min(found.effective_samples.values()),
        "seconds": clock.seconds,
    }


def _real(read: Callable[..., Any], description: str, size: int, *files: str) -> Problem:
    name = read.__name__
    paths = tuple(f"simulators/{name}/{each}" for each in files)
    return Problem(name, description, size, read, files=paths)


def _toy(toy: Toy, size: int, seed: int) -> Toy:
    return toy


STUDY = Study(
    problems=[
        *(
            Problem(name + suffix, f"{toy.description}; {quality}", size, partial(_toy, toy))
            for name, toy in TOYS.items()
            for suffix, quality, size in zip(
                ("", "_poor"), ("a good surrogate", "a poor surrogate"), toy.runs, strict=True
            )
        ),
        _real(measured.al5083_flyer, "Three plate impacts", 300, "runs.csv.gz", "measured.csv"),
        _real(measured.cu_flyer, "A copper plate's velocity", 300, "runs.csv.gz", "measured.csv"),
        _real(
            measured.jetscape_raa, "Jet quenching, in six curves", 70, "runs.csv", "measured.csv"
        ),
        _real(measured.rat_heart, "A rat's heart", 119, "runs8_sham.csv", "measured_sham.csv"),
        _real(measured.ball_drop, "A ball's times of fall", 40, "measured.csv"),
    ],
    methods={
        "infer": Ours(ours, ("emcee", "pandas")),
        "emcee on our model": Peer(emcee_on_medians, ("emcee",)),
        "surmise": Peer(surmise, ("emcee", "surmise")),
        "infer, over truths": Ours(coverage),
        "infer, on measurements": Ours(partial(matched, discrepancy=False)),
        "infer, with discrepancy": Ours(partial(matched, discrepancy=True)),
    },
    figures={
        "shift": Figure("mean's error (std)", pool="mean"),
        "spread": Figure("spread's error (%)", pool="mean"),
        "rate": Figure("effective samples / s", "higher", is_time=True),
        "cpu_rate": Figure("effective samples / CPU s", "higher", is_time=True),
        "coverage": Figure("90% intervals hold (%)", 90.0, "mean"),
        "refused": Figure("said not to match (%)", pool="mean"),
        "chi_square": Figure("chi-square / value", None),
        "p_value": Figure("p", None, "median"),
        "misfit": Figure("RMS misfit / error", None),
        "r_hat": Figure("R-hat", None),
        "effective": Figure("effective samples", None),
        "seconds": Figure("time (s)", is_time=True),
    },
)
