"""The time of a prediction, in Python, in an export and by command, against a scikit-learn GP."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.seeds import stream
from surrogate_hub.tables import write_csv
from surrogate_hub_benchmarks.problems import Split, tables
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Stopwatch, Study, median_seconds

_POINTS, _BATCH, _TABLE = 200, 10_000, 1_000_000
_TIMER = """
#include <stdio.h>
#include <time.h>
#define MODEL_HEADER
#include "model.c"
int main(void) {
    static double x[%(rows)d][MODEL_INPUTS], y[MODEL_OUTPUTS];
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    for (int repeat = 0; repeat < 25; repeat++) {
        clock_t start = clock();
        for (int i = 0; i < %(rows)d; i++) model_predict(x[i], y);
        printf("%%g\\n", (double)(clock() - start) / CLOCKS_PER_SEC / %(rows)d);
    }
}
"""


def _new_rows(runs: Split, count: int) -> FloatArray:
    return stream(1).uniform(runs.x.min(axis=0), runs.x.max(axis=0), (count, runs.x.shape[1]))


def _each_point(call: Callable[[FloatArray], object], runs: Split) -> float:
    """Return the microseconds of a call. Different rows keep the branch predictor honest."""
    points = list(_new_rows(runs, _POINTS)[:, None])
    call(points[0])
    return 1e6 * median_seconds(lambda: list(map(call, points)), 0.5) / _POINTS


def _each_of_a_batch(call: Callable[[FloatArray], object], runs: Split) -> float:
    call(rows := _new_rows(runs, _BATCH))
    return 1e6 * median_seconds(partial(call, rows), 1.0) / _BATCH


def _in_python(backend: str, runs: Split, size: int, seed: int) -> dict[str, Any]:
    model = sh.fit(runs.x, runs.y, backend=backend, seed=seed)
    point = _each_point(model, runs)
    return {
        "point": point,
        "batch": _each_of_a_batch(lambda x: model.predict(x).interval(), runs),
        "gradient": _each_point(partial(model.gradient, of="median"), runs) / point,
    }


def _in_c(runs: Split, size: int, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        sh.fit(runs.x, runs.y, seed=seed).export(Path(folder, "model.c"))
        Path(folder, "timer.c").write_text(_TIMER % {"rows": _POINTS})
        subprocess.run(["cc", "-O2", "timer.c", "model.c", "-lm"], cwd=folder, check=True)
        rows = _new_rows(runs, _POINTS).tobytes()
        seconds = subprocess.check_output([Path(folder, "a.out")], input=rows).split()
    return {"point": 1e6 * np.median([*map(float, seconds)])}


def _in_onnx(runs: Split, size: int, seed: int) -> dict[str, Any]:
    from onnxruntime import InferenceSession

    model = sh.fit(runs.x, runs.y, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder, "medians.onnx"), uncertainty=False)
        model.export(Path(folder, "all.onnx"))
        medians, whole = (InferenceSession(Path(folder, f"{n}.onnx")) for n in ("medians", "all"))
    return {
        "point": _each_point(lambda x: medians.run(None, {"x": x}), runs),
        "batch": _each_of_a_batch(lambda x: whole.run(None, {"x": x}), runs),
    }


def _by_command(backend: str, runs: Split, size: int, seed: int) -> dict[str, Any]:
    model = sh.fit(runs.x, runs.y, backend=backend, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.npz"))
        with open(path := Path(folder, "rows.csv"), "wb") as file:
            write_csv(model.schema.decode(_new_rows(runs, _TABLE)), file)
        with Stopwatch() as python:
            model.predict(sh.read_table(path)).interval()
        arguments = ["predict", "model.npz", "rows.csv", "-o", "out.csv"]
        with Stopwatch() as command:
            subprocess.run(
                [sys.executable, "-m", "surrogate_hub", *arguments], cwd=folder, check=True
            )
    return {"command": command.seconds / python.seconds}


def _scikit_learn(runs: Split, size: int, seed: int) -> dict[str, Any]:
    """Its time does not depend on the hyperparameters, so they are not searched for."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    shape = kernels.Matern(np.ptp(runs.x, axis=0), nu=2.5)
    kernel = kernels.ConstantKernel() * shape + kernels.WhiteKernel(1e-4)
    model = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(runs.x, runs.y)
    return {
        "point": _each_point(model.predict, runs),
        "batch": _each_of_a_batch(partial(model.predict, return_std=True), runs),
    }


STUDY = Study(
    problems=[replace(p, size=200) for p in tables.PROBLEMS if p.name.startswith("autoinjector")],
    methods={
        "auto": Ours(partial(_in_python, "auto")),
        "numpy": Ours(partial(_in_python, "numpy")),
        "auto in C": Ours(_in_c),
        "auto in ONNX": Ours(_in_onnx, ("onnx", "onnxruntime")),
        "auto by command": Ours(partial(_by_command, "auto")),
        "numpy by command": Ours(partial(_by_command, "numpy")),
        "scikit-learn Matérn": Peer(_scikit_learn, ("sklearn.gaussian_process",)),
    },
    figures={
        "point": Figure("one point (µs)", is_time=True),
        "batch": Figure("each of 10,000 with its std (µs)", is_time=True),
        "gradient": Figure("a gradient, in calls", is_time=True),
        "command": Figure("command ÷ (reading + Python)", is_time=True),
    },
)
