"""Fits to runs with their gradients, against SMT's GEKPLS and GPyTorch's gradient kernels."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import surrogate_hub as sh
from surrogate_hub.arrays import FloatArray, root_mean_square
from surrogate_hub_benchmarks.study import Figure, Ours, Peer, Problem, Stopwatch, Study

_TEST_RUNS, _MORE_RUNS = 500, 8
_CELLS = 200


class Drawn(NamedTuple):
    """Runs in random order. A method trains on the first few."""

    x: FloatArray
    y: FloatArray
    gradients: FloatArray
    x_test: FloatArray
    y_test: FloatArray


def _from_table(first: str, inputs: int, output: int, size: int, seed: int, path: Path) -> Drawn:
    """The columns from `first` on are the inputs, two outputs, and the gradients of each."""
    table = np.random.default_rng(seed).permutation(pd.read_csv(path).loc[:, first:].to_numpy())
    x, y, gradients = np.split(table, [inputs, inputs + 2], axis=1)
    y, gradients = y[:, output], np.split(gradients, 2, axis=1)[output]
    runs, test = slice(-_TEST_RUNS), slice(-_TEST_RUNS, None)
    return Drawn(x[runs], y[runs], gradients[runs], x[test], y[test])


def _from_function(
    function: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    bounds: FloatArray,
    size: int,
    seed: int,
) -> Drawn:
    rng, runs = np.random.default_rng(seed), _MORE_RUNS * size
    x = rng.uniform(bounds[:, 0], bounds[:, 1], (runs + _TEST_RUNS, len(bounds)))
    y, gradients = function(x)
    return Drawn(x[:runs], y[:runs], gradients[:runs], x[runs:], y[runs:])


def _from_smt(name: str, options: dict[str, Any], size: int, seed: int) -> Drawn:
    from smt import problems

    problem = getattr(problems, name)(**options)

    def function(x: FloatArray) -> tuple[FloatArray, FloatArray]:
        return problem(x)[:, 0], np.hstack([problem(x, j) for j in range(x.shape[1])])

    return _from_function(function, problem.xlimits, size, seed)


def _diffusion(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The middle of u, where -(a u')' = 1, u(0) = u(1) = 0, and x are the sine modes of log a."""
    s, orders = (np.arange(_CELLS) + 0.5) / _CELLS, np.arange(1, x.shape[1] + 1)
    modes = np.sin(np.pi * np.outer(orders, s)) / np.sqrt(orders)[:, None]
    resistance, is_left = np.exp(-x @ modes) / _CELLS, s < 0.5
    total = resistance.sum(axis=1, keepdims=True)
    flux = resistance @ s[:, None] / total - s
    adjoint = is_left - resistance @ is_left[:, None] / total
    return (resistance * flux) @ is_left, -(resistance * flux * adjoint) @ modes.T


def _scores(drawn: Drawn, mean: FloatArray, covered: Any, fitting: Stopwatch) -> dict[str, Any]:
    error = root_mean_square(mean - drawn.y_test) / drawn.y_test.std()
    return {"rmse": float(error), "coverage": float(np.mean(covered)), "fit_s": fitting.seconds}


def _ours(drawn: Drawn, size: int, seed: int, *, more: int = 0, **options: Any) -> dict[str, Any]:
    """With `more`, take that many times the runs, and no gradients."""
    runs = slice(size * (more or 1))
    gradients = None if more else drawn.gradients[runs]
    with Stopwatch() as fitting:
        model = sh.fit(drawn.x[runs], drawn.y[runs], gradients=gradients, seed=seed, **options)
    low, high = (predicted := model.predict(drawn.x_test)).interval(0.95)
    return _scores(drawn, predicted.mean, (low <= drawn.y_test) & (drawn.y_test <= high), fitting)


def _standardised(drawn: Drawn, size: int) -> Drawn:
    x, y = drawn.x[:size], drawn.y[:size]
    inputs = ((each - x.mean(axis=0)) / x.std(axis=0) for each in (x, drawn.x_test))
    outputs = ((each - y.mean()) / y.std() for each in (y, drawn.y_test))
    gradients = drawn.gradients[:size] * x.std(axis=0) / y.std()
    return Drawn(next(inputs), next(outputs), gradients, next(inputs), next(outputs))


def _normal_scores(runs: Drawn, mean: Any, variance: Any, fitting: Stopwatch) -> dict[str, Any]:
    return _scores(runs, mean, (mean - runs.y_test) ** 2 <= 1.96**2 * variance, fitting)


def _gekpls(drawn: Drawn, size: int, seed: int, *, extra: int, step: float) -> dict[str, Any]:
    """Each run adds `extra` points by Taylor's formula, a `step` of the range away."""
    from smt.surrogate_models import GEKPLS

    runs, inputs = _standardised(drawn, size), drawn.x.shape[1]
    limits, components = np.transpose([runs.x.min(axis=0), runs.x.max(axis=0)]), min(inputs - 1, 3)
    with Stopwatch() as fitting:
        model = GEKPLS(
            theta0=[1e-2] * components,
            n_comp=components,
            xlimits=limits,
            extra_points=min(extra, inputs),
            delta_x=step,
            print_global=False,
        )
        model.set_training_values(runs.x, runs.y)
        for j in range(inputs):
            model.set_training_derivatives(runs.x, runs.gradients[:, j : j + 1], j)
        model.train()
    mean, variance = model.predict_values(runs.x_test), model.predict_variances(runs.x_test)
    return _normal_scores(runs, mean[:, 0], variance[:, 0], fitting)


def _gpytorch(drawn: Drawn, size: int, seed: int, *, kernel: str) -> dict[str, Any]:
    """In double precision with exact solves, a noise for each derivative, and L-BFGS."""
    import gpytorch
    import torch

    runs, inputs = _standardised(drawn, size), drawn.x.shape[1]
    x, y = torch.tensor(runs.x), torch.tensor(np.column_stack([runs.y, runs.gradients]))

    class Model(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            noise = gpytorch.likelihoods.MultitaskGaussianLikelihood(
                inputs + 1,
                has_global_noise=False,
                noise_constraint=gpytorch.constraints.GreaterThan(1e-8),
            )
            super().__init__(x, y, noise)
            self.mean = gpytorch.means.ConstantMeanGrad()
            base = getattr(gpytorch.kernels, kernel)(ard_num_dims=inputs)
            self.kernel = gpytorch.kernels.ScaleKernel(base)
            base.lengthscale, noise.task_noises = 1.5 * inputs**0.5, torch.full([inputs + 1], 0.01)

        def forward(self, x: Any) -> Any:
            return gpytorch.distributions.MultitaskMultivariateNormal(self.mean(x), self.kernel(x))

    with gpytorch.settings.fast_computations(False, False, False):
        with Stopwatch() as fitting:
            model = Model().double()
            likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
            search = torch.optim.LBFGS(
                model.parameters(),
                max_iter=100,
                tolerance_change=1e-6,
                line_search_fn="strong_wolfe",
            )

            def loss() -> Any:
                search.zero_grad()
                (value := -likelihood(model(x), y)).backward()
                return value

            search.step(loss)
        with torch.no_grad():
            model.eval()
            parts = [model.likelihood(model(rows)) for rows in torch.tensor(runs.x_test).split(25)]
            mean = torch.cat([part.mean[:, 0] for part in parts]).numpy()
            variance = torch.cat([part.variance[:, 0] for part in parts]).numpy()
    return _normal_scores(runs, mean, variance, fitting)


def _real(name: str, about: str, size: int, path: str, *columns: Any) -> Problem:
    return Problem(name, about, size, partial(_from_table, *columns), files=(f"simulators/{path}",))


def _smt(name: str, about: str, size: int, function: str, **options: Any) -> Problem:
    return Problem(name, about, size, partial(_from_smt, function, options), requires=("smt",))


def _diffusion_in(inputs: int, size: int) -> Problem:
    draw = partial(_from_function, _diffusion, np.tile([-1.0, 1.0], (inputs, 1)))
    return Problem(f"diffusion-{inputs}", f"Diffusion through {inputs} random modes", size, draw)


_NACA, _ENGINE = "naca0012_grad/runs.csv.gz", "b777_engine_grad/runs.csv"

STUDY = Study(
    problems=[
        _real("naca-lift", "An airfoil's lift, 18 inputs", 25, _NACA, "x01", 18, 0),
        _real("naca-drag", "An airfoil's drag, 18 inputs", 25, _NACA, "x01", 18, 1),
        _real("engine-thrust", "A turbofan's thrust, 3 inputs", 40, _ENGINE, "mach", 3, 0),
        _real("engine-fuel", "A turbofan's fuel use, 3 inputs", 40, _ENGINE, "mach", 3, 1),
        _smt("wing-weight", "A wing's weight, 10 inputs", 20, "WingWeight"),
        _smt("torsion", "A torsional frequency, 15 inputs", 20, "TorsionVibration"),
        _smt("welded-beam", "A weld's shear stress, 3 inputs", 15, "WeldedBeam"),
        _smt("cantilever", "A beam's deflection, 12 inputs", 30, "CantileverBeam", ndim=12),
        _diffusion_in(12, 30),
        _diffusion_in(50, 200),
    ],
    methods={
        "auto": Ours(_ours),
        "numpy": Ours(partial(_ours, backend="numpy", kernel="matern52")),
        "auto, no gradients": Ours(partial(_ours, more=1)),
        "auto, 8 times the runs": Ours(partial(_ours, more=_MORE_RUNS)),
        "GEKPLS": Peer(partial(_gekpls, extra=2, step=1e-2), ("smt.surrogate_models",)),
        "GEKPLS, every slope": Peer(
            partial(_gekpls, extra=99, step=1e-2), ("smt.surrogate_models",)
        ),
        "GPyTorch RBF": Peer(partial(_gpytorch, kernel="RBFKernelGrad"), ("gpytorch",)),
        "GPyTorch Matern": Peer(partial(_gpytorch, kernel="Matern52KernelGrad"), ("gpytorch",)),
    },
    figures={
        "rmse": Figure("RMSE / spread"),
        "coverage": Figure("95% coverage", better=0.95, pool="mean"),
        "fit_s": Figure("fit (s)", is_time=True),
    },
)
