"""One example: a few plain values, from which its arrays and its options follow."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import lognorm

from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.kernels import Kernel, Parameter
from surrogate_hub.kernels.parameter import Kind, Slot
from surrogate_hub_conformance.formulas import parse
from surrogate_hub_conformance.oracle import Oracle, prior_covariance

EDGE = 3**0.5  # Inputs uniform within this distance of 0 have unit variance.
FRESH_ROWS = 200
NUDGE = 2.0
PER_ROW = "per row"
VARYING = "varying"
CONSTANT = "constant"

_Arrange = Callable[[FloatArray, np.random.Generator], FloatArray]


def _in_turn(x: FloatArray, settings: int) -> FloatArray:
    return x[np.arange(len(x)) % max(settings, 2)]


def _replicated(x: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Repeat the settings unevenly: the first a lot, the last not at all."""
    settings = max(len(x) // 2, 2)
    repeats = ((settings - 1) * rng.random(len(x) - settings) ** 2).astype(int)
    return rng.permutation(np.concatenate([x[:settings], x[repeats]]))


def _grid(x: FloatArray, _: np.random.Generator) -> FloatArray:
    levels = int(np.ceil(len(x) ** (1 / x.shape[1])))
    steps = np.argsort(np.argsort(x, axis=0), axis=0) * levels // len(x)
    return np.linspace(-EDGE, EDGE, levels)[steps]


# Each rearranges uniform rows.
LAYOUTS: dict[str, _Arrange] = {
    "uniform": lambda x, _: x,
    "replicated": _replicated,
    "clustered": lambda x, rng: _in_turn(x, 5) + 0.05 * rng.standard_normal(x.shape),
    "near duplicates": lambda x, rng: _in_turn(x, len(x) // 2) + 1e-6 * rng.random(x.shape),
    "grid": _grid,
    "outlier": lambda x, _: np.concatenate([x[1:] / 2, np.copysign(5, x[:1]) + x[:1] / 2]),
    "sorted": lambda x, _: x[np.argsort(x[:, 0])],
    "twenty settings": lambda x, _: _in_turn(x, 20),
}


@dataclass(frozen=True)
class Case:
    """A table to fit, and what the backend is told about it.

    Attributes:
        output: "smooth", "linear", "step", "white" (no signal), or "prior" (a draw from the true
            kernel).
        noise: The true noise variance, over the prior's (which is about `variance`).
        kernel: A formula. None leaves it to the backend, as for `mean` and `noise_model`.
        lengthscale, variance: The true kernel's values are drawn around these.
        anisotropy: How many times longer the other inputs' lengthscales are than the first's.
        nudged: A row whose output is moved by NUDGE standard deviations of the noise.
        noise_model: CONSTANT, PER_ROW or VARYING. Under the last two the true noise varies.
        told: What is said of the true values: "nothing", "fixed", "started", "bounded"
            (to a range that leaves them out), or "prior" (a tight one, away from them).
        about: The one parameter that `told` is about; None for all.
    """

    seed: int = 0
    rows: int = 24
    columns: int = 2
    layout: str = "uniform"
    output: str = "smooth"
    noise: float = 0.1
    kernel: str | None = None
    lengthscale: float = 1.0
    variance: float = 1.0
    mean: str | None = None
    noise_model: str | None = None
    told: str = "nothing"
    about: str | None = None
    anisotropy: float = 1.0
    nudged: int | None = None

    def to_json(self) -> str:
        usual = asdict(Case())
        return json.dumps({name: v for name, v in asdict(self).items() if v != usual[name]})

    @classmethod
    def from_json(cls, text: str) -> "Case":
        try:
            case = cls(**json.loads(text))
            _ = case.y, case.options()
        except (ValueError, TypeError, LookupError, SyntaxError) as error:
            raise SurrogateError(f"{text} is not an example from a report: {error!r}.") from None
        return case

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    def _uniform(self, purpose: str, rows: int) -> FloatArray:
        return self.rng(purpose).uniform(-EDGE, EDGE, (rows, self.columns))

    @cached_property
    def x(self) -> FloatArray:
        return LAYOUTS[self.layout](self._uniform("x", self.rows), self.rng("layout"))

    @cached_property
    def x_fresh(self) -> FloatArray:
        """Rows in the training range that are not trained on."""
        return self._uniform("fresh", FRESH_ROWS)

    @property
    def x_new(self) -> FloatArray:
        """Twelve awkward rows: fresh, outside the range, far away, trained on, and repeated."""
        fresh = self.x_fresh
        return np.concatenate([fresh[:6], 2 * fresh[6:8], 8 * fresh[8:9], self.x[:2], fresh[:1]])

    @cached_property
    def true_kernel(self) -> Kernel:
        kernel, rng = parse(self.kernel or "RBF").bind(self.columns), self.rng("kernel")
        sizes = np.array([self._size(slot) for slot in kernel.slots])
        return kernel.fixed_at(np.round(sizes * np.exp(rng.uniform(-0.4, 0.4, len(sizes))), 5))

    def _size(self, slot: Slot) -> float:
        if slot.name == "variance":
            return self.variance
        if slot.kind is Kind.PERIOD:
            return 2 * self.lengthscale
        if slot.kind in (Kind.WIDTH, Kind.SHAPE):
            return 1.0
        return self.lengthscale * (1.0 if 0 in slot.columns else self.anisotropy)

    @cached_property
    def noise_level(self) -> float:
        if self.kernel is None:
            return self.noise
        prior = prior_covariance(self.true_kernel, self.x[:50], self.x[:50]).diagonal()
        return self.noise * float(prior.mean())

    def noise_at(self, x: FloatArray) -> FloatArray:
        """Return the true noise variance, which if it varies rises along the first input."""
        rate = 2.0 if self.noise_model in (PER_ROW, VARYING) else 0.0
        return self.noise_level * np.exp(rate * np.clip(x[:, 0] / EDGE, -1, 1))

    @cached_property
    def _latent(self) -> FloatArray:
        """The function at x, then at x_fresh."""
        x, rng = np.concatenate([self.x, self.x_fresh]), self.rng("function")
        if self.output == "prior":
            sizes, directions = np.linalg.eigh(prior_covariance(self.true_kernel, x, x))
            # The symmetric root, unlike the eigenvectors' signs, is the same on every machine.
            draw = directions @ (
                np.sqrt(np.abs(sizes)) * (rng.standard_normal(len(x)) @ directions)
            )
            return draw + (0.0 if self.mean == "zero" else 0.5)
        weights = rng.choice([-1, 1], self.columns) * rng.uniform(0.5, 1, self.columns)
        along = x @ weights / np.linalg.norm(weights)
        return {
            "smooth": 0.8 * along + 0.4 * np.sin(1.5 * x[:, 0] + rng.uniform(0, 2 * np.pi)),
            "linear": 0.8 * along,
            "step": np.sign(along),
            "white": rng.standard_normal(len(x)),
        }[self.output]

    @property
    def f(self) -> FloatArray:
        return self._latent[: self.rows]

    @property
    def f_fresh(self) -> FloatArray:
        return self._latent[self.rows :]

    def _observed(self, purpose: str, x: FloatArray, f: FloatArray) -> FloatArray:
        scatter = self.rng(purpose).standard_normal(len(x))
        # Giving the sample exactly its nominal variance keeps luck out of the statistical checks.
        return f + scatter * np.sqrt(self.noise_at(x) / np.mean(scatter**2))

    @cached_property
    def y(self) -> FloatArray:
        y = self._observed("y", self.x, self.f)
        if self.nudged is not None:  # Across the function, so that the row becomes no outlier.
            side = np.sign((self.f - y)[self.nudged])
            y[self.nudged] += side * NUDGE * self.noise_level**0.5
        return y

    @cached_property
    def y_fresh(self) -> FloatArray:
        return self._observed("y fresh", self.x_fresh, self.f_fresh)

    def known_noise(self, x: FloatArray) -> FloatArray | None:
        """Return the `noise_variance` argument for rows x. Runs at one setting differ in it."""
        if self.noise_model != PER_ROW:
            return None
        return self.noise_at(x) * self.rng("row noise").uniform(0.7, 1.4, len(x))

    def _parameter(self, name: str, true: Any) -> Parameter:
        if self.told == "nothing" or self.about not in (None, name):
            return Parameter()
        if self.told == "prior":
            return Parameter(prior=lognorm(0.01, scale=2 * true))
        if self.told == "bounded":
            factor = 3 if self.seed % 2 == 0 else 1 / 6
            return Parameter(bounds=(factor * true, 2 * factor * true))
        return Parameter(true, fixed={"started": False, "fixed": True}[self.told])

    def options(self) -> dict[str, Any]:
        """Return the options that the backend is built with."""
        options: dict[str, Any] = {}
        if self.kernel is not None:
            told = [self._parameter(s.name, s.parameter.value) for s in self.true_kernel.slots]
            options["kernel"] = self.true_kernel.with_parameters(told).bind(self.columns)
        if self.mean is not None:
            options["mean"] = self.mean
        if self.noise_model == CONSTANT:
            options["noise"] = self._parameter("noise", self.noise_level)
        elif self.noise_model == VARYING:
            options["noise"] = VARYING
        return options

    def siblings(self, count: int) -> list["Case"]:
        """Return other draws of the same problem: one's errors are too correlated to judge by."""
        return [replace(self, seed=count * self.seed + i) for i in range(count)]

    def oracle(self, kernel: Kernel | None = None, noise: float | None = None) -> Oracle:
        """Return the textbook posterior, at the true kernel and noise unless given others."""
        by_row = self.known_noise(self.x)
        if by_row is None:
            by_row = np.full(self.rows, self.noise_level if noise is None else noise)
        return Oracle(kernel or self.true_kernel, self.mean or "constant", self.x, self.y, by_row)
