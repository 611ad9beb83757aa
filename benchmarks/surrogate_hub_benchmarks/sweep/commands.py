"""The features of the command line. Each prepares a scene, and returns the arguments to time."""

from collections.abc import Callable

from surrogate_hub_benchmarks.sweep.scene import INPUTS, USUAL_RUNS, Scene

_BOUNDS = [f"--bounds=x{i}=0:1" for i in range(INPUTS)]


def _table(scene: Scene, path: str) -> list[str]:
    return [path, "-y", "y0", "--backend", scene.method.name]


def _fit(scene: Scene, path: str, *more: str) -> list[str]:
    return ["fit", *_table(scene, path), "--save", scene.path("model.npz"), *more]


COMMANDS: dict[str, Callable[[Scene], list[str]]] = {
    "start": lambda _: ["--help"],
    "fit-by-runs": lambda s: _fit(s, s.csv(s.size), "--no-validate"),
    "workbook-by-rows": lambda s: _fit(s, s.workbook(s.size), "--no-validate", "--rows=100"),
    "validate-by-runs": lambda s: _fit(s, s.csv(s.size)),
    "report-by-runs": lambda s: _fit(s, s.csv(s.size), "--report", s.path("report.html")),
    "predict-by-rows": lambda s: ["predict", s.model_file(USUAL_RUNS), s.csv(s.size)],
    "compare-by-runs": lambda s: ["compare", *_table(s, s.csv(s.size)), "--backend=vecchia"],
    "sobol-by-runs": lambda s: ["sobol", s.model_file(s.size)],
    "design-by-rows": lambda s: ["design", *_BOUNDS, f"--count={s.size}"],
    "suggest-by-runs": lambda s: ["suggest", *_table(s, s.csv(s.size)), *_BOUNDS],
}
