import numpy as np
import pytest

import surrogate_hub as sh
from surrogate_hub import kernels as k

pytestmark = pytest.mark.filterwarnings("ignore::surrogate_hub.SurrogateWarning")


def branin(x):
    a, b = 15 * x[:, 0], 15 * x[:, 1]
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return (valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) - 44.81) / 51.95


def test_branin_prefers_a_lengthscale_per_input():
    ratios = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, new = rng.random((30, 2)), rng.random((200, 2))
        y = branin(x) + 0.01 * rng.standard_normal(30)
        each, shared = (
            sh.fit(x, y, kernel=k.RBF(isotropic=i), backend="numpy") for i in (False, True)
        )
        assert each.log_likelihood > shared.log_likelihood + 5
        ratios.append(np.divide(*(sh.validate(m, new, branin(new)).rmse for m in (each, shared))))
    assert np.median(ratios) < 0.5


@pytest.mark.parametrize("seed", range(5))
def test_weak_and_inert_inputs_get_long_lengthscales(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40, 4))
    y = branin(x) + 0.1 * x[:, 2] + 0.01 * rng.standard_normal(40)
    first, second, weak, inert = (
        sh.fit(x, y, backend="numpy").hyperparameters["y"]["lengthscale"].values()
    )
    assert min(weak, inert) > 10 * max(first, second)


def ringing(a, b, variance=1.0, width=1.0, period=1.0, decay=1.0):
    lag = np.abs(a - b.T)
    return variance * np.exp(-2 * (np.sin(np.pi * lag / period) / width) ** 2 - decay * lag)


@pytest.mark.parametrize("period", [0.7, 2.0, 4.5])
@pytest.mark.parametrize("seed", range(3))
def test_the_damped_oscillator_composed_and_as_a_function(period, seed):
    def motion(t):
        return 2 * np.exp(-0.25 * t / period) * np.cos(2 * np.pi * t / period)

    rng = np.random.default_rng(seed)
    t, grid = rng.uniform(0, 6 * period, 60), np.linspace(0, 6 * period, 200)
    y = motion(t) + 0.03 * rng.standard_normal(60)
    composed = sh.fit(t, y, kernel=k.Periodic() * k.Matern12(), backend="numpy")
    own = sh.fit(t, y, kernel=ringing, backend="numpy")
    assert composed.hyperparameters["y"]["Periodic.period"]["x1"] == pytest.approx(period, rel=0.03)
    assert own.hyperparameters["y"]["period"] == pytest.approx(period, rel=0.03)
    assert own.log_likelihood == pytest.approx(composed.log_likelihood, abs=0.05)
    assert min(sh.validate(model, grid, motion(grid)).r2 for model in (composed, own)) > 0.97
