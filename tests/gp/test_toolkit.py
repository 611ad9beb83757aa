import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from scipy.linalg import LinAlgError
from surrogate_hub_conformance.checks import CHECKS
from surrogate_hub_conformance.runner import Status, run_check
from surrogate_hub_conformance.strategies import Profile
from surrogate_hub_conformance.subject import Subject

from surrogate_hub import BackendInfo, Capability, SurrogateError, gp, kernels
from surrogate_hub.contract import MEANS

GUIDE = (Path(__file__).resolve().parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def guide():
    (code,) = re.findall(r"### Gaussian processes\n.*?```python\n(.*?)```", GUIDE, re.DOTALL)
    exec(code, namespace := {})
    return namespace


def test_the_guides_backend_keeps_what_it_may_declare(guide):
    lacking = {"exact", "varying_noise", "held_out", "groups", "gradient_observations"}
    capabilities = frozenset(Capability) - lacking
    offers = capabilities, frozenset(kernels.KERNEL_NAMES), frozenset(MEANS)
    subject = Subject.of(BackendInfo("map", guide["MapGP"], "", *offers))
    outcomes = [run_check(check, subject, Profile()) for check in CHECKS.values()]
    assert {each.check.name: each.detail for each in outcomes if each.status is Status.FAILED} == {}
    assert sum(each.status is Status.PASSED for each in outcomes) > 20


def test_the_guides_prior_holds_back_the_lengthscale_of_an_inert_input(guide):
    x, rng = guide["x"], np.random.default_rng(0)
    likeliest = gp.fit_exact(gp.TrainingData(x, np.sin(x[:, 0]), None), kernels.Matern52(), rng)
    with_prior, without = (
        p.hyperparameters().kernel.values() for p in (guide["posterior"], likeliest)
    )
    assert with_prior[1] < without[1] / 2


def test_solve_gives_the_textbook_gls_mean_whichever_library_factorised():
    x, y = noisy_runs(150)
    matrix, basis = kernels.RBF(0.3)(x) + 0.1 * np.eye(150), np.column_stack([np.ones(150), x])
    inverse = np.linalg.inv(matrix)
    mean = np.linalg.solve(basis.T @ inverse @ basis, basis.T @ inverse @ y)
    theirs = np.asfortranarray(np.linalg.cholesky(matrix))
    for factor in (gp.Cholesky(matrix.copy()), gp.Cholesky.of_factor(theirs)):
        solution = gp.solve(factor, y, basis)
        assert_allclose(solution.mean, mean)
        assert_allclose(solution.weights, inverse @ (y - basis @ mean), atol=1e-10)
        assert_allclose(factor.inverse_diagonal(), inverse.diagonal())


def test_jitter_is_added_only_as_needed():
    def needing(least):
        def attempt(jitter):
            if jitter < least:
                raise LinAlgError
            return jitter

        return attempt

    assert [gp.with_jitter(needing(least)) for least in (0, 1, 11)] == [0, 10, 1000]
    with pytest.raises(SurrogateError, match="not a valid covariance"):
        gp.with_jitter(needing(np.inf))


@pytest.mark.parametrize(("gap", "distinct"), [(0.0, 20), (1e-12, 25)])
def test_near_repeats_are_merged_for_tuning_alone(gap, distinct):
    x, y = noisy_runs(20)
    runs = gp.TrainingData(np.vstack([x, x[:5] + gap]), np.r_[y, y[:5]], None)
    for_tuning = runs.settings_for_tuning()
    assert (len(for_tuning), len(runs.settings(for_tuning))) == (20, distinct)
