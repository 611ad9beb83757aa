"""Other libraries, called directly as a competent user would call them.

Each predicts the mean and the variance of a new run, noise included. With `starts` above 1 the
likeliest fit is kept.
"""

from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any, Literal, NamedTuple

import numpy as np

from surrogate_hub.arrays import FloatArray, spans
from surrogate_hub_benchmarks.chaos import sparse_chaos
from surrogate_hub_benchmarks.expert import best_choice

KernelName = Literal["rbf", "matern52"]
Moments = tuple[FloatArray, FloatArray]


class Fitted(NamedTuple):
    """A fitted baseline.

    Attributes:
        log_likelihood: None where the library maximises something else.
        log_sign: Unless it is 0, the moments are those of log_sign * log(log_sign * y).
    """

    predict: Callable[[FloatArray], Moments]
    log_likelihood: float | None = None
    log_sign: int = 0


class Baseline(NamedTuple):
    """Another library, called directly.

    Attributes:
        call: `fit(x, y, seed, **options)` or, to choose runs, `planner(seed, is_noisy, **options)`.
        modules: Those whose import is timed before it.
        revision: Raised with each change of the set-up, which makes stored rows stale.
    """

    call: Callable[..., Any]
    modules: tuple[str, ...]
    task: str = "fit"
    revision: int = 1


def _start(x: FloatArray, number: int = 0) -> tuple[FloatArray, float]:
    """Return lengthscales and a noise variance to search from: each next, longer and lower."""
    return np.full(x.shape[1], np.sqrt(x.shape[1]) / 2 * 4**number), max(0.1 / 1e3**number, 1e-8)


def _likeliest(fits: Iterable[Callable[[], Fitted]]) -> Fitted:
    """Return the likeliest of the fits that succeed, or else raise the first one's error."""
    found, errors = [], []
    for fit in fits:
        try:
            found.append(fit())
        except Exception as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return max(found, key=lambda each: np.nan_to_num(each.log_likelihood or 0, nan=-np.inf))


def _in_parts(predict: Callable[[FloatArray], Moments]) -> Callable[[FloatArray], Moments]:
    """Spare a library whose cost grows with the square of the number of new points."""

    def predict_all(new: FloatArray) -> Moments:
        parts = [predict(new[span]) for span in spans(0, len(new), 256)]
        means, variances = zip(*parts, strict=True)
        return np.concatenate(means), np.concatenate(variances)

    return predict_all


def _scikit_learn(
    x: FloatArray,
    y: FloatArray,
    seed: int,
    *,
    kernel: KernelName = "rbf",
    starts: int = 2,
    restarts: int = 0,
) -> Fitted:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def fit(number: int) -> Fitted:
        lengths, noise = _start(x, number)
        shape = kernels.RBF(lengths) if kernel == "rbf" else kernels.Matern(lengths, nu=2.5)
        covariance = kernels.ConstantKernel() * shape + kernels.WhiteKernel(noise, (1e-10, 10))
        model = GaussianProcessRegressor(
            covariance, n_restarts_optimizer=0 if number else restarts, random_state=seed
        ).fit(x, y)

        def predict(new: FloatArray) -> Moments:
            mean, std = model.predict(new, return_std=True)
            return mean, std**2

        return Fitted(predict, model.log_marginal_likelihood_value_)

    return _likeliest(partial(fit, number) for number in range(starts))


def fit_botorch(x: FloatArray, y: FloatArray, is_noisy: bool, bounds: Any = None) -> Any:
    """Return a model that standardises y, and maps the (2, d) bounds of x to the unit cube."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    unit_cube = Normalize(x.shape[1], bounds=bounds)  # Its priors assume one.
    outputs = torch.tensor(y[:, None])
    noise = None if is_noisy else torch.full_like(outputs, 1e-6)  # As its docstring advises.
    model = SingleTaskGP(torch.tensor(x), outputs, noise, input_transform=unit_cube)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def _botorch(
    x: FloatArray, y: FloatArray, seed: int, *, noise: Literal["learned", "none"] = "learned"
) -> Fitted:
    import torch

    torch.manual_seed(seed)
    model = fit_botorch(x, y, is_noisy=noise == "learned")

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


def _libkriging(
    x: FloatArray, y: FloatArray, seed: int, *, kernel: KernelName = "rbf", starts: int = 11
) -> Fitted:
    import pylibkriging

    pylibkriging.Optim.set_theta_upper_factor(100)  # At its default, 10, weak inputs hit the bound.

    def fit(**search: Any) -> Fitted:
        name = "gauss" if kernel == "rbf" else "matern5_2"
        model = pylibkriging.Kriging(y, x, name, noise="nugget", **search)

        def predict(new: FloatArray) -> Moments:
            # Exactly at a training point it would return that run, with no variance.
            mean, std = model.predict(new + 1e-9, True, False, False)[:2]
            return mean, std**2

        return Fitted(_in_parts(predict), model.logLikelihood())

    its_own = [partial(fit, optim=f"BFGS{starts - 1}")] if starts > 1 else []
    return _likeliest([partial(fit, parameters={"theta": _start(x)[0][None]}), *its_own])


def _gpboost(
    x: FloatArray,
    y: FloatArray,
    seed: int,
    *,
    kernel: KernelName = "matern52",
    neighbours: int = 0,
    starts: int = 2,
) -> Fitted:
    import gpboost

    vecchia = {"gp_approx": "vecchia", "num_neighbors": neighbours} if neighbours else {}
    function = "gaussian_ard" if kernel == "rbf" else "matern_ard"

    def fit(number: int) -> Fitted:
        model = gpboost.GPModel(
            gp_coords=x, cov_function=function, cov_fct_shape=2.5, seed=seed, **vecchia
        )
        lengths, noise = _start(x, number)
        start = {"init_cov_pars": np.array([noise, 1, *lengths])} if number else None
        model.fit(y, X=np.ones((len(x), 1)), params=start)

        def predict(new: FloatArray) -> Moments:
            moments = model.predict(
                gp_coords_pred=new,
                X_pred=np.ones((len(new), 1)),
                predict_var=True,
                predict_response=True,
            )
            return moments["mu"], moments["var"]

        return Fitted(predict, -model.get_current_neg_log_likelihood())

    fitted = _likeliest(partial(fit, number) for number in range(starts))
    return Fitted(fitted.predict) if neighbours else fitted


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
    bounds = auto_bounds(np.unique(x, axis=0), covtype=covtype)
    lower, upper = bounds["lower"], bounds["upper"]

    def fit(**search: Any) -> Fitted:
        model = hetgpy.hetGP() if noise == "varying" else hetgpy.homGP()
        model.mle(x, y, covtype=covtype, **search)

        def predict(new: FloatArray) -> Moments:
            moments = model.predict(new)
            return moments["mean"], moments["sd2"] + moments["nugs"]

        return Fitted(predict, model.ll)

    # Its defaults, then its own start with room for longer lengthscales, which weak inputs need.
    roomy = {"lower": lower, "upper": upper * 100**power, "init": {"theta": np.sqrt(lower * upper)}}
    fitted = _likeliest([partial(fit, init={}), partial(fit, **roomy)])
    return fitted if noise == "constant" else Fitted(fitted.predict)


def _openturns(x: FloatArray, y: FloatArray, seed: int) -> Fitted:
    """An expansion has no variance, so it is given its leave-one-out error everywhere."""
    import openturns

    openturns.RandomGenerator.SetSeed(seed)
    expansion, error = sparse_chaos(x, y)
    return Fitted(lambda new: (expansion(new), np.full(len(new), error)))


def _expert(x: FloatArray, y: FloatArray, seed: int) -> Fitted:
    choice = best_choice(x, y, seed)
    return Fitted(choice.predict, log_sign=choice.log_sign)


def _standardising(fit: Callable[..., Fitted]) -> Callable[..., Fitted]:
    """Fit on standardised data, and answer in the units of x and y."""

    @wraps(fit)
    def fit_scaled(x: FloatArray, y: FloatArray, seed: int, **options: Any) -> Fitted:
        x_shift, x_scale = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        y_shift, y_scale = y.mean(), y.std() or 1.0
        scaled = fit((x - x_shift) / x_scale, (y - y_shift) / y_scale, seed, **options)

        def predict(new: FloatArray) -> Moments:
            mean, variance = map(np.ravel, scaled.predict((new - x_shift) / x_scale))
            return y_shift + y_scale * mean, y_scale**2 * variance

        if scaled.log_likelihood is None:
            return Fitted(predict)
        return Fitted(predict, float(scaled.log_likelihood - len(y) * np.log(y_scale)))

    return fit_scaled


_BOTORCH = ("botorch.fit", "botorch.models", "gpytorch", "torch")
FITTERS = {
    "expert-gp": Baseline(_expert, ("scipy.linalg", "scipy.optimize")),
    "scikit-learn": Baseline(_standardising(_scikit_learn), ("sklearn.gaussian_process",)),
    "botorch": Baseline(_standardising(_botorch), _BOTORCH),
    "smt": Baseline(_standardising(_smt), ("smt.surrogate_models",)),
    "libkriging": Baseline(_standardising(_libkriging), ("pylibkriging",)),
    "gpboost": Baseline(_standardising(_gpboost), ("gpboost",)),
    "raw-hetgpy": Baseline(_standardising(_hetgpy), ("hetgpy",)),
    "openturns": Baseline(_standardising(_openturns), ("openturns",)),
}


def fit_baseline(name: str, x: FloatArray, y: FloatArray, seed: int, **options: Any) -> Fitted:
    """Fit a baseline, whose predictions raise an error if they are no distribution."""
    fitted = FITTERS[name].call(x, y, seed, **options)

    def predict(new: FloatArray) -> Moments:
        mean, variance = fitted.predict(new)
        if not np.isfinite([mean, variance]).all():
            raise ArithmeticError("it predicted NaN or infinity")
        if (variance <= 0).any():  # scikit-learn and libKriging turn a negative one into zero.
            raise ArithmeticError("it predicted a variance of zero or less")
        return mean, variance

    return fitted._replace(predict=predict)
