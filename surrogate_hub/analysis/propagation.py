"""From the distributions of the inputs to those of the outputs."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from surrogate_hub.analysis import sampling
from surrogate_hub.arguments import check_probability, read_count, read_seed
from surrogate_hub.arrays import FloatArray
from surrogate_hub.errors import SurrogateError, SurrogateWarning
from surrogate_hub.model.model import Model
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Transform
from surrogate_hub.progress import progress_bar
from surrogate_hub.seeds import stream
from surrogate_hub.space.inputs import InputSpace
from surrogate_hub.space.sequences import CHUNK_ROWS, unit_chunks
from surrogate_hub.tables import find_column
from surrogate_hub.text import format_table, listing, printable, quote

MOST_KEPT = 2**20
SOURCES = ("inputs", "lack of data", "noise")


@dataclass(frozen=True, eq=False, repr=False)
class Propagation:
    """The distribution of a new run whose inputs are uncertain, in the user's units.

    Each figure is a number if y was one-dimensional, and otherwise one per output.

    Attributes:
        values: (m,) or (m, outputs) draws of such a run; the first 2**20 of `samples`.
        input_std, latent_std, noise_std: What the inputs, lack of data and noise each add.
            Their squares sum to std**2.
        space: The values that the inputs took; `space.describe()` gives them in words.
        outputs: The outputs' names.
        samples: How many settings were drawn.
        mean: The mean of such a run.
    """

    space: InputSpace
    outputs: tuple[str, ...]
    samples: int
    values: FloatArray
    mean: Any
    input_std: Any
    latent_std: Any
    noise_std: Any

    @property
    def std(self) -> Any:
        """The standard deviation of such a run."""
        return np.hypot(self.input_std, np.hypot(self.latent_std, self.noise_std))

    @property
    def variance_shares(self) -> dict[str, Any]:
        """The share of the variance from each of "inputs", "lack of data" and "noise"."""
        stds, whole = (self.input_std, self.latent_std, self.noise_std), self.std
        whole = np.where(whole > 0, whole, 1.0)
        return {source: (std / whole) ** 2 for source, std in zip(SOURCES, stds, strict=True)}

    def quantile(self, probability: Any) -> Any:
        """Return the value that such a run falls below with this probability, from `values`."""
        for each in np.ravel(probability):
            check_probability("probability", each.item() if isinstance(each, np.generic) else each)
        return np.quantile(self.values, probability, axis=0)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Return the (lower, upper) ends of the central interval."""
        check_probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def probability_above(self, limit: Any) -> Any:
        """Return the chance of exceeding a limit. Limits by output name give a dict by name."""
        return self._probability(np.greater, limit)

    def probability_below(self, limit: Any) -> Any:
        """Return the chance of falling short of a limit, or of limits by output name."""
        return self._probability(np.less, limit)

    def _probability(self, beyond: np.ufunc, limit: Any) -> Any:
        columns = self.values.reshape(len(self.values), -1).T

        def chance(output: str | int, each: Any) -> float:
            j = find_column(output, self.outputs, "The model's y")
            if not isinstance(each, Real) or math.isnan(each):
                name = quote(self.outputs[j])
                raise SurrogateError(f"The limit of {name} must be a number, not {each!r}.")
            return float(beyond(columns[j], each).mean())

        if isinstance(limit, Mapping):
            return {name: chance(name, each) for name, each in limit.items()}
        limits = list(limit) if np.ndim(limit) else [limit] * len(columns)
        if len(limits) != len(columns):
            raise SurrogateError(f"There are {len(limits)} limits for {len(columns)} outputs.")
        chances = [chance(j, each) for j, each in enumerate(limits)]
        return chances[0] if self.values.ndim == 1 else np.array(chances)

    def _columns(self) -> dict[str, FloatArray]:
        levels = {"2.5%": 0.025, "median": 0.5, "97.5%": 0.975}
        found = {"mean": self.mean, "std": self.std}
        found |= zip(levels, self.quantile([*levels.values()]), strict=True)
        found |= {f"share of {source}": each for source, each in self.variance_shares.items()}
        return {name: np.ravel(each) for name, each in found.items()}

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each output."""
        import pandas as pd

        return pd.DataFrame(self._columns(), index=pd.Index(self.outputs, name="output"))

    def __repr__(self) -> str:
        columns = self._columns()
        rows = list(zip(self.outputs, *columns.values(), strict=True))
        lines = [f"A new run, over {self.samples:,} samples", format_table(["", *columns], rows)]
        if assumed := self.space.assumed:
            lines.append(printable(f"Not stated, so over the training range: {listing(assumed)}"))
        return "\n".join(lines)


def propagate(
    model: Model,
    distributions: Any = None,
    *,
    samples: int = 16_384,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Propagation:
    """Find each output's distribution when the inputs follow `distributions`.

    Args:
        distributions: SciPy distributions, (low, high) pairs, levels or fixed values, in order or
            by name. An input that is left out ranges as the training runs do.
    """
    space = sampling.read_space(model, distributions)
    samples, rng = read_count("samples", samples, 2), stream(read_seed(seed))
    for note in sampling.extrapolation_notes(model, space):
        warnings.warn(note, SurrogateWarning, stacklevel=2)
    d, k = len(model.inputs), len(model.outputs)
    values, done = np.empty((min(samples, MOST_KEPT), k)), 0
    mean, norms = np.zeros(k), np.zeros((3, k))  # Norms stay finite where squares would not.
    with progress_bar("Propagating", -(-samples // CHUNK_ROWS), progress) as advance:
        for unit in unit_chunks(samples, d + k, rng):
            prediction, m = model.predict_checked(space.at(unit[:, :d])), len(unit)
            if done < MOST_KEPT:
                values[done : done + m] = _new_runs(prediction, unit[:, d:], rng)
            parts = np.reshape(
                [prediction.mean, prediction.latent_std, prediction.noise_std], (3, m, k)
            )
            step = parts[0].mean(axis=0) - mean
            parts[0] -= mean + step
            norms = np.hypot(norms, np.hypot.reduce(parts, axis=1))
            norms[0] = np.hypot(norms[0], step * np.sqrt(done * m / (done + m)))  # Chan's update.
            mean, done = mean + step * m / (done + m), done + m
            advance()
    figures = (model.stacked(each) for each in (mean, *(norms / np.sqrt(samples))))
    kept = values[:, 0] if model.recipe.is_vector else values
    return Propagation(space, model.outputs, samples, kept, *figures)


def _new_runs(prediction: Prediction, unit: FloatArray, rng: np.random.Generator) -> FloatArray:
    def drawn(transform: Transform, p: Predictive, normal: FloatArray) -> FloatArray:
        return transform.inverse(p.location + p.with_tails(p.spread * normal, rng))

    return prediction.transformed(drawn, ndtri(unit.clip(1e-12, 1 - 1e-12))).reshape(unit.shape)
