"""The features of the Python interface. Each prepares a scene, and returns the call to time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub_benchmarks.sweep.scene import INPUTS, USUAL_RUNS, Scene

Call = Callable[[], object]
_BOUNDS = [(0.0, 1.0)] * INPUTS
_WIDE_RUNS, _DRAWS, _BATCH = 200, 100, 4


def fit(scene: Scene, **options: Any) -> Call:
    return partial(scene.fit, *scene.runs(scene.size), **options)


def _fit_categories(scene: Scene) -> Call:
    x, y = scene.runs(_WIDE_RUNS)
    x[:, 1] = np.floor(x[:, 1] * scene.size)
    return partial(scene.fit, x, y, categories=[1])


def _cauchy(a: FloatArray, b: FloatArray, length: float = 1.0, variance: float = 1.0) -> Any:
    return variance / (1 + cdist(a, b, "sqeuclidean") / length**2)


def _predict(model: sh.Model, x: FloatArray) -> object:
    return model.predict(x).columns()


def _predict_one(scene: Scene) -> Call:
    model, rng = scene.model(scene.size), np.random.default_rng(scene.seed)
    return lambda: _predict(model, rng.random((1, INPUTS)))


def _read(path: str) -> object:
    table = sh.read_table(path)
    return [table.numbers(j) for j in range(len(table.names))]


def _report(scene: Scene) -> Call:
    """Score on a test set, since cross-validation is timed by itself."""
    x, y = (part[scene.size :] for part in scene.runs(scene.size + USUAL_RUNS))
    return partial(sh.write_report, scene.model(scene.size), scene.path("report.html"), x, y)


CALLS: dict[str, Callable[[Scene], Call]] = {
    "fit-by-runs": fit,
    "fit-by-outputs": lambda s: partial(s.fit, *s.runs(USUAL_RUNS, outputs=s.size)),
    "fit-by-inputs": lambda s: partial(s.fit, *s.runs(_WIDE_RUNS, inputs=s.size)),
    "fit-by-levels": _fit_categories,
    "fit-composed-by-runs": partial(fit, kernel="rbf + linear * matern32"),
    "fit-custom-by-runs": partial(fit, kernel=_cauchy),
    "fit-varying-by-runs": partial(fit, noise="varying"),
    "predict-one-by-runs": _predict_one,
    "predict-by-rows": lambda s: partial(_predict, s.model(USUAL_RUNS), s.points(s.size)),
    "sample-by-rows": lambda s: partial(s.model(USUAL_RUNS).sample, s.points(s.size), _DRAWS),
    "save-by-runs": lambda s: partial(s.model(s.size).save, s.path("model.npz")),
    "load-by-runs": lambda s: partial(sh.load, s.model_file(s.size)),
    "read-csv-by-rows": lambda s: partial(_read, s.csv(s.size)),
    "read-workbook-by-rows": lambda s: partial(_read, s.workbook(s.size)),
    "validate-by-runs": lambda s: partial(sh.validate, s.model(s.size)),
    "compare-by-runs": lambda s: partial(sh.compare, *s.runs(s.size), [s.method.name, "vecchia"]),
    "sobol-by-runs": lambda s: partial(sh.sobol, s.model(s.size)),
    "propagate-by-runs": lambda s: partial(sh.propagate, s.model(s.size)),
    "report-by-runs": _report,
    "design-by-rows": lambda s: partial(sh.design, _BOUNDS, s.size),
    "learn-by-runs": lambda s: partial(sh.suggest, s.model(s.size), _BOUNDS, _BATCH),
    "minimize-by-runs": lambda s: partial(
        sh.suggest, s.model(s.size), _BOUNDS, _BATCH, goal="minimize"
    ),
}
