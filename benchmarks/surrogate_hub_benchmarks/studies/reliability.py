"""Failure probabilities from a loop whose goal is the threshold."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import surrogate_hub as sh
from surrogate_hub_benchmarks.problems.limit_states import LIMIT_STATES, LimitState
from surrogate_hub_benchmarks.study import Figure, Ours, Problem, Stopwatch, Study

# Half of what AK-MCS takes, where that is known: 103 and 60 runs (jclugor/ak-mcs).
_RUNS = {"four_branch": 51, "oscillator": 30}


def through_a_loop(problem: LimitState, runs: int, seed: int, **options: Any) -> dict[str, float]:
    distributions, function, reference = problem
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), Stopwatch() as clock:
        warnings.simplefilter("ignore", sh.SurrogateWarning)
        path, options = Path(folder, "runs.csv"), {"goal": "threshold", "threshold": 0, **options}
        study = sh.loop(lambda x: function(*x), distributions, runs, path, seed=seed, **options)
        found = sh.reliability(study.model, distributions, below=0, seed=seed)
    lower, upper = found.interval
    return {
        "error": 100 * abs(found.probability / reference - 1),
        "holds": 100 * (lower <= reference <= upper),
        "half_width": 50 * (upper - lower) / reference,
        "runs": len(study.runs),
        "step_s": clock.seconds / len(study.runs),
    }


def _draw(name: str, size: int, seed: int) -> LimitState:
    return LIMIT_STATES[name]


STUDY = Study(
    problems=[
        Problem(
            name,
            f"{len(each.distributions)} inputs, probability {each.probability:.2g}",
            _RUNS.get(name, 100),
            partial(_draw, name),
        )
        for name, each in LIMIT_STATES.items()
    ],
    methods={
        "loop": Ours(through_a_loop),
        "loop in batches of 5": Ours(partial(through_a_loop, batch=5)),
    },
    figures={
        "error": Figure("median error (%)", pool="median", floor=0.1),
        "holds": Figure("95% intervals that hold (%)", better=95.0, pool="mean"),
        "half_width": Figure("their half-width (%)", pool="median"),
        "runs": Figure("runs", pool="median"),
        "step_s": Figure("time a run (s)", is_time=True),
    },
)
