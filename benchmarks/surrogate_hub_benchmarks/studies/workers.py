"""How busy `loop` keeps its workers, on an external program that takes 5 to 15 seconds."""

import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import surrogate_hub as sh
from surrogate_hub_benchmarks.study import Figure, Ours, Problem, Study

# It times itself, so that starting it counts as idle. Its duration is unrelated to its result.
_PROGRAM = """
import math, random, sys, time
start, x = time.time(), [*map(float, sys.argv[1:])]
time.sleep(random.Random(repr(x)).uniform(5, 15))
print("y =", sum((a - 0.3) ** 2 + math.sin(5 * a * b) / 4 for a, b in zip(x, x[1:] + x[:1])))
open("times", "w").write(f"{start} {time.time()}")
"""


class _Task(NamedTuple):
    goal: str
    inputs: int
    workers: int


def _busy(task: _Task, size: int, seed: int) -> dict[str, Any]:
    bounds = {f"x{i}": (0, 1) for i in range(task.inputs)}
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        (script := Path(name, "sleeper.py")).write_text(_PROGRAM)
        program = sh.Program([sys.executable, script, *(f"{{{each}}}" for each in bounds)])
        path, start = Path(name, "runs.csv"), time.time()
        sh.loop(program, bounds, size, path, goal=task.goal, workers=task.workers, seed=seed)
        end = time.time()
        runs = [[*map(float, each.read_text().split())] for each in Path(name).glob("*/*/times")]

    def share(until: float) -> float:
        return sum(min(b, until) - a for a, b in runs) / (task.workers * (until - start))

    return {"busy": share(end), "busy_while_runs_remain": share(max(runs)[0])}


def _problem(task: _Task, runs: int) -> Problem:
    description = f"{task.workers} workers {task.goal} a function of {task.inputs} inputs"
    return Problem(f"{task.goal}-{task.workers}", description, runs, lambda size, seed: task)


STUDY = Study(
    problems=[_problem(_Task("minimize", 6, 4), 40), _problem(_Task("learn", 4, 8), 96)],
    methods={"auto": Ours(_busy)},
    figures={
        "busy": Figure("busy, from the call to its return", "higher", "mean", is_time=True),
        "busy_while_runs_remain": Figure(
            "busy, until the last run starts", "higher", "mean", is_time=True
        ),
    },
)
