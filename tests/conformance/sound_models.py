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


class Ensemble:
    """Members that are trained alike. It is its own posterior's class, for a fault to override."""

    members = 60
    capabilities = ("conditioning", "leave_one_out")

    def fit(self, x, y, *, rng, noise_variance=None):
        return self.trained(x.copy(), y.copy(), int(rng.integers(2**31)))

    def trained(self, x, y, seed, noise=None):
        fitted, rng = type(self)(), np.random.default_rng(seed)
        fitted.x, fitted.y, fitted.seed = x, y, seed
        settings = np.unique(x, axis=0, return_inverse=True)[1]
        fitted.weights = rng.poisson(size=(self.members, len(y)))[:, settings]
        # Every row is left out by some members, and no member is left without rows.
        fitted.weights[settings % (self.members // 2) * 2 + np.array([[0], [1]]), range(len(y))] = 0
        fitted.weights[fitted.weights.sum(axis=1) == 0] = 1
        fitted.each = fitted.train(x, y, fitted.weights, rng)
        fitted.noise = noise or np.mean((y - fitted._out_of_bag().mean(axis=0)) ** 2)
        return fitted

    def _out_of_bag(self):
        return np.ma.array(self.each(self.x), mask=self.weights > 0)

    def _moments(self, votes):
        parts = votes.mean(axis=0), votes.var(axis=0), np.full(votes.shape[1], self.noise)
        return Moments(*map(np.array, parts))

    def predict(self, x):
        return self._moments(self.each(x))

    def leave_one_out(self):
        return self._moments(self._out_of_bag())

    def condition(self, x, y, noise_variance=None):
        return self.trained(np.vstack([self.x, x]), np.append(self.y, y), self.seed, self.noise)


class BaggedTrees(Ensemble):
    def train(self, x, y, weights, rng):
        from sklearn.tree import DecisionTreeRegressor

        grow = DecisionTreeRegressor
        trees = [grow(min_samples_leaf=2, random_state=0).fit(x, y, w) for w in weights]
        return lambda new: np.array([tree.tree_.predict(np.float32(new))[:, 0] for tree in trees])


class BaggedNetworks(Ensemble):
    """Each has a random hidden layer, and its last by ridge regression."""

    def train(self, x, y, weights, rng):
        first = rng.standard_normal((len(weights), x.shape[1], 20)) / np.sqrt(2 * x.shape[1])
        biases = rng.standard_normal((len(weights), 1, 20))

        def hidden(rows):
            return np.tanh(rows @ first + biases)

        weighted = hidden(x).mT * weights[:, None]
        last = np.linalg.solve(weighted @ hidden(x) + 0.1 * np.eye(20), weighted @ y[:, None])
        return lambda new: (hidden(new) @ last)[..., 0]


class DeepEnsemble:
    """Five networks that differ only in their starts, and so agree more than they should."""

    def fit(self, x, y, *, rng, noise_variance=None):
        sizes = (x.shape[1], 32), (1, 32), (32, 1), (1, 1)
        layers = [rng.standard_normal((5, *size)) / np.sqrt(size[0]) for size in sizes]
        moments = [np.zeros((2, *layer.shape)) for layer in layers]

        def forward(rows):
            hidden = np.tanh(rows @ layers[0] + layers[1])
            return hidden, hidden @ layers[2] + layers[3]

        for step in range(1, 301):  # Adam.
            hidden, outputs = forward(x)
            errors = (outputs - y[:, None]) / len(y)
            back = errors * layers[2].mT * (1 - hidden**2)
            sums = (part.sum(axis=1, keepdims=True) for part in (back, errors))
            slopes = x.T @ back, next(sums), hidden.mT @ errors, next(sums)
            for layer, moment, slope in zip(layers, moments, slopes, strict=True):
                moment += [0.1 * (slope - moment[0]), 0.01 * (slope**2 - moment[1])]
                layer -= 0.01 * moment[0] / (np.sqrt(moment[1] / (1 - 0.99**step)) + 1e-8)
        noise = np.mean((y - forward(x)[1][..., 0].mean(axis=0)) ** 2)

        def predict(new):
            votes = forward(new)[1][..., 0]
            return votes.mean(axis=0), votes.var(axis=0), np.full(len(new), noise)

        return posterior_of(predict)
