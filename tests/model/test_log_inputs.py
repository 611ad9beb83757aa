import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs

import surrogate_hub as sh


def spread(x):
    return np.column_stack([np.exp(9 * x[:, 0]), x[:, 1]])


def test_it_is_the_model_of_the_logarithm_in_the_users_units(tmp_path):
    x, y = noisy_runs()
    sh.fit(spread(x), y, backend="numpy", log_inputs="x1").save(tmp_path / "model.npz")
    model, plain = sh.load(tmp_path / "model.npz"), sh.fit(x, y, backend="numpy")
    points = spread(new := inner_points())
    assert_allclose(model.predict(points).interval(), plain.predict(new).interval(), atol=1e-6)
    assert_allclose(
        model.gradient(points)[:, 0] * 9 * points[:, 0], plain.gradient(new)[:, 0], atol=1e-5
    )
    with pytest.raises(sh.SurrogateError, match=r"'x1' is modelled on the log scale.*be 0"):
        model.predict([[0, 0.5]])


def test_a_category_has_no_logarithm():
    with pytest.raises(sh.SurrogateError, match="'m' is a category"):
        sh.fit({"m": ["a", "b"] * 3}, np.arange(6), log_inputs=["m"])


@pytest.mark.parametrize("option", ["log_inputs", "categories"])
def test_true_is_not_taken_for_the_second_column(option):
    with pytest.raises(sh.SurrogateError, match="True is neither"):
        sh.fit(*noisy_runs(), **{option: True})


@pytest.mark.parametrize(("noise", "logged"), [(0, True), (0.03, False)])
def test_with_ample_runs_a_mild_log_is_chosen_only_for_a_large_gain(noise, logged):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 8, (300, 4))
    y = np.log(x).sum(axis=1) + noise * rng.standard_normal(300)
    model = sh.fit(x, y, backend="numpy", log_inputs="auto")
    assert ("inputs logged (chosen)" in model.summary()) == logged
