"""The main job, from a fit to its report, against the bare fits of a scikit-learn GP."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub_benchmarks.baselines import fit_baseline
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study

_TEST_RUNS = 1500


class _Split(NamedTuple):
    x: FloatArray
    y: FloatArray
    x_test: FloatArray
    y_test: FloatArray


def _drawn(inputs: int, outputs: int, size: int, seed: int, path: Path) -> _Split:
    """Take the table's last columns. Seed 0 has its first rows, as `fit --rows` does."""
    table = sh.read_table(path)
    columns = range(len(table.names))[-inputs - outputs :]
    runs = np.column_stack([table.numbers(j) for j in columns])
    runs = stream(seed).permutation(runs) if seed else runs
    train, test = runs[:size], runs[size : size + _TEST_RUNS]
    return _Split(train[:, :inputs], train[:, inputs:], test[:, :inputs], test[:, inputs:])


def _ours(runs: _Split, size: int, seed: int, **options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, Stopwatch() as whole:
        with Stopwatch() as fitting:
            model = sh.fit(runs.x, runs.y, seed=seed, **options)
        found = sh.diagnose(model)
        sh.write_report(found, Path(folder, "report.html"))
    tested = sh.validate(model, runs.x_test, runs.y_test)
    return {
        "seconds": whole.seconds,
        "cpu_seconds": whole.cpu_seconds,
        "fit_seconds": fitting.seconds,
        "crps": found.scores.crps / tested.crps,
        "coverage": 100 * (found.scores.coverage - tested.coverage),
    }


def _scikit_learn(kernel: str, runs: _Split, size: int, seed: int) -> dict[str, Any]:
    with Stopwatch() as watch:
        for y in runs.y.T:
            fit_baseline("scikit-learn", runs.x, y, seed, kernel=kernel, starts=1)
    return {"seconds": watch.seconds, "cpu_seconds": watch.cpu_seconds}


def _problem(name: str, path: str, inputs: int, outputs: int) -> Problem:
    description = f"{inputs} inputs and {outputs} outputs"
    return Problem(name, description, 500, partial(_drawn, inputs, outputs), files=(path,))


_SKLEARN = ("sklearn.gaussian_process",)
STUDY = Study(
    problems=[
        _problem("autoinjector", "autoinjector/training_data.xlsx", 10, 4),
        _problem("bwr-core", "simulators/bwr_core/runs.csv", 9, 5),
        _problem("rod-ejection", "simulators/rod_ejection/runs.csv", 4, 4),
    ],
    methods={
        "auto": Ours(_ours),
        "auto, folds=5": Ours(partial(_ours, folds=5)),
        "scikit-learn RBF": Peer(partial(_scikit_learn, "rbf"), _SKLEARN),
        "scikit-learn Matérn": Peer(partial(_scikit_learn, "matern52"), _SKLEARN),
    },
    figures={
        "seconds": Figure("time (s)", is_time=True),
        "cpu_seconds": Figure("CPU (s)", is_time=True),
        "fit_seconds": Figure("of which the fit (s)", better=None, is_time=True),
        "crps": Figure("CRPS, cross-validated ÷ tested", better=1.0),
        "coverage": Figure("coverage, cross-validated less tested (points)", 0.0, pool="mean"),
    },
)
