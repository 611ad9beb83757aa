"""Put what you know into the kernel: a struck bell rings at one pitch, and fades.

Runs are missing from the middle, so a model must carry the oscillation across the gap.
"""

import matplotlib.pyplot as plt
import numpy as np

import surrogate_hub as sh
from surrogate_hub import Parameter
from surrogate_hub.kernels import RBF, Custom, Matern12, Periodic


def ringing(ms):
    return np.exp(-ms / 12) * np.sin(2 * np.pi * ms / 2.5)


def fading_wave(a, b, variance=1.0, period=2.0, memory=10.0):
    """The covariances of times a (n, 1) and b (m, 1). Its float arguments are learned."""
    lag = np.abs(a - b.T)
    return variance * np.cos(2 * np.pi * lag / period) * np.exp(-lag / memory)


rng = np.random.default_rng(0)
ms, gap = np.r_[rng.uniform(0, 8, 30), rng.uniform(13, 20, 25)], np.linspace(8, 13, 100)
y = rng.normal(ringing(ms), 0.03)

period = Parameter(bounds=(1.5, 4))
kernels = {
    "Smooth": RBF(),
    "Composed": Periodic(period=period) * Matern12(),
    "Custom": Custom(fading_wave, period=period),
}
figure, rows = plt.subplots(3, 3, figsize=(15, 10), layout="constrained")
for ax, (name, kernel) in zip(rows, kernels.items(), strict=True):
    model = sh.fit(ms, y, backend="numpy", kernel=kernel, mean="zero")
    error = sh.validate(model, gap, ringing(gap)).rmse
    print(f"{name}: RMSE in the gap {error:.3f}, log likelihood {model.log_likelihood:.1f}")
    sh.plots.draws(model, prior=True, count=3, ax=ax[0])  # What the kernel expects.
    sh.plots.draws(model, count=3, ax=ax[1])  # The same, given the runs.
    sh.plots.slice1d(model, points=400, ax=ax[2])
    ax[2].plot(gap, ringing(gap), "k:")
    ax[0].set_title(name)
figure.savefig("kernels.png", dpi=70)
print(f"\n{model.summary()}\n")

# Predictions are jointly normal. In the gap, errors half a period apart are opposite.
covariance = model.covariance([9.5, 10.75])
print(f"Correlation: {covariance[0, 1] / np.sqrt(covariance.diagonal().prod()):.2f}")

# Conditioning on one more run narrows them, with no new search.
updated = model.condition([10.5], [ringing(10.5)])
before, after = (each.predict([10.5]).latent_std[0] for each in (model, updated))
print(f"Lack of data at 10.5 ms: {before:.3f}, and {after:.3f} after a run there")
