"""Coarse and fine runs together, against SMT's MFK and the fine runs alone."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import qmc

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study

_TEST_RUNS, _COARSE_PER_INPUT, _SPLITS = 500, 20, 4
Function = Callable[[FloatArray], FloatArray]


class Table(NamedTuple):
    """Each part is x and y. Errors are given over `spread`."""

    coarse: tuple[FloatArray, FloatArray]
    fine: tuple[FloatArray, FloatArray]
    test: tuple[FloatArray, FloatArray]
    spread: float


def _designs(low: Function, high: Function, inputs: int, seed: int) -> list[Table]:
    """Few fine runs and more, each among the coarse settings and apart from them."""
    rng, tables = np.random.default_rng(seed), []
    for count in (2 * inputs + 2, 5 * inputs + 2):
        for is_nested in (True, False):
            sizes = _COARSE_PER_INPUT * inputs, count, _TEST_RUNS
            cheap, dear, new = (qmc.LatinHypercube(inputs, rng=rng).random(n) for n in sizes)
            if is_nested:
                cheap[linear_sum_assignment(cdist(dear, cheap))[1]] = dear
            test = new, high(new)
            tables.append(Table((cheap, low(cheap)), (dear, high(dear)), test, test[1].std()))
    return tables


def _from_mf2(name: str, size: int, seed: int) -> list[Table]:
    # mf2 reads its own version through pkg_resources, which setuptools no longer has.
    stand_in: Any = SimpleNamespace(get_distribution=metadata.distribution)
    sys.modules.setdefault("pkg_resources", stand_in)
    pair = getattr(import_module("mf2"), name)
    corner, sides = np.array(pair.l_bound), np.subtract(pair.u_bound, pair.l_bound)
    low, high = (lambda u, f=f: f(corner + u * sides) for f in (pair.low, pair.high))
    return _designs(low, high, pair.ndim, seed)


def _response(u: FloatArray) -> FloatArray:
    return np.exp(np.sin(4 * u[:, 0]) * u[:, 1]) + u[:, 2] ** 2


_DECEIVERS: dict[str, Function] = {
    "unrelated": lambda u: np.cos(6 * u[:, 1] - 4 * u[:, 2]) * (1 + u[:, 0]),
    "misleading": lambda u: _response(u) + np.sin(9 * u[:, 0] * u[:, 2] + 6 * u[:, 1]),
    "half-wrong": lambda u: np.where(u[:, 0] < 0.5, _response(u), 3 - _response(u)),
}


def _deceiving(name: str, size: int, seed: int) -> list[Table]:
    return _designs(_DECEIVERS[name], _response, 3, seed)


def _matter_power(size: int, seed: int, *paths: Path) -> list[Table]:
    coarse, fine, test = ((v[:, :5], v[:, 5:]) for v in (pd.read_csv(p).to_numpy() for p in paths))
    return [Table(coarse, fine, test, np.sqrt(test[1].var(axis=0).mean()))]


def _indentation(size: int, seed: int, *paths: Path) -> list[Table]:
    """Each output alone, from half of the fine runs."""
    low, high = (pd.read_csv(path).to_numpy()[:, 1:] for path in paths)
    rng, tables = np.random.default_rng(seed), []
    for _ in range(_SPLITS):
        parts = low, *np.split(rng.permutation(high), [size])
        for j in range(3, 6):
            coarse, fine, test = ((part[:, :3], part[:, j]) for part in parts)
            tables.append(Table(coarse, fine, test, high[:, j].std()))
    return tables


Predicted = tuple[FloatArray, FloatArray, FloatArray]  # The mean, and the 95% interval.


def _scored(
    predict: Callable[[Table, int, Stopwatch], Predicted], tables: list[Table], size: int, seed: int
) -> dict[str, Any]:
    found = defaultdict(list)
    for table in tables:
        with warnings.catch_warnings(action="ignore"):
            mean, lower, upper = predict(table, seed, fitting := Stopwatch())
        y = table.test[1]
        found["rmse"].append(np.sqrt(np.mean((mean - y) ** 2)) / table.spread)
        found["coverage"].append(np.mean((lower <= y) & (y <= upper)))
        missed = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
        found["interval_score"].append(np.mean(upper - lower + 40 * missed) / table.spread)
        found["fit_s"].append(fitting.seconds)
    return found


def _linked(table: Table, seed: int, fitting: Stopwatch) -> Predicted:
    x, y = map(np.concatenate, zip(table.coarse, table.fine, strict=True))
    is_fine = np.arange(len(x)) >= len(table.coarse[0])
    with fitting:
        model = sh.fit(np.column_stack([is_fine, x]), y, fidelity={0: [0, 1]}, seed=seed)
    prediction = model.predict(table.test[0])
    return prediction.mean, *prediction.interval()


def _alone(table: Table, seed: int, fitting: Stopwatch) -> Predicted:
    with fitting:
        model = sh.fit(*table.fine, seed=seed)
    prediction = model.predict(table.test[0])
    return prediction.mean, *prediction.interval()


def _mfk(table: Table, seed: int, fitting: Stopwatch) -> Predicted:
    """One for each column, from its manual's start. Its default bound would bind in one input."""
    from smt.applications.mfk import MFK

    (cheap, low), (dear, high), (new, y) = table[:3]
    means, stds = np.empty((2, y.size // len(y), len(y)))
    for j, values in enumerate(zip(np.atleast_2d(low.T), np.atleast_2d(high.T), strict=True)):
        with fitting:
            search = {"theta0": [1.0] * new.shape[1], "theta_bounds": [1e-6, 100], "seed": seed}
            model = MFK(print_global=False, **search)
            model.set_training_values(cheap, values[0], name=0)
            model.set_training_values(dear, values[1])
            model.train()
        means[j] = model.predict_values(new)[:, 0]
        stds[j] = np.sqrt(np.abs(model.predict_variances(new)[:, 0]))
    mean, margin = means.T.reshape(y.shape), 1.96 * stds.T.reshape(y.shape)
    return mean, mean - margin, mean + margin


_MF2 = {
    "forrester": 1,
    "bohachevsky": 2,
    "booth": 2,
    "branin": 2,
    "currin": 2,
    "himmelblau": 2,
    "six_hump_camelback": 2,
    "park91a": 4,
    "park91b": 4,
    "hartmann6": 6,
    "borehole": 8,
}


def _files(folder: str, *names: str) -> tuple[str, ...]:
    return tuple(f"simulators/{folder}/{name}.csv" for name in names)


STUDY = Study(
    problems=[
        Problem(
            "matter-power",
            "A power spectrum of 49 values, from 50 coarse runs",
            3,
            _matter_power,
            files=_files("matter_power_mf", "low", "high", "test_high"),
        ),
        Problem(
            "indentation",
            "Three results of an indentation in 3D, from 100 runs in 2D",
            7,
            _indentation,
            files=_files("indentation_mf", "low_2d_fem", "high_3d_fem"),
        ),
        *(
            Problem(
                name.replace("_", "-"),
                f"mf2's {name}",
                _COARSE_PER_INPUT * inputs,
                partial(_from_mf2, name),
                requires=("mf2",),
            )
            for name, inputs in _MF2.items()
        ),
        *(
            Problem(name, f"Coarse runs that are {name}", 60, partial(_deceiving, name))
            for name in _DECEIVERS
        ),
    ],
    methods={
        "auto": Ours(partial(_scored, _linked)),
        "fine runs alone": Ours(partial(_scored, _alone)),
        "SMT MFK": Peer(partial(_scored, _mfk), ("smt",)),
    },
    figures={
        "rmse": Figure("RMSE", floor=1e-3),
        "coverage": Figure("95% coverage", 0.95, "mean"),
        "interval_score": Figure("interval score", floor=4e-3),
        "fit_s": Figure("fit (s)", is_time=True),
    },
)
