"""A lengthscale for each input predicts better than a shared one, and shows which inputs matter."""

import matplotlib.pyplot as plt
import numpy as np

import surrogate_hub as sh
from surrogate_hub.kernels import RBF

rng = np.random.default_rng(0)


def terrain(x):
    """Steep along x1 and gentle along x2. Any x3 tilts it slightly, and any x4 does nothing."""
    tilt = 0.1 * x[:, 2] if x.shape[1] > 2 else 0
    return np.sin(11 * x[:, 0]) * (0.5 + x[:, 1]) + np.cos(2 * x[:, 1]) + tilt


def runs(count, inputs):
    x = sh.design([(0, 1)] * inputs, count, seed=int(rng.integers(1000)))
    return x, rng.normal(terrain(x), 0.01)


train, test = runs(35, 2), runs(200, 2)
figure, rows = plt.subplots(3, 4, figsize=(17, 11), layout="constrained")
kernels = {"Shared": RBF(isotropic=True), "Per input": RBF()}
for ax, (name, kernel) in zip(rows[:2], kernels.items(), strict=True):
    model = sh.fit(*train, backend="numpy", kernel=kernel)
    found = sh.diagnose(model, *test)
    print(f"{name}: RMSE {found.scores.rmse:.4f}\n{model.summary()}\n")
    sh.plots.map2d(model, ax=ax[0])
    sh.plots.map2d(model, of="error", truth=terrain, ax=ax[1])
    sh.plots.map2d(model, of="std", ax=ax[2])
    sh.plots.parity(found, ax=ax[3])
    ax[0].set_title(name)

# An input that matters little gets a long lengthscale, once there are runs enough to tell.
test = runs(200, 4)
for count in (12, 60, 400):
    model = sh.fit(*runs(count, 4), backend="numpy")
    found = sh.diagnose(model, *test)
    lengths = model.hyperparameters["y"]["lengthscale"]
    print(
        f"{count} runs of 4 inputs: RMSE {found.scores.rmse:.4f},",
        f"95% coverage {found.scores.coverage:.2f}, lengthscales",
        *(f"{length:.3g}" for length in lengths.values()),
    )

sh.plots.relevance(model, ax=rows[2, 0])
sh.plots.parity(found, ax=rows[2, 1])
sh.plots.error_histogram(found, ax=rows[2, 2])
sh.plots.qq(found, ax=rows[2, 3])
rows[2, 0].set_title("400 runs of 4 inputs")
figure.savefig("relevance.png", dpi=70)
