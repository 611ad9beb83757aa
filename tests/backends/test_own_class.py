"""A class that is not registered, as a backend."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from pytest import approx

import surrogate_hub as sh
from surrogate_hub import BackendError, SurrogateError, gp

X = np.random.default_rng(0).uniform(0, 4, (40, 2))
Y = 3 * X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(0, 0.1, 40)
BOUNDS = [(0, 4), (0, 4)]


def basis(x):
    return np.column_stack([np.ones(len(x)), x])


@dataclass(frozen=True)
class Plane:
    weights: np.ndarray
    spread: np.ndarray
    noise: float

    def covariance(self, x):
        return basis(x) @ self.spread @ basis(x).T

    def predict(self, x):
        latent = np.vecdot(basis(x) @ self.spread, basis(x))
        return sh.Moments(basis(x) @ self.weights, latent, np.full(len(x), self.noise))

    def state(self):
        return sh.State({"weights": self.weights, "spread": self.spread}, {"noise": self.noise})


@dataclass(frozen=True)
class Ridge:
    """Least squares."""

    penalty: float = 1e-9

    def fit(self, x, y, *, rng, noise_variance=None):
        inverse = np.linalg.inv(basis(x).T @ basis(x) + self.penalty * np.eye(x.shape[1] + 1))
        weights = inverse @ basis(x).T @ y
        noise = float(np.mean((y - basis(x) @ weights) ** 2)) + 1e-9
        return Plane(weights, noise * inverse, noise)

    @staticmethod
    def restore(state):
        return Plane(**state.arrays, **state.settings)


class Bare:
    def fit(self, x, y, *, rng, noise_variance=None):
        return SimpleNamespace(predict=Ridge().fit(x, y, rng=rng).predict)


class OnTheSolver:
    def __init__(self, kernel=None):
        self.kernel = kernel or sh.kernels.RBF()

    def fit(self, x, y, *, rng, noise_variance=None):
        return gp.fit_exact(gp.TrainingData.copied(x, y, noise_variance), self.kernel, rng)


@pytest.mark.parametrize("backend", [Ridge, Bare])
def test_it_fits_and_is_analysed(backend):
    model = sh.fit(X, Y, backend=backend)
    assert model.predict(X).mean == approx(basis(X) @ np.linalg.lstsq(basis(X), Y)[0])
    assert f"Backend: {backend.__name__}" in model.summary()
    assert sh.validate(model).rmse == approx(0.1, abs=0.03)
    with warnings.catch_warnings(action="ignore"):
        assert np.ravel(sh.sobol(model, BOUNDS).first) == approx([0.9, 0.1], abs=0.02)
    assert backend.__name__ not in sh.backends()


def test_its_options_reach_it_and_others_are_refused():
    assert sh.fit(X, Y, backend=Ridge, penalty=1e9).predict(X).mean == approx(Y.mean())
    with pytest.raises(BackendError, match="Did you mean 'penalty'"):
        sh.fit(X, Y, backend=Ridge, penalti=1)
    for option in ({"kernel": "rbf"}, {"noise": 0.1}, {"noise": np.ones(40)}, {"mean": "zero"}):
        with pytest.raises(BackendError, match="'Ridge' does not offer"):
            sh.fit(X, Y, backend=Ridge, **option)


def test_capabilities_follow_from_methods_unless_declared():
    class Declared(Ridge):
        capabilities = ("saving",)

    assert sh.fit(X, Y, backend=Ridge).sample(X[:3], 5).shape[:2] == (5, 3)
    for backend in (Bare, Declared):
        with pytest.raises(BackendError, match="does not offer draws or covariance"):
            sh.fit(X, Y, backend=backend).sample(X[:3], 5)


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (Ridge(), "Give its class"),
        (Plane, "needs a method fit"),
        (type("Other", (), {"fit": lambda self, x, y: self}), "needs a method fit"),
        (type("Typo", (Ridge,), {"capabilities": ["savings"]}), "'savings' is not a valid"),
    ],
)
def test_what_is_no_backend_is_refused(backend, message):
    with pytest.raises(BackendError, match=message):
        sh.fit(X, Y, backend=backend)


def test_compare():
    assert list(sh.compare(X, Y, [Ridge, "numpy"]).scores) == ["Ridge", "numpy"]
    assert list(sh.compare(X, Y, ["numpy"], backend=Ridge).scores) == ["numpy", "Ridge"]
    found = sh.compare(X, Y, {"stiff": {"backend": Ridge, "penalty": 1e3}, "plain": Ridge})
    assert found.best == "plain"
    with pytest.raises(SurrogateError, match="Two backends are called 'Ridge'"):
        sh.compare(X, Y, [Ridge, type("Ridge", (Bare,), {})])


def test_suggest_and_loop(tmp_path):
    best = sh.suggest(sh.fit(X, Y, backend=Ridge), BOUNDS, goal="minimize")
    assert np.asarray(best)[0, :2] == approx([0, 0], abs=0.3)
    paid = []

    def simulate(x):
        paid.append(x)
        return 3 * x[0] + x[1]

    with pytest.raises(BackendError, match="does not offer covariance or draws"):
        sh.loop(simulate, BOUNDS, 12, tmp_path / "runs.csv", backend=Bare)
    assert not paid
    sh.loop(simulate, BOUNDS, 12, tmp_path / "runs.csv", backend=Ridge, initial=8)
    assert len(paid) == 12


def test_threads_and_workers_get_even_a_local_class():
    def fit(self, x, y, *, rng, noise_variance=None):
        return SimpleNamespace(
            predict=lambda new: sh.Moments(0 * new[:, 0], *np.ones((2, len(new))))
        )

    namesake = type("Ridge", (), {"fit": fit})
    with ThreadPoolExecutor(2) as pool:
        flat, sloped = pool.map(lambda c: sh.fit(X, Y, backend=c), [namesake, Ridge])
    assert sh.validate(sloped).rmse < 0.2 < sh.validate(flat).rmse
    (there,) = joblib.Parallel(2)([joblib.delayed(sh.validate)(flat)])
    assert there.rmse == approx(sh.validate(flat).rmse)


def test_a_saved_model_needs_its_class_again(tmp_path):
    model, path = sh.fit(X, Y, backend=Ridge, penalty=0.5), tmp_path / "model.npz"
    model.save(path)
    assert __name__ not in json.dumps(json.loads(np.load(path)["header"].tobytes()))
    loaded = sh.load(path, backend=Ridge)
    assert loaded.predict(X).std == approx(model.predict(X).std)
    assert sh.validate(loaded).rmse == approx(sh.validate(model).rmse)
    with pytest.raises(BackendError, match=r"sh.load\(path, backend=Ridge\)"):
        sh.load(path)
    with pytest.raises(SurrogateError, match="fitted with the backend 'Ridge', not 'Bare'"):
        sh.load(path, backend=Bare)


def test_a_gp_on_the_solver_loads_without_its_class(tmp_path):
    model = sh.fit(X, Y, backend=OnTheSolver, kernel="matern52")
    model.save(tmp_path / "model.npz")
    loaded = sh.load(tmp_path / "model.npz")
    assert loaded.predict(X).mean == approx(model.predict(X).mean)
    with pytest.raises(BackendError, match="backend=OnTheSolver"):
        sh.learning_curve(loaded)


def test_a_model_that_would_not_come_back_is_not_saved(tmp_path):
    class Forgetful(Ridge):
        restore = staticmethod(lambda state: replace(Ridge.restore(state), noise=1.0))

    unrestored = type("Unrestored", (), {"fit": lambda _, *a, **k: Ridge().fit(*a, **k)})
    refusals = {Bare: "not offer saving", Forgetful: "predicts otherwise", unrestored: "restore"}
    for backend, message in refusals.items():
        with pytest.raises(BackendError, match=message):
            sh.fit(X, Y, backend=backend).save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())
