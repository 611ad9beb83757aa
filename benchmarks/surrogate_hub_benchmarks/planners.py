"""Ways to choose a simulator's next runs: ours, and other libraries' as their manuals show.

Every input lies in [0, 1]. A planner is given all the runs so far at each call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray
from surrogate_hub.planning.goals import Goal
from surrogate_hub.planning.modelling import fit_for
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub_benchmarks.baselines import FITTERS, Baseline, KernelName, fit_botorch


class Conclusion(NamedTuple):
    """What a planner makes of all its runs.

    Attributes:
        mean: The final model's mean at new points.
        best: The (1, d) setting that the method would recommend as the minimum.
    """

    mean: Callable[[FloatArray], FloatArray]
    best: Callable[[], FloatArray]


class Planner(Protocol):
    def choose(self, x: FloatArray, y: FloatArray, left: int) -> FloatArray:
        """Return at least one and at most `left` settings to run next."""

    def conclude(self, x: FloatArray, y: FloatArray) -> Conclusion: ...


class BackendPlanner:
    """A fit from scratch and `sh.suggest`, as at each turn of `sh.loop` or the command.

    Without a backend, the fit is the one that those choose for the goal.
    """

    def __init__(self, goal: Any, seed: int, backend: str | None, batch: int, options: Any) -> None:
        self.goal, self.seed, self.batch = goal, seed, batch
        self.options = {"backend": backend, "seed": seed, "progress": False, **options}

    def _fit(self, x: FloatArray, y: FloatArray) -> sh.Model:
        goal = Goal.read(["y"], self.goal, None, None, None)
        return fit_for(goal, InputSpace.of(unit_cube(x)), x, y, **self.options)

    def choose(self, x: FloatArray, y: FloatArray, left: int) -> FloatArray:
        model, count = self._fit(x, y), min(self.batch, left)
        seed = int(stream(self.seed, 3, len(y)).integers(2**32))
        return np.asarray(sh.suggest(model, unit_cube(x), count, goal=self.goal, seed=seed))

    def conclude(self, x: FloatArray, y: FloatArray) -> Conclusion:
        model = self._fit(x, y)
        return Conclusion(
            lambda new: model.predict(new).mean,
            lambda: np.asarray(sh.best(model, unit_cube(x), goal="minimize").inputs),
        )


def unit_cube(x: FloatArray) -> list[tuple[float, float]]:
    return [(0.0, 1.0)] * x.shape[1]


def _lowest_mean(x: FloatArray, mean: Callable[[FloatArray], FloatArray]) -> Conclusion:
    return Conclusion(mean, lambda: x[[mean(x).argmin()]])


class BotorchImprovement:
    """BoTorch maximises, so it is given -y."""

    def __init__(
        self, seed: int, is_noisy: bool, *, acquisition: Literal["logei", "lognei"] = "logei"
    ) -> None:
        import torch

        torch.manual_seed(seed)
        self.is_noisy, self.acquisition = is_noisy, acquisition

    def choose(self, x: FloatArray, y: FloatArray, left: int) -> FloatArray:
        import torch
        from botorch.acquisition.analytic import LogExpectedImprovement
        from botorch.acquisition.logei import qLogNoisyExpectedImprovement
        from botorch.optim.optimize import optimize_acqf

        model = self._fit(x, y)
        criterion: Any
        if self.acquisition == "lognei":
            criterion = qLogNoisyExpectedImprovement(model, torch.tensor(x))
        else:
            lowest = (self._mean(model, x) if self.is_noisy else y).min()
            criterion = LogExpectedImprovement(model, torch.tensor(-lowest))
        bounds = model.input_transform.bounds
        chosen, _ = optimize_acqf(criterion, bounds, q=1, num_restarts=10, raw_samples=512)
        return chosen.numpy()

    def conclude(self, x: FloatArray, y: FloatArray) -> Conclusion:
        return _lowest_mean(x, partial(self._mean, self._fit(x, y)))

    def _fit(self, x: FloatArray, y: FloatArray) -> Any:
        import torch

        bounds = torch.tensor(unit_cube(x), dtype=torch.float64).T
        return fit_botorch(x, -y, self.is_noisy, bounds)

    @staticmethod
    def _mean(model: Any, new: FloatArray) -> FloatArray:
        import torch

        with torch.no_grad():
            return -model.posterior(torch.tensor(new)).mean.numpy().ravel()


class HetgpyImspe:
    """Look ahead, run, and update; now and then fit afresh, and keep the likelier model."""

    def __init__(
        self,
        seed: int,
        is_noisy: bool,
        *,
        kernel: KernelName = "rbf",
        horizon: int = 2,
        refit_every: int = 10,
    ) -> None:
        self.rng, self.horizon, self.refit_every = stream(seed, 3), horizon, refit_every
        self.covtype = "Gaussian" if kernel == "rbf" else "Matern5_2"
        self.model: Any = None

    def choose(self, x: FloatArray, y: FloatArray, left: int) -> FloatArray:
        from hetgpy.IMSE import IMSPE_optim
        from scipy.stats import qmc

        self._learn(x, y, afresh=self.refit_every > 0 and left % self.refit_every == 0)
        # Its default number of starts. It would draw them itself without regard to its seed.
        starts = qmc.LatinHypercube(x.shape[1], rng=self.rng).random(20)
        return IMSPE_optim(self.model, self.horizon, control={"Xstart": starts})["par"]

    def conclude(self, x: FloatArray, y: FloatArray) -> Conclusion:
        self._learn(x, y, afresh=True)
        return _lowest_mean(x, lambda new: self.model.predict(new)["mean"])

    def _learn(self, x: FloatArray, y: FloatArray, *, afresh: bool) -> None:
        import hetgpy

        if self.model is not None:
            self._update(x, y)
        if self.model is None or afresh:
            (fresh := hetgpy.hetGP()).mle(x, y, covtype=self.covtype)
            if self.model is None or fresh.ll > self.model.ll:
                self.model = fresh

    def _update(self, x: FloatArray, y: FloatArray) -> None:
        """Add the last run, then tune.

        In one call, hetGPy 1.0.6 would file a replicate's output under another setting and tune
        to that, so the outputs are put back in order between the two halves.
        """
        from scipy.spatial.distance import cdist

        model = self.model
        model.update(x[-1:], y[-1:], maxit=0)
        model.Z = y[cdist(x, model.X0).argmin(axis=1).argsort(kind="stable")]
        model.update(x[:0], y[:0], ginit=1.01 * model.g)


_BOTORCH = ("botorch.acquisition", "botorch.optim", *FITTERS["botorch"].modules)
PLANNERS = {
    "botorch-ei": Baseline(BotorchImprovement, _BOTORCH, "minimize"),
    "hetgpy-imspe": Baseline(HetgpyImspe, ("hetgpy.IMSE",), "learn"),
}
