from dataclasses import dataclass

import numpy as np

import surrogate_hub as sh


def features(x):
    return np.column_stack([np.ones(len(x)), x, x**2, x**3])


@dataclass(frozen=True)
class Ensemble:
    coefficients: np.ndarray  # (members, features)
    noise_variance: float

    def predict(self, x):
        each = self.coefficients @ features(x).T
        return sh.Moments(each.mean(axis=0), each.var(axis=0), np.full(len(x), self.noise_variance))

    def state(self):
        return sh.State({"coefficients": self.coefficients}, {"noise": self.noise_variance})


@dataclass(frozen=True)
class Cubic:
    members: int = 100

    def fit(self, x, y, *, rng, noise_variance=None):
        basis = features(x)
        n, terms = basis.shape
        # The Bayesian bootstrap: each member gives the rows its own random weights.
        weighted = basis.T * rng.exponential(size=(self.members, 1, n))
        coefficients = np.linalg.solve(weighted @ basis + 0.1 * np.eye(terms), weighted) @ y
        residuals = y - basis @ coefficients.mean(axis=0)
        return Ensemble(coefficients, float(residuals @ residuals) / max(n - terms, 1))

    @staticmethod
    def restore(state):
        return Ensemble(state.arrays["coefficients"], state.settings["noise"])
