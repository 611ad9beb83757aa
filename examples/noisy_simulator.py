"""Runs with no noise, with replicates, and with noise that varies; then starts and fixed values."""

import matplotlib.pyplot as plt
import numpy as np

import surrogate_hub as sh
from surrogate_hub import Fixed, Parameter
from surrogate_hub.kernels import RBF, Matern52

rng = np.random.default_rng(0)
figure, ax = plt.subplot_mosaic(
    [["exact", "replicated", "."], ["constant", "varying", "noise"]],
    figsize=(15, 8),
    layout="constrained",
)


def growth(hours):
    return hours * np.exp(1 - hours / 3)


# Without noise the model passes through the runs. Bounds are in the input's units.
hours, grid = np.linspace(0, 12, 12), np.linspace(0, 12, 200)
kernel = RBF(Parameter(bounds=(0.5, 10)))
model = sh.fit(hours, growth(hours), backend="numpy", kernel=kernel, noise=0)
print(f"No noise: largest error {np.abs(model.predict(grid).mean - growth(grid)).max():.4f}")
sh.plots.slice1d(model, ax=ax["exact"])

# The cost follows the 12 settings, however often each is repeated.
hours = hours.repeat(8)
model = sh.fit(hours, rng.normal(growth(hours), 0.25), backend="numpy", kernel=kernel)
print(f"Replicates: noise {model.predict([6]).noise_std[0]:.3f}, truly 0.25")
sh.plots.slice1d(model, ax=ax["replicated"])


def stochastic(hours):
    """Quiet at first, and noisy around the eighth hour."""
    return rng.normal(growth(hours), 0.03 + 0.6 * np.exp(-(((hours - 8) / 2) ** 2)))


hours, new = rng.uniform(0, 12, 250), rng.uniform(0, 12, 2000)
y, y_new = stochastic(hours), stochastic(new)
for noise in ("constant", "varying"):
    model = sh.fit(hours, y, backend="numpy", kernel="matern52", noise=noise)
    lower, upper = model.predict(new).interval(0.9)
    inside = (lower <= y_new) & (y_new <= upper)
    print(
        f"With {noise} noise, 90% intervals hold {inside[new < 4].mean():.0%} of the quiet runs",
        f"and {inside[abs(new - 8) < 1].mean():.0%} of the noisy ones",
    )
    sh.plots.slice1d(model, level=0.9, ax=ax[noise])
sh.plots.noise(model, ax=ax["noise"])

# A start is where the search begins. A fixed value is kept, whatever it costs in likelihood.
for name, lengthscale in {"Started": Parameter(15, (1, 20)), "Fixed": Fixed(0.5)}.items():
    model = sh.fit(hours, y, backend="numpy", kernel=Matern52(lengthscale), noise="varying")
    found = model.hyperparameters["y"]["lengthscale"]["x1"]
    print(f"{name}: lengthscale {found:.2f}, log likelihood {model.log_likelihood:.1f}")

for name, each in ax.items():
    each.set_title(name)
figure.savefig("noise.png", dpi=70)
