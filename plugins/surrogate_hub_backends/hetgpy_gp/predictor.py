"""Predictions of a homGP or a hetGP."""

from copy import copy
from functools import cached_property
from typing import Any, Self

from hetgpy import homGP

from surrogate_hub.arrays import FloatArray
from surrogate_hub.contract import Settings, mean_basis
from surrogate_hub.gp import Cholesky, solve
from surrogate_hub.kernels import Kernel
from surrogate_hub_backends.hetgpy_gp.conventions import MODULES, Correlation
from surrogate_hub_backends.hetgpy_gp.likelihood import factorised, log_likelihood
from surrogate_hub_backends.library_gp.interface import ExactPredictor, factor_of
from surrogate_hub_backends.library_gp.quiet import silenced


class _Inverse:
    """Stands in for homGP's `Ki` while it predicts, at a `nu_hat` of 1.

    Rounding in an explicit inverse swamps the variances of a noise-free fit, which a solve
    keeps. And `predict` rescales `Ki` in place, which would drift and race between threads.
    """

    def __init__(self, factor: Cholesky, variance: float) -> None:
        self._factor, self._variance = factor, variance

    def __matmul__(self, columns: FloatArray) -> FloatArray:
        solved = self._factor.solve(columns.reshape(len(columns), -1))
        return self._variance * solved.reshape(columns.shape)

    def __mul__(self, factor: float) -> Self:
        assert factor == 1
        return self

    __truediv__ = __mul__


class HetGPyPredictor(ExactPredictor):
    def __init__(
        self,
        kernel: Kernel,
        y: FloatArray,
        settings: Settings,
        noise: FloatArray,
        terms: int,
        varying: Any = None,
    ) -> None:
        """Take all the runs' y, and the hetGP that learned the noise if it varies."""
        self._correlation, self._values = Correlation.of(kernel), kernel.values()
        self._settings, self._noise, self._terms = settings, noise, terms
        self._y, self._varying, variance = y, varying, self._values[-1]
        self._log_determinant, unit = factorised(
            self._correlation, settings, self._values, noise, terms
        )
        self.factor = factor_of(variance * vars(unit).pop("C"), noise)
        self.mean, _, self._quadratic_form, _ = solve(
            self.factor, settings.y, mean_basis(settings.x, terms)
        )
        # These are all that `predict` reads; `mle` would factorise and invert once more.
        unit.X0, unit.Z0 = self._correlation.columns(settings.x), settings.y
        unit.theta, unit.covtype = (
            self._correlation.theta(self._values[:-1]),
            self._correlation.covtype,
        )
        unit.Ki, unit.nu_hat, unit.g = _Inverse(self.factor, variance), 1.0, 0.0
        unit.beta0, unit.trendtype = self.mean.sum(), "SK"  # A known mean adds no variance.
        self._unit = unit

    def _solved(self) -> Any:
        correlation, variance = self._correlation, self._values[-1]
        unique, runs = correlation.design(self._settings, self._y)
        theta, nuggets = correlation.theta(self._values[:-1]), self._noise / variance
        g = float((nuggets * unique["mult"]).min())
        with silenced(MODULES):
            model = homGP().mle(
                *(unique, runs, theta, theta),
                known={"theta": theta, "g": g, "beta0": self.mean.sum()},
                eps=nuggets - g / unique["mult"],  # Zero, unless the runs' noise differs.
                covtype=correlation.covtype,
                noiseControl={},
                settings={},
            )
        model.nu_hat = variance
        del model.C
        return model

    def _with_noise_process(self, solved: Any, varying: Any) -> Any:
        """Return the hetGP on these runs. Its noise process stays on the settings that it knew."""
        model = copy(varying)
        if len(solved.X0) > len(varying.X0):
            model.pX = varying.X0
        for name in ("X0", "Z0", "Z", "mult", "Ki", "beta0", "trendtype"):
            setattr(model, name, getattr(solved, name))
        model.Lambda, model.eps = self._noise * solved.mult / solved.nu_hat, 0.0
        return model

    @cached_property
    def native(self) -> Any:
        model = self._solved()
        return model if self._varying is None else self._with_noise_process(model, self._varying)

    def log_likelihood(self) -> float:
        terms = self._log_determinant, self._quadratic_form, len(self._settings)
        return log_likelihood(*terms, self._values[-1])

    def predict(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        with silenced(MODULES):  # It warns of a variance that rounds to below zero.
            predicted = self._unit.predict(self._correlation.columns(x))
        return predicted["mean"], predicted["sd2"] * self._values[-1]

    def covariance(self, x: FloatArray) -> FloatArray:
        x = self._correlation.columns(x)
        with silenced(MODULES):
            return self._unit.predict(x, xprime=x)["cov"] * self._values[-1]
