import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import noisy_runs
from scipy import stats

import surrogate_hub as sh
from surrogate_hub.analysis import propagation

INPUTS = {"a": stats.norm(0.3, 0.2), "b": 0.5}


@pytest.fixture(scope="module")
def plane():
    """2 a + b with noise 0.3, and its exponential. So many runs leave little lack of data."""
    x = pd.DataFrame(np.repeat([[-1, -1], [-1, 1], [1, -1], [1, 1]], 5000, 0), columns=["a", "b"])
    y = pd.DataFrame({"y": 2.0 * x.a + x.b, "exp": np.exp(2.0 * x.a + x.b)})
    kernel = sh.kernels.Linear(sh.Fixed(9.0))
    return sh.fit(x, y, backend="numpy", kernel=kernel, noise=0.09, log=["exp"])


def test_normal_inputs_through_a_plane(plane):
    found = sh.propagate(plane, INPUTS, samples=50_000)
    exact = stats.norm(1.1, 0.5), stats.lognorm(0.5, scale=np.exp(1.1))
    assert_allclose(found.mean, [each.mean() for each in exact], rtol=2e-3)
    assert_allclose(found.std, [each.std() for each in exact], rtol=5e-3)
    assert_allclose(found.quantile(0.95), [each.ppf(0.95) for each in exact], rtol=5e-3)
    assert_allclose(found.probability_above(2), [each.sf(2) for each in exact], atol=1e-3)
    assert found.probability_below({"exp": 2}) == {"exp": pytest.approx(exact[1].cdf(2), abs=1e-3)}
    assert_allclose(
        [each[0] for each in found.variance_shares.values()], [0.64, 0, 0.36], atol=1e-3
    )
    assert list(found.to_frame().index) == ["y", "exp"]


def test_fixed_inputs_give_the_calibrated_prediction():
    x, y = noisy_runs(30)
    model = sh.fit(x, y, backend="numpy", calibrate=True)
    found, expected = sh.propagate(model, {0: 0.4, 1: 0.6}), model.predict([[0.4, 0.6]])
    assert model.parts[0].tails > 0
    assert_allclose(
        [found.latent_std, found.noise_std], [*expected.latent_std, *expected.noise_std]
    )
    assert found.variance_shares["inputs"] < 1e-12
    assert found.probability_above(expected.quantile(0.99)[0]) == pytest.approx(0.01, abs=0.003)


def test_memory_does_not_grow_with_the_samples(plane, monkeypatch):
    monkeypatch.setattr(propagation, "MOST_KEPT", 2**14)
    sh.propagate(plane, INPUTS, samples=10)  # Imports.
    tracemalloc.start()
    found = sh.propagate(plane, INPUTS, samples=1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # Less than one number for each sample.
    assert found.mean[0] == pytest.approx(1.1, abs=1e-3)


def test_unstated_inputs_and_mistakes_are_named(plane):
    found = sh.propagate(plane, {"a": 0.2}, samples=100)
    assert "training range: 'b'" in repr(found)
    with pytest.raises(sh.SurrogateError, match="no column 'mass'"):
        found.probability_above({"mass": 1})
    with pytest.raises(sh.SurrogateError, match="limit of 'y'"):
        found.probability_above(np.nan)
    with pytest.raises(sh.SurrogateError, match="no column 'c'"):
        sh.propagate(plane, {"c": stats.norm()})


def test_dependent_inputs_give_the_exact_spread(plane):
    normals = dict.fromkeys("ab", stats.norm(0, 0.2))
    table = pd.DataFrame({"a": [-0.4, 0.1, 0.2, 0.5], "b": [0.6, -0.1, 0.0, -0.9]})
    for settings, variance in [
        ({"distributions": normals, "correlation": {("a", "b"): -0.7}}, 0.04 * (5 - 4 * 0.7)),
        ({"distributions": normals, "constraints": "a + b == 0.2"}, 0.04 / 2),
        ({"distributions": table}, np.var(2 * table.a + table.b)),
    ]:
        assert sh.propagate(plane, **settings).input_std[0] ** 2 == pytest.approx(
            variance, rel=0.01
        )


def test_a_mixture_keeps_its_sum_and_unrun_combinations_are_pointed_out():
    x = np.r_[np.eye(3), np.random.default_rng(0).dirichlet([1, 1, 1], 30)]
    model = sh.fit(x, x[:, 0] * x[:, 1], backend="numpy")
    found = sh.propagate(model, samples=4096)
    assert found.mean == pytest.approx(1 / 12, rel=0.01) and "sum to 1" in repr(found)
    with pytest.warns(
        sh.SurrogateWarning, match="combinations of 'x1', 'x2', 'x3' that were never"
    ):
        sh.propagate(model, mixture=False, samples=64)


def test_outputs_share_their_errors():
    rng = np.random.default_rng(0)
    x, errors = rng.random((200, 1)), rng.multivariate_normal([0, 0], [[1, -0.9], [-0.9, 1]], 200)
    found = sh.propagate(sh.fit(x, x + 0.1 * errors, backend="numpy"), {0: 0.5}, samples=4096)
    assert np.corrcoef(found.values.T)[0, 1] == pytest.approx(-0.9, abs=0.05)
    assert_allclose(found.values.std(axis=0), found.std, rtol=0.03)


def test_a_map_keeps_its_shape_and_its_name_asks_about_any_value():
    x, t = np.linspace(0, 1, 20)[:, None], np.linspace(0.5, 1, 12)
    model = sh.fit(x, (x * t).reshape(-1, 3, 4), backend="numpy")
    found = sh.propagate(model, [(0, 1)], samples=2048)
    assert_allclose(found.mean, t.reshape(3, 4) / 2, atol=1e-3)
    assert_allclose(found.probability_above(0.4), 1 - 0.4 / t.reshape(3, 4), atol=5e-3)
    assert found.probability_above({"y": 0.7})["y"] == pytest.approx(0.3, abs=5e-3)


def test_a_limit_that_no_draw_passes_has_its_small_probability(plane):
    found = sh.propagate(plane, {"a": stats.norm(0, 0.1), "b": 0.5}, samples=1000)
    exact = stats.norm(0.5, np.hypot(0.2, 0.3)).sf(2.3)
    assert found.probability_above({"y": 2.3})["y"] == pytest.approx(exact, rel=0.05)
