"""Choosing runs for several objectives, under limits, and where runs fail."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks import optimisers
from surrogate_hub_benchmarks.problems.tasks import Task, cut_bowl, hidden, of_arch_opt, of_botorch
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study


def campaign(
    optimiser: Callable[[Task, int], optimisers.Choose], task: Task, size: int, seed: int
) -> dict[str, Any]:
    """Go on from the first design, and with the noise, that every method gets."""
    from scipy.stats import qmc

    x = qmc.LatinHypercube(task.inputs, rng=stream(seed, 0)).random(2 * task.inputs + 2)
    shocks = stream(seed, 1).standard_normal((size, len(task.noise) or 1)) * (task.noise or 0)
    choose, truth, spare, seconds = optimiser(task, seed), task.function(x), stream(seed, 2), []
    while len(x) < size:
        if np.isfinite(truth[:, 0]).sum() < 2:  # Too few to fit.
            new = spare.random((1, task.inputs))
        else:
            with Stopwatch() as step:
                new = choose(x, truth + shocks[: len(x)])[: size - len(x)]
            seconds.append(step.seconds)
        x, truth = np.vstack([x, new]), np.vstack([truth, task.function(new)])
    return scores(task, truth) | {"step_s": np.mean(seconds[1:])}


def scores(task: Task, truth: FloatArray) -> dict[str, float]:
    """Judge all the runs by their values without noise."""
    from moocore import hypervolume

    count, failed = task.objectives, np.isnan(truth[:, 0])
    losses = truth[~failed & (truth[:, count:] <= 0).all(axis=1), :count]
    if task.reference:
        reached = hypervolume(losses, ref=task.reference) if len(losses) else 0.0
        return {"shortfall": 1 - reached / task.optimum}
    regret = {"regret": float(losses.min(initial=np.inf) - task.optimum) / abs(task.optimum)}
    return regret | ({"failed": failed[2 * task.inputs + 2 :].sum()} if task.can_fail else {})


def _problem(name: str, description: str, size: int, task: Callable[[], Task], *needs: str) -> Any:
    return Problem(name, description, size, lambda size, seed: task(), requires=needs)


def _botorch(name: str, description: str, size: int, *arguments: Any, **options: Any) -> Any:
    return _problem(name, description, size, partial(of_botorch, *arguments, **options), "botorch")


def _arch_opt(name: str, description: str, size: int, *arguments: Any) -> Any:
    return _problem(name, description, size, partial(of_arch_opt, *arguments), "sb_arch_opt")


def _noisy() -> Task:
    return of_botorch("BraninCurrin")._replace(noise=(15.19, 0.63), batch=4)


def _hidden() -> Task:
    return hidden(of_botorch(*_GRAMACY))


_GRAMACY = ("ConstrainedGramacy", 0.599788)
_BOTORCH = ("botorch.acquisition", "botorch.optim", "gpytorch", "torch")

# The optima of sb-arch-opt's problems are from a random search, refined to 1e-7 of the ranges. The
# pressure vessel's cost rounds its thicknesses and its limits do not, so it goes below 6059.7.
STUDY = Study(
    problems=[
        _botorch("branin-currin", "Two objectives", 30, "BraninCurrin"),
        _botorch("branin-currin-limited", "The same, in a disc", 30, "ConstrainedBraninCurrin"),
        _problem("branin-currin-noisy", "With noise, in batches of four", 38, _noisy, "botorch"),
        _botorch("c2dtlz2", "A front in three pieces", 36, "C2DTLZ2", dim=4, num_objectives=2),
        _botorch("vehicle-safety", "Three objectives of a crash", 32, "VehicleSafety"),
        _botorch("gramacy", "Two limits, one wavy", 30, *_GRAMACY),
        _botorch("pressure-vessel", "Four limits", 40, "PressureVessel", 5633.95),
        _botorch("spring", "Four limits over decades", 40, "TensionCompressionString", 0.0126652),
        _botorch("speed-reducer", "Eleven limits", 32, "SpeedReducer", 2996.3482),
        _problem("cut-bowl-2d", "The optimum on a flat edge", 40, partial(cut_bowl, 2)),
        _problem("cut-bowl-4d", "The same with four inputs", 50, partial(cut_bowl, 4)),
        _problem("gramacy-hidden", "The optimum on a wavy edge", 40, _hidden, "botorch"),
        _arch_opt("alimo-edge", "Optima on the edges of islands", 40, "AlimoEdge", -1.04709489),
        _arch_opt("alimo", "Optima within islands", 40, "Alimo", -1.04740966),
        _arch_opt("hc-branin", "Runs fail outside a disc", 40, "HCBranin", -1.04740966),
        _arch_opt("tfaily-1", "Many optima, and an ellipse that fails", 40, "Tfaily01", -2.1843389),
    ],
    methods={
        "default": Ours(partial(campaign, optimisers.ours)),
        "default, with limits": Ours(partial(campaign, partial(optimisers.ours, is_told=True))),
        "BoTorch": Peer(partial(campaign, optimisers.botorch), _BOTORCH),
        "BoTorch, Bilog": Peer(partial(campaign, optimisers.botorch_bilog), _BOTORCH),
        "Optuna GP": Peer(partial(campaign, optimisers.optuna_gp), ("optuna", "torch")),
        "sb-arch-opt": Peer(partial(campaign, optimisers.arch_sbo), ("smt", "sb_arch_opt")),
    },
    figures={
        "shortfall": Figure("hypervolume shortfall", pool="median"),
        "regret": Figure("relative regret", pool="median", floor=1e-5),
        "failed": Figure("failed runs", pool="mean"),
        "step_s": Figure("step (s)", is_time=True),
    },
)
