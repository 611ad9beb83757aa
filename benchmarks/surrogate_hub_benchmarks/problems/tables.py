"""Real tables, read in place from the data folder."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.seeds import stream
from surrogate_hub.tables import Table, read_table
from surrogate_hub_benchmarks.problems.problem import Problem, Split

_AUTOINJECTOR_INPUTS = (
    *("mu", "fill_volume", "hGap0", "lNeedle", "dNeedle"),
    *("FSpring0", "kSpring", "kappa5", "kappa6", "kappa7"),
)
_AUTOINJECTOR_OUTPUTS = {
    "displacement": "Needle displacement (m)",
    "log-time": "Injection time (s)",
    "log-acceleration": "max. acceleration (m/s^2)",
    "deceleration": "max. deceleration (m/s^2)",
}


@cache
def _table(path: Path) -> Table:
    return read_table(path)


def _columns(path: Path, *names: str) -> FloatArray:
    """Return the named columns or, by default, all but "fold". The output comes last."""
    table = _table(path)
    names = names or tuple(name for name in table.names if name != "fold")
    return np.column_stack([table.numbers(name) for name in names])


def _split(train: FloatArray, test: FloatArray) -> Split:
    return Split(train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


def _setting_ranks(runs: FloatArray) -> IntArray:
    return np.unique(runs[:, :-1], axis=0, return_inverse=True)[1].ravel()


def _some_settings(runs: FloatArray, size: int, seed: int) -> FloatArray:
    """Return up to `size` runs, taken a whole setting at a time in a random order."""
    ranks = _setting_ranks(runs)
    turns = stream(seed).permutation(ranks.max() + 1)[ranks]
    return runs[np.argsort(turns, kind="stable")[:size]]


def _autoinjector(output: str, size: int, seed: int, *paths: Path) -> Split:
    names = (*_AUTOINJECTOR_INPUTS, _AUTOINJECTOR_OUTPUTS[output])
    train, test = (_columns(path, *names) for path in paths)
    if output.startswith("log-"):
        train[:, -1], test[:, -1] = np.log(train[:, -1]), np.log(test[:, -1])
    # Seed 0 is what `fit --rows N` takes.
    return _split(_some_settings(train, size, seed) if seed else train[:size], test)


def _own_test_set(size: int, seed: int, train: Path, test: Path) -> Split:
    return _split(_some_settings(_columns(train), size, seed), _columns(test))


def _random_holdout(size: int, seed: int, path: Path) -> Split:
    """Train on at most three quarters: a tenth of a small table is too few to judge coverage."""
    runs = stream(seed).permutation(_columns(path))
    return _split(*np.split(runs, [min(size, len(runs) * 3 // 4)]))


def _given_fold(size: int, seed: int, path: Path) -> Split:
    runs, held = _columns(path), _table(path).numbers("fold") == seed % 10
    return _split(_some_settings(runs[~held], size, seed), runs[held])


def _ranked_fold(folds: int, size: int, seed: int, path: Path) -> Split:
    runs = _columns(path)
    held = _setting_ranks(runs) % folds == seed % folds
    return _split(_some_settings(runs[~held], size, seed), runs[held])


PROBLEMS = (
    *(
        Problem(
            f"autoinjector-{output}",
            f"Finite-element model: {column}",
            1000,
            partial(_autoinjector, output),
            ("autoinjector/training_data.xlsx", "autoinjector/test_data.xlsx"),
        )
        for output, column in _AUTOINJECTOR_OUTPUTS.items()
    ),
    *(
        Problem(name, "Small UCI table", 500, _random_holdout, (f"uci/{name}.csv.gz",))
        for name in ("yacht", "energy", "concrete", "airfoil")
    ),
    *(
        Problem(name, "Large UCI table, ten folds", 50_000, _given_fold, (f"uci/{name}.csv.gz",))
        for name in ("kin40k", "protein")
    ),
    *(
        Problem(name, description, size, partial(_ranked_fold, folds), (f"stochastic/{name}.csv",))
        for name, description, size, folds in (
            ("mcycle", "Motorcycle crashes, ten folds", 133, 10),
            ("sir", "Epidemic simulator, five folds", 10_743, 5),
        )
    ),
    Problem(
        "ato",
        "Assemble-to-order inventory simulator",
        5594,
        _own_test_set,
        ("stochastic/ato_train.csv.gz", "stochastic/ato_test.csv.gz"),
    ),
)
