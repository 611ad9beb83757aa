"""A deep GP on a noisy response with a jump: through `sh.fit`, then from its layers.

Needs the `dmgp` extra.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from surrogate_hub_backends.dmgp.features import AdditiveFeatures
from surrogate_hub_backends.dmgp.linear import FlipoutLinear

import surrogate_hub as sh

NOISE = 0.08


def response(x):
    return np.cos(4 * x) + (x > 0.6)


rng = np.random.default_rng(0)
x, grid = np.linspace(0, 1, 150), np.linspace(0, 1, 200)
y = rng.normal(response(x), NOISE)
y_test = rng.normal(response(grid), NOISE)

figure, axes = plt.subplots(1, 3, figsize=(15, 4), sharey=True, layout="constrained")
options = {"numpy": {}, "dmgp": {"depth": 2, "width": 6, "level": 5}}
for ax, (backend, own) in zip(axes[:2], options.items(), strict=True):
    model = sh.fit(x, y, backend=backend, **own)
    scores = sh.validate(model, grid, y_test)
    print(f"{backend}: RMSE {scores.rmse:.3f}, 95% coverage {scores.coverage:.2f}")
    sh.plots.slice1d(model, points=200, ax=ax)
    ax.set_title(backend)

# The layers are PyTorch modules. Each GP is a fixed expansion, then uncertain weights.
torch.manual_seed(0)
expansion = AdditiveFeatures(inputs=1, level=5)
hidden, last = FlipoutLinear(expansion.size, 1), FlipoutLinear(expansion.size, 1)
network = torch.nn.Sequential(expansion, hidden, torch.nn.Sigmoid(), expansion, last)

inputs, targets, points = (torch.tensor(each[:, None]).float() for each in (x, y, grid))
optimiser = torch.optim.Adam(network.parameters(), lr=0.03)
for _ in range(600):
    optimiser.zero_grad()
    misfit = (network(inputs) - targets).square().sum() / (2 * NOISE**2)
    (misfit + hidden.kl() + last.kl()).backward()  # Minus the evidence lower bound.
    optimiser.step()

with torch.no_grad():  # Every call draws new weights.
    draws = torch.hstack([network(points) for _ in range(50)]).numpy()
mean, std = draws.mean(axis=1), np.hypot(draws.std(axis=1), NOISE)
rmse, coverage = np.sqrt(np.mean((y_test - mean) ** 2)), np.mean(abs(y_test - mean) < 1.96 * std)
print(f"by hand: RMSE {rmse:.3f}, 95% coverage {coverage:.2f}")

axes[2].fill_between(grid, mean - 1.96 * std, mean + 1.96 * std, alpha=0.2)
axes[2].plot(grid, mean, "-", x, y, "k.")
axes[2].set_title("by hand")
figure.savefig("deep_gp.png", dpi=70)
