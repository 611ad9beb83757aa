import numpy as np
import pytest
from numpy.testing import assert_allclose
from surrogate_hub_benchmarks.baselines import FITTERS, Baseline, Fitted, fit_baseline
from surrogate_hub_benchmarks.expert import PlainGP, best_choice
from surrogate_hub_benchmarks.methods import Method
from surrogate_hub_benchmarks.problems import catalogue

import surrogate_hub as sh

pytestmark = pytest.mark.filterwarnings("ignore")  # Other libraries' convergence notes.


def awkward_runs(rows, seed):
    """A noisy sine far from unit scale, with a second input that does nothing."""
    rng = np.random.default_rng(seed)
    u = rng.random((rows, 2))
    return u * [1e-4, 1e3] + [0, 1e5], 500 + 40 * rng.normal(np.sin(6 * u[:, 0]), 0.2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("botorch", {}),
        ("scikit-learn", {"kernel": "matern52"}),
        ("gpboost", {"neighbours": 20}),
        *(
            (name, {"kernel": "rbf"})
            for name in ("scikit-learn", "smt", "libkriging", "gpboost", "raw-hetgpy")
        ),
    ],
)
def test_a_baseline_agrees_with_the_exact_gp_in_the_users_units(name, options):
    pytest.importorskip(FITTERS[name].modules[0])
    x, y = awkward_runs(60, 0)
    new = np.vstack([x[:5], awkward_runs(300, 1)[0]])  # A new run at an old setting has noise too.
    fitted, exact = fit_baseline(name, x, y, 0, **options), sh.fit(x, y, backend="numpy")
    (mean, variance), expected = fitted.predict(new), exact.predict(new)
    # Kernels, priors and means differ a little; the noise's standard deviation is 8.
    assert np.abs(mean - expected.mean).mean() < 1.5
    assert_allclose(np.sqrt(variance), expected.std, rtol=0.35)
    if options == {"kernel": "rbf"} and fitted.log_likelihood is not None:
        assert fitted.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.3)


def test_hetgp_finds_noise_that_varies():
    pytest.importorskip("hetgpy")
    x, y, *_ = catalogue()[0]["sine-fanning"].draw(150, 0)
    new = np.array([[0.2], [0.9]])
    variance = fit_baseline("raw-hetgpy", x, y, 0, noise="varying").predict(new)[1]
    # About 15 runs inform each level, and the two levels differ tenfold.
    assert_allclose(np.sqrt(variance), 0.03 + 0.6 * new[:, 0] ** 2, rtol=0.5)


@pytest.mark.parametrize("name", ["scikit-learn", "libkriging"])
@pytest.mark.parametrize("output", ["displacement", "log-time"])
def test_the_timed_peers_reach_the_best_likelihood_on_the_autoinjector(shared, name, output):
    pytest.importorskip(FITTERS[name].modules[0])
    problem = catalogue()[0][f"autoinjector-{output}"]
    x, y, *_ = problem.draw(100, 1, *(shared / "data" / file for file in problem.files))
    best = sh.fit(x, y, backend="numpy").log_likelihood
    # Local optima lie a few units apart. A poor start or a tight bound costs 20 or more.
    assert fit_baseline(name, x, y, 0, starts=1).log_likelihood > best - 5


def test_more_starts_keep_the_likelier_fit():
    pytest.importorskip("pylibkriging"), pytest.importorskip("uqtestfuns")
    gains = []
    for seed in (0, 1):
        x, y, *_ = catalogue()[0]["borehole"].draw(80, seed)
        one, several = (fit_baseline("libkriging", x, y, 0, starts=count) for count in (1, 11))
        gains.append(several.log_likelihood - one.log_likelihood)
    assert min(gains) >= 0
    assert max(gains) > 5


@pytest.mark.parametrize("variance", [-1e-12, 0.0, np.nan])
def test_a_variance_that_is_not_positive_is_a_failure(monkeypatch, variance):
    fitted = Fitted(lambda new: (np.zeros(2), np.array([1, variance])))
    monkeypatch.setitem(FITTERS, "smt", Baseline(lambda *_: fitted, ()))
    x, y = awkward_runs(2, 0)
    with pytest.raises(ArithmeticError, match="it predicted"):
        fit_baseline("smt", x, y, 0).predict(x)


@pytest.mark.parametrize(("kernel", "nu"), [("rbf", np.inf), ("matern52", 2.5)])
def test_the_experts_gp_is_scikit_learns(kernel, nu):
    library = pytest.importorskip("sklearn.gaussian_process")
    rng, lengthscales, nugget = np.random.default_rng(0), [0.3, 0.8], 0.01
    x, new, y = rng.random((20, 2)), rng.random((5, 2)), rng.normal(size=20)
    ours = PlainGP(kernel, x, y, np.log([*lengthscales, nugget]))
    shape = library.kernels.Matern(lengthscales, nu=nu) + library.kernels.WhiteKernel(nugget)
    covariance = library.kernels.ConstantKernel(ours.variance) * shape

    def theirs(rows):
        model = library.GaussianProcessRegressor(covariance, alpha=0, optimizer=None)
        return model.fit(x[rows], y[rows])

    whole = theirs(slice(None))
    likelihood, gradient = whole.log_marginal_likelihood(covariance.theta, eval_gradient=True)
    assert_allclose([ours.log_likelihood, 0, *ours.gradient()], [likelihood, *gradient], atol=1e-8)
    mean, std = whole.predict(new, return_std=True)
    assert_allclose(ours.predict(new), [mean, std**2])
    mean, std = theirs(slice(1, None)).predict(x[:1], return_std=True)
    assert_allclose(np.array(ours.leave_one_out())[:, :1], [mean, std**2])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_expert_takes_the_logs_of_a_power_law_and_is_scored_in_its_units(sign):
    x, new = np.random.default_rng(0).uniform(0.2, 3, (2, 40, 2))
    y, truth = (sign * each[:, 0] ** 3 / each[:, 1] ** 2 for each in (x, new))
    assert best_choice(x, y, 0)[1:3] == ((True, True), sign)
    prediction = Method("m", "baseline", "expert-gp").fit(x, y, 0).predict(new)
    assert_allclose(prediction.mean, truth, rtol=1e-3)


def test_the_expert_predicts_at_zero_for_an_input_whose_log_it_took():
    x = np.random.default_rng(0).uniform(0.05, 1, (30, 2))
    choice = best_choice(x, np.log(x[:, 0]) + np.log(x[:, 1]), 0)
    mean, variance = choice.predict(np.array([[0.5, 0.5], [0.5, 0.0]]))
    assert choice.log_inputs == (True, True)
    assert mean[1] < mean[0] and variance[1] > variance[0]


def test_the_expert_takes_no_log_of_a_wave_and_a_rough_kernel_for_a_kink():
    x = np.random.default_rng(0).uniform(0.01, 1, (60, 2))
    assert best_choice(x, 1.1 + np.sin(6 * x[:, 0] + x[:, 1]), 0)[:3] == ("rbf", (False, False), 0)
    assert best_choice(x, np.abs(x[:, 0] - 0.5) - x[:, 1], 0).kernel == "matern52"


def test_sparse_chaos_recovers_a_polynomial_and_states_the_noise():
    pytest.importorskip("openturns")
    rng = np.random.default_rng(0)
    x, new = rng.uniform(2, 5, (2, 150, 3))
    y, truth = (each[:, 0] ** 3 - 9 * each[:, 1] * each[:, 2] for each in (x, new))
    mean, variance = fit_baseline("openturns", x, rng.normal(y, 0.5), 0).predict(new)
    assert np.sqrt(np.mean((mean - truth) ** 2)) < 0.5  # The output's spread is 40.
    assert_allclose(np.sqrt(variance), 0.5, rtol=0.3)
