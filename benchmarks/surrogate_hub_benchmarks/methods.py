"""A backend or a baseline with its options, behind one way to fit, predict and choose runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Identity, Log
from surrogate_hub_benchmarks.baselines import FITTERS, Moments, fit_baseline
from surrogate_hub_benchmarks.environment import backend_version, library_versions
from surrogate_hub_benchmarks.planners import PLANNERS, BackendPlanner, Planner

BASELINES = FITTERS | PLANNERS
PLANNING_OPTIONS = ("batch", "hypercube", "by_goal")


class Trained(NamedTuple):
    """A fitted method.

    Attributes:
        moments: The mean and the spread at new points, which is the call that is timed.
    """

    moments: Callable[[FloatArray], Moments]
    predict: Callable[[FloatArray], sh.Prediction]
    log_likelihood: Callable[[], float | None]


@dataclass(frozen=True)
class Method:
    """A backend or a baseline, with its options.

    Attributes:
        label: What the tables call it.
        kind: "backend" or "baseline".
    """

    label: str
    kind: str
    name: str
    options: dict[str, Any] = field(default_factory=dict)

    def modules(self) -> tuple[str, ...]:
        """Return what a user imports to use it."""
        return BASELINES[self.name].modules if self.kind == "baseline" else ("surrogate_hub",)

    def libraries(self) -> list[str]:
        """Return the packages that it needs besides NumPy and SciPy."""
        modules = sh.backends()[self.name].requires if self.kind == "backend" else self.modules()
        return list(dict.fromkeys(module.partition(".")[0] for module in modules))

    def why_unavailable(self) -> str | None:
        if self.kind != "backend":
            missing = [name for name in self.libraries() if not find_spec(name)]
            remedy = 'Run: pip install "surrogate-hub[baselines]"'
            return f"{missing[0]} is not installed. {remedy}" if missing else None
        if (info := sh.backends().get(self.name)) is None:
            return f"No backend {self.name!r} is registered."
        return None if info.installed else info.problem or f"Not installed. Run: {info.install}"

    def version(self, task: str) -> str | None:
        """Return what tells its present code from any other, or None if it is not installed."""
        if self.why_unavailable():
            return None
        libraries = library_versions(self.libraries())
        return ", ".join([self.own_version(task), *map(" ".join, libraries.items())])

    def own_version(self, task: str) -> str:
        if self.kind == "baseline":
            return f"set-up {BASELINES[self.name].revision}"
        return backend_version(sh.backends()[self.name], task)

    def can_do(self, task: str) -> bool:
        if self.kind == "baseline":
            return task == BASELINES[self.name].task
        return task in ("learn", "minimize") or self.options == fit_options(self.options)

    def planner(self, goal: str, seed: int, is_noisy: bool) -> Planner:
        if self.kind == "baseline":
            return BASELINES[self.name].call(seed, is_noisy, **self.options)
        batch = self.options.get("batch", 1)
        backend = None if self.options.get("by_goal") else self.name
        return BackendPlanner(goal, seed, backend, batch, fit_options(self.options))

    def fit(self, x: FloatArray, y: FloatArray, seed: int) -> Trained:
        if self.kind == "baseline":
            moments, likelihood, sign = fit_baseline(self.name, x, y, seed, **self.options)
            return Trained(moments, lambda new: _normal(*moments(new), sign), lambda: likelihood)
        model = sh.fit(x, y, backend=self.name, seed=seed, progress=False, **self.options)
        has_likelihood = sh.Capability.LIKELIHOOD in sh.backends()[self.name].capabilities
        return Trained(
            lambda new: ((prediction := model.predict(new)).mean, prediction.std),
            model.predict,
            lambda: model.log_likelihood if has_likelihood else None,
        )


def fit_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return those of a backend's options that go to `sh.fit`."""
    return {name: value for name, value in options.items() if name not in PLANNING_OPTIONS}


def _normal(mean: FloatArray, variance: FloatArray, log_sign: int) -> sh.Prediction:
    std, scale = np.sqrt(variance)[:, None], Log(sign=log_sign) if log_sign else Identity()
    return sh.Prediction(Predictive(mean[:, None], std, np.zeros_like(std)), ["y"], [scale], True)
