"""MAP fits, against a dense likelihood in the user's units and SciPy's own optimiser."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import minimize

import surrogate_hub as sh
from surrogate_hub import BackendError, Parameter, SurrogateError
from surrogate_hub.kernels import RBF

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (25, 2)) * [200, 0.03] + [1000, 0]
Y = 50 * np.sin(X[:, 0] / 30) + 900 * X[:, 1] + RNG.normal(0, 5, 25)
PRIORS = [
    stats.lognorm(0.15, scale=20),
    stats.gamma(20, scale=0.001),
    stats.invgamma(a=10, scale=5000),
    stats.norm(60, 8),
]


def fit(backend, priors=PRIORS, **options):
    if not sh.backends()[backend].installed:
        pytest.skip(f"{backend} is not installed")
    *lengths, variance, noise = (Parameter(prior=prior) for prior in priors)
    return sh.fit(X, Y, backend=backend, kernel=RBF(lengths, variance), noise=noise, **options)


def found(model):
    learned = model.hyperparameters["y"]
    return np.array(
        [*learned["lengthscale"].values(), learned["variance"], learned["noise_variance"]]
    )


def loss(values, priors):
    squares = (((X[:, None] - X) / values[:2]) ** 2).sum(axis=2)
    covariance = values[2] * np.exp(-squares / 2) + values[3] * np.eye(len(X))
    weights = np.linalg.solve(covariance, np.ones(len(X)))
    density = stats.multivariate_normal.logpdf(Y - weights @ Y / weights.sum(), cov=covariance)
    return -density - sum(p.logpdf(v) for p, v in zip(priors, values, strict=True) if p)


def reference(priors):
    start = np.log(
        [p.median() if p else v for p, v in zip(priors, [40, 0.03, 2e3, 25], strict=True)]
    )
    options = {"fatol": 1e-6, "xatol": 1e-3}
    best = minimize(
        lambda at: loss(np.exp(at), priors), start, method="Nelder-Mead", options=options
    )
    return np.exp(best.x), best.fun


@pytest.fixture(scope="module")
def most_probable():
    values, least = reference(PRIORS)
    assert loss(found(fit("numpy", [None] * 4)), PRIORS) > least + 10  # The priors matter.
    return values, least


@pytest.mark.parametrize(
    "backend", [n for n, b in sh.backends().items() if "priors" in b.capabilities]
)
def test_the_fit_is_the_most_probable(backend, most_probable):
    values = found(fit(backend))
    assert loss(values, PRIORS) == approx(most_probable[1], abs=0.02)
    assert values == approx(most_probable[0], rel=0.03)


@pytest.mark.parametrize(
    "priors",
    [
        [PRIORS[0], None, None, None],
        [None, None, stats.halfcauchy(scale=30), None],
        [stats.beta(2, 2, loc=5, scale=10), None, None, stats.expon(scale=2)],
        [None, stats.uniform(0.005, 0.005), None, stats.loguniform(100, 1000)],
    ],
)
def test_some_priors_and_priors_with_ends(priors):
    values = found(fit("numpy", priors))
    inside = [
        np.clip(v, *p.ppf([1e-9, 1 - 1e-9])) if p else v
        for p, v in zip(priors, values, strict=True)
    ]
    assert values == approx(inside)
    assert loss(np.array(inside), priors) < reference(priors)[1] + 0.05


@pytest.mark.parametrize("batches", [{}, {"batch_size": 25, "steps": 40}])
def test_an_inducing_model_keeps_them(batches, most_probable):
    values = found(fit("gpytorch", inducing=25, **batches))
    assert values == approx(most_probable[0], rel=0.05)


def test_they_are_saved_and_used_by_a_refit(tmp_path):
    model = fit("numpy")
    model.save(tmp_path / "model.npz")
    assert sh.load(tmp_path / "model.npz").recipe.options == model.recipe.options


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "dmgp", "noise": Parameter(prior=PRIORS[3])},
        {"backend": "hetgpy", "noise": "varying", "kernel": RBF(Parameter(prior=PRIORS[0]))},
    ],
)
def test_a_backend_that_cannot_use_one_refuses_it(options):
    if not sh.backends()[options["backend"]].installed:
        pytest.skip("not installed")
    with pytest.raises(BackendError, match="does not offer priors"):
        sh.fit(X, Y, **options)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prior": stats.lognorm}, "frozen with its arguments"),
        ({"prior": stats.poisson(3)}, "continuous"),
        ({"prior": 2.0}, "continuous"),
        ({"prior": stats.lognorm([1, 2])}, "one number"),
        ({"prior": stats.lognorm(-1)}, "invalid"),
        ({"prior": stats.uniform(-2, 1)}, "no positive value"),
        ({"prior": stats.uniform(1, 1), "bounds": (3, 4)}, "allows nothing"),
        ({"prior": stats.uniform(1, 1), "value": 5}, "outside its bounds"),
        ({"prior": stats.expon(), "value": 1, "fixed": True}, "takes no prior"),
    ],
)
def test_a_bad_prior_is_refused(given, message):
    with pytest.raises(SurrogateError, match=message):
        Parameter(**given)
