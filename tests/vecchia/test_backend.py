"""The `vecchia` backend and `auto`'s use of it, as a user meets them."""

import tracemalloc

import hard_cases
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import inner_points, noisy_runs, smooth
from surrogate_hub_backends.auto import backend as auto_backend
from surrogate_hub_backends.auto import large
from surrogate_hub_conformance.testing import conformance_test

import surrogate_hub as sh

FEW = {"neighbours": 30, "landmarks": 8}

# On the suite's small tables the defaults would be the exact GP.
test_conforms_with_few_neighbours = conformance_test("vecchia", options=FEW)


def fit(x, y, **options):
    return sh.fit(x, y, backend="vecchia", **options)


@pytest.mark.parametrize("options", [{}, {"neighbours": 30}], ids=["default", "approximate"])
def test_hard_cases(options):
    failures = {}
    for name, build in hard_cases.CASES.items():
        case = build(0)
        prediction = fit(case.x_train, case.y_train, **options).predict(case.x_test)
        if reasons := hard_cases.check(case, prediction.mean, prediction.std):
            failures[name] = reasons
    assert not failures


@pytest.mark.parametrize("options", [{}, {"neighbours": 80, "landmarks": 3}])
def test_with_all_neighbours_a_fit_is_the_numpy_backends(options):
    x, y = noisy_runs(80)
    ours, exact = fit(x, y, **options), sh.fit(x, y, backend="numpy", kernel="matern52")
    assert ours.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-7)
    assert_allclose(ours.covariance(inner_points()), exact.covariance(inner_points()), atol=1e-9)


def test_a_large_table_is_learned_saved_and_loaded(tmp_path):
    model, points = fit(*noisy_runs(3000, d=3)), inner_points(300, d=3)
    prediction = model.predict(points)
    assert_allclose(prediction.noise_std, 0.1, rtol=0.05)
    assert np.std(prediction.mean - smooth(points)) < 0.015
    model.save(tmp_path / "model.npz")
    loaded = sh.load(tmp_path / "model.npz")
    assert_allclose(loaded.predict(points).mean, prediction.mean, atol=1e-9)
    assert_allclose(loaded.sample(points, 2), model.sample(points, 2), atol=1e-6)


def test_detail_that_only_the_whole_table_resolves_is_found():
    rng = np.random.default_rng(0)
    x, points = rng.random((6000, 1)), rng.random((200, 1))

    def rippled(x):
        return x[:, 0] + 0.3 * np.sin(2500 * x[:, 0])

    model = fit(x, rng.normal(rippled(x), 0.02), neighbours=30)
    assert np.std(model.predict(points).mean - rippled(points)) < 0.03


def test_memory_grows_no_faster_than_the_rows():
    kernel = sh.kernels.Matern52(sh.kernels.Fixed(0.5), sh.kernels.Fixed(1.0))

    def peak(n):
        x, y = noisy_runs(n)
        tracemalloc.start()
        try:
            fit(x, y, kernel=kernel, noise=0.01, **FEW).predict(x[:100])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 6 * peak(2000)


@pytest.mark.parametrize("options", [{"neighbours": 0}, {"neighbours": 2.5}, {"landmarks": "9"}])
def test_bad_options_are_refused(options):
    with pytest.raises(sh.SurrogateError, match="must be a whole number"):
        fit(*noisy_runs(), **options)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"backend": "numpy"}, "'vecchia'"), ({"backend": "vecchia", "neighbours": 10**6}, "fewer")],
)
def test_what_cannot_fit_in_memory_is_refused_with_a_remedy(monkeypatch, options, remedy):
    monkeypatch.setattr("surrogate_hub.memory.available_bytes", lambda: 10**9)
    with pytest.raises(sh.SurrogateError, match=f"GB of memory.*{remedy}"):
        sh.fit(*noisy_runs(30_000), **options)


@pytest.fixture
def large_from_300(monkeypatch):
    """Take `auto`'s path for large tables on one that is quick to fit."""
    monkeypatch.setattr(auto_backend, "EXACT_UP_TO", 300)
    monkeypatch.setattr(large, "_FEWEST_REFINED", 100)


def test_auto_keeps_its_error_and_coverage_where_its_method_changes(large_from_300, tmp_path):
    (x, y), (points, truth) = noisy_runs(301), noisy_runs(2000, seed=1)
    exact, local = (sh.fit(x[:n], y[:n]) for n in (300, 301))
    assert [model.parts[0].posterior.members[0].local for model in (exact, local)] == [False, True]
    errors = [np.std(model.predict(points).mean - smooth(points)) for model in (exact, local)]
    assert errors[1] < 1.25 * errors[0]
    lower, upper = local.predict(points).interval(0.95)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99

    local.save(tmp_path / "model.npz")
    loaded, few = sh.load(tmp_path / "model.npz"), points[:20]
    assert_allclose(loaded.predict(few).std, local.predict(few).std, rtol=1e-6)
    assert_allclose(local.covariance(few).diagonal(), local.predict(few).latent_std ** 2, rtol=1e-6)


def test_auto_finds_varying_noise_in_a_large_table(large_from_300, monkeypatch):
    monkeypatch.setattr(large, "_NOISE_SETTINGS", 300)
    rng = np.random.default_rng(0)
    x = rng.random((500, 1))
    model = sh.fit(x, rng.normal(np.sin(6 * x[:, 0]), 0.03 + 0.5 * x[:, 0] ** 2))
    assert model.parts[0].posterior.notes["noise"] == "varying"
    assert_allclose(model.predict([[0.1], [0.9]]).noise_std, [0.035, 0.435], rtol=0.4)
