"""A GP of your own on the core's solver, with no package: it picks its kernel by leave-one-out.

Check it against the contract with: surrogate-hub check examples/own_gp.py:PicksItsKernel
"""

import numpy as np

import surrogate_hub as sh
from surrogate_hub import gp, kernels


class PicksItsKernel:
    """An exact GP with whichever of three kernels best predicts left-out runs."""

    def __init__(self, noise=None):
        self.noise = noise

    def fit(self, x, y, *, rng, noise_variance=None):
        runs = gp.TrainingData.copied(x, y, noise_variance)
        rivals = kernels.RBF(), kernels.Matern52(), kernels.Matern12()
        posteriors = [gp.fit_exact(runs, kernel, rng, noise=self.noise) for kernel in rivals]
        return min(posteriors, key=lambda each: np.mean((each.leave_one_out().mean - y) ** 2))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    hours = np.sort(rng.uniform(0, 48, 120))
    level = 20 + np.cumsum(rng.normal(0, np.sqrt(np.diff(hours, prepend=0))))  # A random walk.

    model = sh.fit(hours, level, backend=PicksItsKernel)
    print("It chose:", model.hyperparameters["y"]["kernel"])
    print(sh.compare(hours, level, [PicksItsKernel, "numpy"]))

    model.save("own_gp.npz")
    loaded = sh.load("own_gp.npz", backend=PicksItsKernel)
    print(
        "At noon, fitted and loaded:", *(each.predict([12.0]).mean[0] for each in (model, loaded))
    )
