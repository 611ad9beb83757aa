"""Ordinary models that are not GPs. The suite must pass them, on any seed."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.spatial import KDTree

from surrogate_hub import Moments


def posterior_of(predict):
    return SimpleNamespace(predict=lambda x: Moments(*predict(x)))


class NearestNeighbours:
    def fit(self, x, y, *, rng, noise_variance=None):
        tree, k = KDTree(x), min(6, len(y))
        noise = y[tree.query(x, k)[1]].var(axis=1, ddof=1).mean()

        def predict(new):
            near = y[tree.query(new, k)[1]]
            return near.mean(axis=1), near.var(axis=1, ddof=1) / k, np.full(len(new), noise)

        return posterior_of(predict)


@dataclass
class BayesianFeatures:
    """Bayesian linear regression on random Fourier features."""

    features: int = 40

    def fit(self, x, y, *, rng, noise_variance=None):
        frequencies = rng.standard_normal((x.shape[1], self.features // 2)) / 1.2

        def basis(rows):
            angles = rows @ frequencies
            return np.hstack([np.sin(angles), np.cos(angles)]) * np.sqrt(2 / self.features)

        phi, noise = basis(x), 0.1
        for _ in range(10):  # Expectation-maximisation of the noise.
            covariance = np.linalg.inv(phi.T @ phi / noise + np.eye(self.features))
            weights = covariance @ phi.T @ y / noise
            noise = 1e-6 + np.mean((y - phi @ weights) ** 2 + np.vecdot(phi @ covariance, phi))

        def predict(new):
            at = basis(new)
            return at @ weights, np.vecdot(at @ covariance, at), np.full(len(new), noise)

        return posterior_of(predict)


class Forest:
    """A random forest, with its noise from out-of-bag residuals."""

    def fit(self, x, y, *, rng, noise_variance=None):
        from sklearn.tree import DecisionTreeRegressor

        bags = rng.integers(len(y), size=(20, len(y)))
        grow = DecisionTreeRegressor
        trees = [grow(min_samples_leaf=3, random_state=0).fit(x[b], y[b]) for b in bags]

        def each(rows):
            return np.array([tree.predict(rows) for tree in trees])

        unseen = np.array([~np.isin(np.arange(len(y)), bag) for bag in bags])
        noise = np.mean((y - np.ma.array(each(x), mask=~unseen).mean(axis=0)) ** 2)

        def predict(new):
            votes = each(new)
            return votes.mean(axis=0), votes.var(axis=0), np.full(len(new), noise)

        return posterior_of(predict)
