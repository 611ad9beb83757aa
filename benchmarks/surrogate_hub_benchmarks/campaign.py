"""What is measured inside the process of a cell whose method chooses its own runs."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks.cell import Cell
from surrogate_hub_benchmarks.environment import environment
from surrogate_hub_benchmarks.planners import unit_cube
from surrogate_hub_benchmarks.problems.problem import Campaign


def measure(cell: Cell, drawn: tuple[Any, ...], report: Callable[..., None]) -> None:
    simulator, x, x_test = Campaign(*drawn)
    report(stage="the choice of runs", environment=environment(cell.method.libraries()))
    budget = cell.size
    if multiple := cell.method.options.get("hypercube"):
        budget *= multiple
        x = np.asarray(sh.design(unit_cube(x), budget, method="lhs", seed=cell.seed))
    shocks = stream(cell.seed, 1).standard_normal(budget)  # Each method's i-th run gets the same.
    planner = cell.method.planner(cell.task, cell.seed, simulator.noise_std is not None)
    steps: list[tuple[float, int]] = []  # Seconds, and runs chosen.
    cpu_started = time.process_time()
    y = simulator.run(x, shocks[: len(x)])
    while left := budget - len(x):
        started = time.perf_counter()
        new = planner.choose(x, y, left)
        seconds = time.perf_counter() - started
        _check(new, x.shape[1], left)
        steps.append((seconds, len(new)))
        y = np.append(y, simulator.run(new, shocks[len(x) :][: len(new)]))
        x = np.vstack([x, new])
    report(stage="the final fit", n=len(x), settings=len(np.unique(x, axis=0)))
    started = time.perf_counter()
    conclusion = planner.conclude(x, y)
    report(total_s=sum(each for each, _ in steps) + time.perf_counter() - started)
    report(total_cpu_s=time.process_time() - cpu_started)
    if warm := steps[1:]:
        report(step_s=sum(each for each, _ in warm) / sum(count for _, count in warm))
    if simulator.minimum is None:
        misses = conclusion.mean(x_test) - simulator.mean(x_test)
        name, error = "rmse", np.sqrt(np.mean(misses**2))
    else:
        best = x[[y.argmin()]] if simulator.noise_std is None else conclusion.best()
        name, error = "regret", simulator.mean(best).item() - simulator.minimum
    if not np.isfinite(error):  # A median would pass over it.
        raise ArithmeticError(f"its {name} is {error}")
    report(**{name: max(0.0, float(error))})


def _check(new: FloatArray, inputs: int, left: int) -> None:
    if new.shape[1:] != (inputs,) or not 0 < len(new) <= left:
        raise ValueError(f"it chose runs of shape {new.shape}, with {left} left")
    if not ((new >= 0) & (new <= 1)).all():
        raise ValueError("it chose a run outside the bounds")
