"""The goal "threshold" under distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from scipy.stats import norm

import surrogate_hub as sh

NORMALS = {"a": norm(), "b": norm()}


def steepening(a, b):
    return a + 6 * np.maximum(a - 3.1, 0) ** 2 + 0.01 * b


def four_branch(a, b):
    return min(3 + 0.1 * (a - b) ** 2 - abs(a + b) / 2**0.5, 7 / 2**0.5 - abs(a - b))


def test_suggestions_go_as_far_as_the_threshold_and_say_that_no_run_has():
    x = sh.design(NORMALS, 30)
    model = sh.fit(x, x.a + x.b, backend="numpy", kernel="matern52")
    with pytest.warns(sh.SurrogateWarning, match="No run has reached the limit of 7.9"):
        runs = sh.suggest(model, NORMALS, 6, goal="threshold", threshold=7.9)
    assert len(runs.drop_duplicates()) == 6
    assert np.count_nonzero(abs(runs.a + runs.b - 7.9) < 0.3) >= 4
    with pytest.warns(sh.SurrogateWarning):
        others = sh.suggest(model, NORMALS, 2, goal="threshold", threshold=7.9, pending=runs)
    assert np.linalg.norm(others.values[:, None] - runs.values, axis=2).min() > 0.1


def test_a_loop_finds_a_response_that_steepens_in_the_tail(tmp_path):
    goal = {"goal": "threshold", "threshold": steepening(3.6, 0)}
    study = sh.loop(steepening, NORMALS, 26, tmp_path / "r.csv", batch=4, **goal)
    assert_allclose(study.reliability.probability, ndtr(-3.6), rtol=0.05)
    assert "The probability that y > 5.1 is" in study.summary()


def test_a_loop_stops_at_a_precision_with_every_branch_found(tmp_path):
    goal = {"goal": "threshold", "threshold": 0, "precision": 0.05, "kernel": "matern52"}
    study = sh.loop(four_branch, NORMALS, 100, tmp_path / "r.csv", batch=6, **goal)
    found = sh.reliability(study.model, NORMALS, below=0)
    assert len(study.runs) <= 60
    assert len(found.regions) == 4
    assert_allclose(found.probability, 2.2228e-3, rtol=0.05)  # otbenchmark's value.


def test_a_loop_says_what_it_left_undone(tmp_path):
    path, goal = tmp_path / "r.csv", {"goal": "threshold", "backend": "numpy"}
    with pytest.warns(sh.SurrogateWarning, match="No run has reached the limit of 5 on 'y'"):
        sh.loop(lambda a, b: np.tanh(a + b), NORMALS, 8, path, threshold=5, **goal)
    with pytest.warns(sh.SurrogateWarning, match="before the probability was known to within 5%"):
        sh.loop(
            lambda a, b: np.tanh(a + b), NORMALS, 8, path, threshold=0.5, precision=0.05, **goal
        )


def test_runs_that_all_agree_are_followed_by_scouts(tmp_path):
    x = sh.design(NORMALS, 9)
    with pytest.warns(sh.SurrogateWarning, match="No run has reached"):
        runs = sh.suggest(sh.fit(x, np.zeros(9)), NORMALS, 4, goal="threshold", threshold=1)
    assert np.hypot(runs.a, runs.b).max() > 3.5


def test_a_precision_needs_a_threshold(tmp_path):
    with pytest.raises(sh.SurrogateError, match="A precision is for the goal 'threshold'"):
        sh.loop(steepening, NORMALS, 8, tmp_path / "r.csv", precision=0.05)
    assert not (tmp_path / "r.csv").exists()
