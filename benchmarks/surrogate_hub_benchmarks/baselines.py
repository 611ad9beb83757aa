"""Other libraries, called directly as a competent user would call them.

Each gets standardised x and y, a lengthscale per input, and learns the noise. Each predicts the
mean and the variance of a new run, noise included.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, spans

KernelName = Literal["rbf", "matern52"]
Moments = tuple[FloatArray, FloatArray]


class Fitted(NamedTuple):
    """`log_likelihood` is None where the library maximises something else."""

    predict: Callable[[FloatArray], Moments]
    log_likelihood: float | None = None


class Baseline(NamedTuple):
    """Another library, called directly.

    Attributes:
        call: `fit(x, y, seed, **options)` or, to choose runs, `planner(seed, is_noisy, **options)`.
        modules: Those whose import is timed before it.
    """

    call: Callable[..., Any]
    modules: tuple[str, ...]
    task: str = "fit"


def _start(x: FloatArray) -> FloatArray:
    """Return lengthscales to search from. Longer ones more often end at a flat prediction."""
    return np.full(x.shape[1], np.sqrt(x.shape[1]) / 2)


def _in_parts(predict: Callable[[FloatArray], Moments]) -> Callable[[FloatArray], Moments]:
    """Spare a library whose cost grows with the square of the number of new points."""

    def predict_all(new: FloatArray) -> Moments:
        parts = [predict(new[span]) for span in spans(0, len(new), 256)]
        means, variances = zip(*parts, strict=True)
        return np.concatenate(means), np.concatenate(variances)

    return predict_all


def _scikit_learn(
    x: FloatArray, y: FloatArray, seed: int, *, kernel: KernelName = "rbf", restarts: int = 0
) -> Fitted:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    shape = kernels.RBF(_start(x)) if kernel == "rbf" else kernels.Matern(_start(x), nu=2.5)
    covariance = kernels.ConstantKernel() * shape + kernels.WhiteKernel(0.1, (1e-10, 10))
    model = GaussianProcessRegressor(covariance, n_restarts_optimizer=restarts, random_state=seed)
    model.fit(x, y)

    def predict(new: FloatArray) -> Moments:
        mean, std = model.predict(new, return_std=True)
        return mean, std**2

    return Fitted(predict, model.log_marginal_likelihood_value_)


def fit_botorch(x: FloatArray, y: FloatArray, bounds: Any = None) -> Any:
    """Return a model that standardises y, and maps the (2, d) bounds of x to the unit cube."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    unit_cube = Normalize(x.shape[1], bounds=bounds)  # Its priors assume one.
    model = SingleTaskGP(torch.tensor(x), torch.tensor(y[:, None]), input_transform=unit_cube)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def _botorch(x: FloatArray, y: FloatArray, seed: int) -> Fitted:
    import torch

    torch.manual_seed(seed)
    model = fit_botorch(x, y)

    def predict(new: FloatArray) -> Moments:
        with torch.no_grad():
            posterior: Any = model.posterior(torch.tensor(new), observation_noise=True)
            return posterior.mean.numpy(), posterior.variance.numpy()

    return Fitted(_in_parts(predict))


def _smt(x: FloatArray, y: FloatArray, seed: int, *, kernel: KernelName = "rbf") -> Fitted:
    from smt.surrogate_models import KRG

    correlation = "squar_exp" if kernel == "rbf" else "matern52"
    model = KRG(corr=correlation, eval_noise=True, noise0=[1e-2], seed=seed, print_global=False)
    model.set_training_values(x, y)
    model.train()
    # SMT's variance leaves the noise out, and its noise is a share of the process variance.
    noise = model.optimal_noise * model.optimal_par["sigma2"]
    return Fitted(lambda new: (model.predict_values(new), model.predict_variances(new) + noise))


def _libkriging(x: FloatArray, y: FloatArray, seed: int, *, kernel: KernelName = "rbf") -> Fitted:
    import pylibkriging

    pylibkriging.Optim.set_theta_upper_factor(100)  # At its default, 10, weak inputs hit the bound.
    name, start = "gauss" if kernel == "rbf" else "matern5_2", {"theta": _start(x)[None]}
    model = pylibkriging.Kriging(y, x, name, noise="nugget", parameters=start)

    def predict(new: FloatArray) -> Moments:
        # Exactly at a training point it would return that run, with no variance.
        mean, std = model.predict(new + 1e-9, True, False, False)[:2]
        return mean, std**2

    return Fitted(_in_parts(predict), model.logLikelihood())


def _gpboost(
    x: FloatArray, y: FloatArray, seed: int, *, kernel: KernelName = "matern52", neighbours: int = 0
) -> Fitted:
    import gpboost

    vecchia = {"gp_approx": "vecchia", "num_neighbors": neighbours} if neighbours else {}
    function = "gaussian_ard" if kernel == "rbf" else "matern_ard"
    model = gpboost.GPModel(
        gp_coords=x, cov_function=function, cov_fct_shape=2.5, seed=seed, **vecchia
    )
    model.fit(y, X=np.ones((len(x), 1)))

    def predict(new: FloatArray) -> Moments:
        moments = model.predict(
            gp_coords_pred=new,
            X_pred=np.ones((len(new), 1)),
            predict_var=True,
            predict_response=True,
        )
        return moments["mu"], moments["var"]

    return Fitted(predict, None if neighbours else -model.get_current_neg_log_likelihood())


def _hetgpy(
    x: FloatArray,
    y: FloatArray,
    seed: int,
    *,
    kernel: KernelName = "matern52",
    noise: Literal["constant", "varying"] = "constant",
) -> Fitted:
    import hetgpy
    from hetgpy.auto_bounds import auto_bounds

    covtype, power = ("Gaussian", 2) if kernel == "rbf" else ("Matern5_2", 1)
    if noise == "varying":
        (model := hetgpy.hetGP()).mle(x, y, covtype=covtype)
    else:  # Its own start, but room for lengthscales 100 times longer: weak inputs need it.
        bounds = auto_bounds(np.unique(x, axis=0), covtype=covtype)
        lower, upper = bounds["lower"], bounds["upper"]
        start = {"theta": np.sqrt(lower * upper)}
        (model := hetgpy.homGP()).mle(x, y, lower, upper * 100**power, init=start, covtype=covtype)

    def predict(new: FloatArray) -> Moments:
        moments = model.predict(new)
        return moments["mean"], moments["sd2"] + moments["nugs"]

    return Fitted(predict, model.ll if noise == "constant" else None)


FITTERS = {
    "scikit-learn": Baseline(_scikit_learn, ("sklearn.gaussian_process",)),
    "botorch": Baseline(_botorch, ("botorch.fit", "botorch.models", "gpytorch", "torch")),
    "smt": Baseline(_smt, ("smt.surrogate_models",)),
    "libkriging": Baseline(_libkriging, ("pylibkriging",)),
    "gpboost": Baseline(_gpboost, ("gpboost",)),
    "raw-hetgpy": Baseline(_hetgpy, ("hetgpy",)),
}


def fit_baseline(name: str, x: FloatArray, y: FloatArray, seed: int, **options: Any) -> Fitted:
    """Fit on standardised data, and answer in the units of x and y."""
    x_shift, x_scale = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    y_shift, y_scale = y.mean(), y.std() or 1.0
    scaled = FITTERS[name].call((x - x_shift) / x_scale, (y - y_shift) / y_scale, seed, **options)

    def predict(new: FloatArray) -> Moments:
        mean, variance = map(np.ravel, scaled.predict((new - x_shift) / x_scale))
        return y_shift + y_scale * mean, y_scale**2 * np.maximum(variance, 0)

    if scaled.log_likelihood is None:
        return Fitted(predict)
    return Fitted(predict, float(scaled.log_likelihood - len(y) * np.log(y_scale)))
