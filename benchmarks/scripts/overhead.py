"""Times each adapter against its library used directly: python overhead.py NAME...

Each `direct_*` takes standardised data. With `tuned` it maximises the likelihood from one start
by L-BFGS-B, and otherwise solves at fixed values. It returns the log likelihood and a function
that predicts the mean and variance.
"""

import sys
import time
import warnings
from contextlib import ExitStack
from functools import cache

import numpy as np
from scipy.optimize import minimize

import surrogate_hub as sh

ROWS, INPUTS, NEW_ROWS = 1000, 6, 1000
LENGTHSCALE, VARIANCE, NOISE = np.full(INPUTS, 1.5), 1.0, 0.01


def direct_sklearn(x, y, tuned):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    kernel = RBF(LENGTHSCALE) * ConstantKernel(VARIANCE)
    if tuned:
        model = GaussianProcessRegressor(kernel + WhiteKernel(NOISE)).fit(x, y)
    else:
        model = GaussianProcessRegressor(kernel, alpha=NOISE, optimizer=None).fit(x, y)
    return model.log_marginal_likelihood_value_, lambda new: model.predict(new, return_std=True)


def direct_hetgpy(x, y, tuned):
    from hetgpy import homGP

    start = {"theta": 2 * LENGTHSCALE**2, "g": NOISE / VARIANCE}
    given = {"init": start} if tuned else {"known": start | {"beta0": 0.0}}
    bounds = np.full(INPUTS, 1e-2), np.full(INPUTS, 1e4)
    model = homGP().mle(x, y, *bounds, settings={"factr": 1e7}, **given)
    return model.ll, model.predict


def direct_gpytorch(x, y, tuned):
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    def exactly():
        stack = ExitStack()
        stack.enter_context(gpytorch.settings.fast_computations(False, False, False))
        stack.enter_context(gpytorch.settings.fast_pred_var())
        return stack

    x, y = torch.tensor(x), torch.tensor(y)
    model = Model(x, y, gpytorch.likelihoods.GaussianLikelihood())
    model.mean = gpytorch.means.ConstantMean()
    model.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=INPUTS))
    model.double()
    model.kernel.base_kernel.lengthscale = torch.tensor(LENGTHSCALE)
    model.kernel.outputscale, model.likelihood.noise = VARIANCE, NOISE
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)

    def loss(vector):
        torch.nn.utils.vector_to_parameters(torch.tensor(vector), model.parameters())
        value = -objective(model(x), y)
        slopes = torch.autograd.grad(value, list(model.parameters()))
        return value.item(), torch.cat([slope.ravel() for slope in slopes]).numpy()

    def predict(new):
        with exactly(), torch.no_grad():
            latent = model(torch.tensor(new))
            return latent.mean.numpy(), latent.variance.numpy()

    with exactly():
        if tuned:
            start = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
            minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
        with torch.no_grad():
            value = objective(model(x), y).item() * len(y)
    model.eval()
    predict(np.zeros((1, INPUTS)))  # Fills the caches, as the adapter's fit does.
    return value, predict


@cache
def _compiled_gpjax():
    import gpjax
    import jax

    def condition(vector, x, y):
        values = jax.numpy.exp(vector)
        kernel = gpjax.kernels.RBF(lengthscale=values[:-3], variance=values[-3])
        prior = gpjax.Prior(kernel, gpjax.mean_functions.Constant(vector[-1]), jitter=0.0)
        model = prior * gpjax.likelihoods.Gaussian(values[-2] ** 0.5)
        return model.condition(gpjax.Dataset(x, y[:, None]))

    def predict(posterior, new):
        latent = posterior(new, covariance="diagonal")
        return latent.mean, latent.variance

    loss = jax.value_and_grad(lambda *given: -condition(*given).log_marginal_likelihood / ROWS)
    return jax.jit(condition), jax.jit(loss), jax.jit(predict)


def direct_gpjax(x, y, tuned):
    import jax

    condition, loss, moments = _compiled_gpjax()
    vector = np.log([*LENGTHSCALE, VARIANCE, NOISE, 1.0])

    def predict(new):
        with jax.enable_x64(True):
            return [np.asarray(part) for part in moments(posterior, new)]

    with jax.enable_x64(True):
        if tuned:
            vector = minimize(loss, vector, (x, y), "L-BFGS-B", True, options={"ftol": 1e-6}).x
        posterior = condition(vector, x, y)
        return float(posterior.log_marginal_likelihood), predict


def least_seconds(jobs, repeats):
    """Alternate the jobs, and return each one's shortest time and its last result."""
    times, results = np.empty((repeats, len(jobs))), [None] * len(jobs)
    for repeat, job in np.ndindex(times.shape):
        began = time.perf_counter()
        results[job] = jobs[job]()
        times[repeat, job] = time.perf_counter() - began
    return times.min(axis=0), results


def measure(name):
    rng, direct = np.random.default_rng(0), globals()[f"direct_{name}"]
    x, new = np.split(rng.uniform(-1.7, 1.7, (ROWS + NEW_ROWS, INPUTS)), [ROWS])
    y = np.sin(2 * x[:, 0]) * x[:, 1] + np.cos(x[:, 2:].sum(axis=1) / 2)
    y = y + 0.1 * rng.standard_normal(ROWS)
    y = (y - y.mean()) / y.std()
    kernel = sh.kernels.RBF(sh.Fixed(LENGTHSCALE), sh.Fixed(VARIANCE))
    fixed = {"backend": name, "kernel": kernel, "noise": NOISE, "mean": "zero"}

    def report(task, ours, theirs, repeats):
        (adapter, library), results = least_seconds([ours, theirs], repeats)
        print(f"{name:9}{task:12}{adapter:8.4f} s{library:8.4f} s{adapter / library - 1:+7.0%}")
        return results

    model, (_, predict) = report(
        "fixed fit", lambda: sh.fit(x, y, **fixed), lambda: direct(x, y, False), 15
    )
    report("predict", lambda: model.predict(new), lambda: predict(new), 15)
    # A second round leaves out GPJax's compilation.
    rounds = 2 if name == "gpjax" else 1
    model, (theirs, _) = report(
        "default fit", lambda: sh.fit(x, y, backend=name), lambda: direct(x, y, True), rounds
    )
    print(f"{name:9}log likelihood {model.log_likelihood:.2f}, directly {theirs:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for backend in sys.argv[1:]:
        measure(backend)
