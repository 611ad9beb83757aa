import numpy as np
import pytest
import scoringrules
from numpy.testing import assert_allclose
from samples import noisy_runs
from scipy import stats
from sklearn.metrics import r2_score, root_mean_squared_error

import surrogate_hub as sh
from surrogate_hub.analysis.scores import score
from surrogate_hub.analysis.validation import assign_folds
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Identity, Log

RNG = np.random.default_rng(0)
MU, LATENT, NOISE = RNG.normal(size=50), *RNG.uniform(0.1, 0.7, (2, 50))
SIGMA = np.hypot(LATENT, NOISE)
Z = MU + SIGMA * np.r_[RNG.normal(size=48), -9, 9]


def prediction(logged, parts=(MU, LATENT, NOISE)):
    return sh.Prediction(
        Predictive(*np.array(parts, float)[..., None]),
        ["y"],
        [Log() if logged else Identity()],
        True,
    )


@pytest.mark.parametrize("logged", [False, True])
def test_a_prediction_is_scipys_distribution(logged):
    p, y = prediction(logged), np.exp(Z) if logged else Z
    expected = stats.lognorm(SIGMA, scale=np.exp(MU)) if logged else stats.norm(MU, SIGMA)
    assert_allclose([p.mean, p.median, p.std], [expected.mean(), expected.median(), expected.std()])
    assert_allclose(p.latent_std**2 + p.noise_std**2, expected.var())
    assert_allclose(p.interval(0.8), expected.interval(0.8))
    assert_allclose([p.log_density(y), p.cdf(y)], [expected.logpdf(y), expected.cdf(y)])


@pytest.mark.parametrize("logged", [False, True])
def test_scores_match_other_libraries(logged):
    p, y = prediction(logged), np.exp(Z) if logged else Z
    scores, family = score(p, y[:, None]), "lognormal" if logged else "normal"
    assert_allclose(p.crps(y), getattr(scoringrules, f"crps_{family}")(y, MU, SIGMA))
    assert_allclose(scores.nlpd, getattr(scoringrules, f"logs_{family}")(y, MU, SIGMA).mean())
    assert_allclose(
        scores.interval_score, scoringrules.interval_score(y, *p.interval(), 0.05).mean()
    )
    assert_allclose(
        [scores.rmse, scores.r2], [root_mean_squared_error(y, p.mean), r2_score(y, p.mean)]
    )
    inside = np.abs(2 * stats.norm.cdf(Z, MU, SIGMA) - 1) <= np.linspace(0.05, 0.95, 19)[:, None]
    assert_allclose(
        [scores.coverage_50, scores.coverage_90, scores.coverage], inside.mean(1)[[9, 17, 18]]
    )
    assert_allclose(
        scores.calibration_error, np.abs(inside.mean(1) - np.linspace(0.05, 0.95, 19)).mean()
    )


@pytest.mark.parametrize("logged", [False, True])
def test_without_variance_the_crps_is_the_absolute_error(logged):
    p = prediction(logged, ([0, 0, 0], [0, 0, 0], [0, 0, 0]))
    y = p.mean + np.array([0, 2, -0.5])
    assert_allclose(p.crps(y), [0, 2, 0.5])
    scores = score(p, y[:, None])
    assert (scores.coverage, scores.nlpd) == (1 / 3, np.inf)


def test_far_tails_and_impossible_values():
    p = prediction(False, ([0], [1], [0]))
    assert_allclose(p.log_density(1e4), stats.norm.logpdf(1e4))
    assert_allclose(p.crps(1e4), 1e4 - np.pi**-0.5)
    p = prediction(True, ([0], [1], [0]))
    assert p.log_density(-1.0) == -np.inf
    assert_allclose(p.crps(-1.0), 1 + scoringrules.crps_lognormal(1e-300, 0, 1))


def test_folds_keep_repeats_and_near_repeats_together():
    x = np.round(RNG.random((23, 2)), 2)
    folds = assign_folds(np.vstack([x, x, x + 1e-9]), RNG.random(69), seed=0).reshape(3, 23)
    assert (folds == folds[0]).all()
    assert np.bincount(folds[0]).tolist() == [5, 5, 5, 4, 4]


def test_cross_validation_tunes_again_without_each_fold():
    x, y = noisy_runs()
    scores = sh.validate(sh.fit(x, y, backend="numpy", seed=4))
    held = assign_folds(x, y, seed=4) == 2
    alone = sh.fit(x[~held], y[~held], backend="numpy", seed=4)
    assert_allclose(scores.prediction.mean[held], alone.predict_checked(x[held]).mean)
    assert "5-fold" in str(scores)


def test_leave_one_out_is_labelled_optimistic():
    assert "optimistic" in str(sh.validate(sh.fit(*noisy_runs(), backend="numpy"), method="loo"))


def test_folds_take_a_backends_cheaper_options_unless_the_user_gave_them():
    built = []

    class Mean:
        def __init__(self, effort=9):
            built.append(effort)

        @staticmethod
        def refit_options(runs):
            return {"effort": runs // 10}

        def fit(self, x, y, *, rng, noise_variance=None):
            return self

        def predict(self, x):
            return sh.Moments(np.zeros(len(x)), np.ones(len(x)), np.ones(len(x)))

    sh.validate(sh.fit(*noisy_runs(30), backend=Mean))
    sh.validate(sh.fit(*noisy_runs(30), backend=Mean, effort=7))
    assert built == [9, *[3] * 5, *[7] * 6]


def test_auto_is_refitted_as_it_is_unless_the_runs_are_ample():
    from surrogate_hub.analysis.refits import for_folds

    model = sh.fit(*noisy_runs(12))
    assert for_folds(model.recipe, model.runs) is model.recipe
    ample = model.runs.take(np.arange(300) % 12)
    assert for_folds(model.recipe, ample).options[0].own == {"folds": 3}
    with pytest.raises(sh.SurrogateError, match="folds"):
        sh.fit(*noisy_runs(12), folds=2)
