"""Things to optimise that have several outputs, or runs that fail. Every input lies in [0, 1].

The first outputs are minimised, and the rest must stay at or below zero. A failed run gives NaN.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray


class Task(NamedTuple):
    """What is to be optimised.

    Attributes:
        optimum: The lowest value or, with a `reference` point, the largest hypervolume.
        noise: The standard deviation of each output's normal noise.
    """

    function: Callable[[FloatArray], FloatArray]
    inputs: int
    optimum: float
    reference: tuple[float, ...] = ()
    noise: tuple[float, ...] = ()
    batch: int = 1
    can_fail: bool = False

    @property
    def objectives(self) -> int:
        return len(self.reference) or 1


def of_botorch(name: str, optimum: float | None = None, **options: Any) -> Task:
    """Return one of BoTorch's test problems. Without an `optimum` it has several objectives."""
    import torch
    from botorch.test_functions import multi_objective, synthetic

    problem = getattr(multi_objective if optimum is None else synthetic, name)(**options)
    low, high = problem.bounds

    def function(x: FloatArray) -> FloatArray:
        rows = (low + torch.tensor(x) * (high - low)).clip(low, high)
        limited = (
            [-problem.evaluate_slack_true(rows)] if hasattr(problem, "num_constraints") else []
        )
        return torch.column_stack([problem.evaluate_true(rows), *limited]).numpy()

    if optimum is None:
        return Task(function, problem.dim, problem.max_hv, tuple(problem.ref_point.tolist()))
    return Task(function, problem.dim, optimum)


def of_arch_opt(name: str, optimum: float) -> Task:
    """Return one of sb-arch-opt's problems with hidden constraints."""
    from sb_arch_opt.problems import hidden_constraints

    problem = getattr(hidden_constraints, name)()

    def function(x: FloatArray) -> FloatArray:
        rows = problem.xl + x * (problem.xu - problem.xl)
        return problem.evaluate(rows, return_as_dictionary=True)["F"]

    return Task(function, problem.n_var, optimum, can_fail=True)


def cut_bowl(inputs: int) -> Task:
    """A bowl whose centre lies 0.2 beyond an oblique plane, past which runs fail."""

    def function(x: FloatArray) -> FloatArray:
        height = ((x - 0.6) ** 2).sum(axis=1, keepdims=True)
        return np.where((x - 0.6).sum(axis=1, keepdims=True) > -0.2 * inputs**0.5, np.nan, height)

    return Task(function, inputs, 0.04, can_fail=True)


def hidden(task: Task) -> Task:
    """Return the task in which a run that passes a limit fails, and so gives no hint of how far."""

    def function(x: FloatArray) -> FloatArray:
        y = task.function(x)
        return np.where((y[:, 1:] > 0).any(axis=1, keepdims=True), np.nan, y[:, :1])

    return task._replace(function=function, can_fail=True)
