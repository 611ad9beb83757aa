"""Optimisers of several outputs: ours, and other libraries' as their manuals show.

An optimiser of a `Task` is given all the runs so far at each call, and returns the next.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.modelling import fit_for
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub_benchmarks.baselines import fit_botorch
from surrogate_hub_benchmarks.planners import unit_cube
from surrogate_hub_benchmarks.problems.tasks import Task

Choose = Callable[[FloatArray, FloatArray], FloatArray]


def ours(task: Task, seed: int, *, is_told: bool = False) -> Choose:
    """As at each turn of `sh.loop`. If `is_told` the reference point, it has that as limits."""

    def choose(x: FloatArray, y: FloatArray) -> FloatArray:
        names = [f"y{j + 1}" for j in range(y.shape[1])]
        goal: Any = dict.fromkeys(names[: task.objectives], "minimize")
        limits: Any = dict.fromkeys(names[task.objectives :], (None, 0))
        if is_told:
            limits |= {name: (None, end) for name, end in zip(goal, task.reference, strict=True)}
        wanted, bounds = Goal.read(names, goal, None, None, limits), unit_cube(x)
        results = dict(zip(names, y.T, strict=True))
        model = fit_for(wanted, InputSpace.of(bounds), x, results, seed=seed, progress=False)
        return sh.suggest(model, bounds, task.batch, goal=goal, limits=limits, seed=seed)

    return choose


def botorch(task: Task, seed: int) -> Choose:
    """qLogNEHVI, which is given the reference point, or log constrained expected improvement."""
    import torch
    from botorch.acquisition import analytic
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
    from botorch.models.model_list_gp_regression import ModelListGP
    from botorch.optim.optimize import optimize_acqf

    torch.manual_seed(seed)
    cube = torch.tensor([[0.0], [1.0]], dtype=torch.float64).repeat(1, task.inputs)

    def choose(x: FloatArray, y: FloatArray) -> FloatArray:
        # BoTorch maximises, so it is given -y, and the limits are lower ones.
        model = ModelListGP(*(fit_botorch(x, -each, bool(task.noise), cube) for each in y.T))
        limited = range(task.objectives, y.shape[1])
        limits: Any = dict.fromkeys(limited, (0.0, None))
        criterion: Any
        if task.reference:
            criterion = qLogNoisyExpectedHypervolumeImprovement(
                model,
                [-each for each in task.reference],
                torch.tensor(x),
                objective=IdentityMCMultiOutputObjective([*range(task.objectives)]),
                constraints=[lambda z, j=j: -z[..., j] for j in limited] or None,  # type: ignore[misc]
                prune_baseline=True,
            )
        elif (is_feasible := (y[:, 1:] <= 0).all(axis=1)).any():
            highest = torch.tensor(-y[is_feasible, 0].min())
            criterion = analytic.LogConstrainedExpectedImprovement(model, highest, 0, limits)
        else:
            criterion = analytic.LogProbabilityOfFeasibility(model, limits)
        chosen, _ = optimize_acqf(
            criterion, cube, task.batch, num_restarts=10, raw_samples=512, sequential=True
        )
        return chosen.numpy()

    return choose


def optuna_gp(task: Task, seed: int) -> Choose:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(
        seed=seed, n_startup_trials=0, deterministic_objective=not task.noise
    )
    study = optuna.create_study(directions=["minimize"] * task.objectives, sampler=sampler)
    running: list[Any] = []

    def ask() -> list[float]:
        running.append(trial := study.ask())
        return [trial.suggest_float(f"x{i}", 0, 1) for i in range(task.inputs)]

    def choose(x: FloatArray, y: FloatArray) -> FloatArray:
        for row in x[len(study.trials) :]:
            study.enqueue_trial({f"x{i}": value for i, value in enumerate(row)})
            ask()
        for trial, results in zip(running, y[-len(running) :].tolist(), strict=True):
            for j, value in enumerate(results[task.objectives :]):
                trial.set_constraint(str(j), value)
            study.tell(trial, results[: task.objectives])
        running.clear()
        return np.array([ask() for _ in range(task.batch)])

    return choose


def arch_sbo(task: Task, seed: int) -> Choose:
    """sb-arch-opt's default: kriging, and a random forest's chance of success of at least 25%."""
    import smt.surrogate_models  # noqa: F401  Imported first, it does without Numba.
    from pymoo.core.evaluator import Evaluator
    from pymoo.core.population import Population
    from pymoo.core.variable import Real
    from sb_arch_opt.algo.arch_sbo import get_arch_sbo_gp
    from sb_arch_opt.problems.problems_base import NoHierarchyProblemBase

    class Problem(NoHierarchyProblemBase):
        def _arch_evaluate(self, x: Any, _: Any, f_out: Any, *__: Any, **___: Any) -> None:
            f_out[:] = task.function(x)

        def might_have_hidden_constraints(self) -> bool:
            return True

    problem = Problem([Real(bounds=(0, 1)) for _ in range(task.inputs)])
    algorithm = get_arch_sbo_gp(problem).setup(problem, termination=("n_eval", 10**6), seed=seed)
    algorithm.ask()  # Its own first design, in place of which it is told the common one.

    def choose(x: FloatArray, y: FloatArray) -> FloatArray:
        new = x[len(algorithm.pop) if algorithm.is_initialized else 0 :]
        with warnings.catch_warnings(action="ignore"):
            algorithm.tell(Evaluator().eval(problem, Population.new(X=new)))
            return algorithm.ask().get("X")

    return choose


def botorch_bilog(task: Task, seed: int) -> Choose:
    """With the limited outputs under its `Bilog` transform, for those that span decades."""
    choose, first = botorch(task, seed), task.objectives
    return lambda x, y: choose(
        x, np.hstack([y[:, :first], np.sign(y[:, first:]) * np.log1p(np.abs(y[:, first:]))])
    )
