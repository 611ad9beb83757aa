"""Predictive distributions in the user's units."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.arguments import check_probability
from surrogate_hub.arrays import FloatArray, IntArray, spans
from surrogate_hub.display import Block, Displayed, Grid
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fields import flattened
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Transform
from surrogate_hub.tables import find_column, read_outputs
from surrogate_hub.text import abridged

_CELLS = 2**16
_SHOWN = 10


def distinct_transforms(transforms: Sequence[Transform]) -> tuple[list[Transform], IntArray]:
    """Return the different transforms, and the position of each among them."""
    kinds: dict[Transform, int] = {}
    kind = [kinds.setdefault(transform, len(kinds)) for transform in transforms]
    return [*kinds], np.array(kind)


class Prediction(Displayed):
    """The distribution of a new run at each of m rows.

    Arrays have the shape of the model's y: (m,), (m, outputs) or (m, h, w).

    Attributes:
        modelled: The (m, outputs) distributions on the modelled scale.
    """

    def __init__(
        self,
        modelled: Predictive,
        outputs: Sequence[str],
        transforms: Sequence[Transform],
        is_vector: bool,
        index: Any = None,
        which: IntArray | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        """Take a transform for each output, or else `which` (m, outputs) picks among them."""
        self.modelled, self.outputs, self.is_vector = modelled, tuple(outputs), is_vector
        self._transforms, self._index, self._which = transforms, index, which
        self._shape = () if is_vector else shape or (len(self.outputs),)

    def flat(self) -> "Prediction":
        """Return the prediction with a map's values as the columns of (m, outputs) arrays."""
        own = self.outputs, self._transforms, self.is_vector, self._index, self._which
        return Prediction(self.modelled, *own) if len(self._shape) > 1 else self

    def __len__(self) -> int:
        return len(self.modelled.location)

    def of_output(self, output: int | str, rows: Any = slice(None)) -> "Prediction":
        """Return one output's prediction at some rows, with one-dimensional arrays."""
        j = find_column(output, self.outputs, "The prediction")
        return self._of(slice(j, j + 1), rows, is_vector=True)

    def of_outputs(self, columns: slice | IntArray, rows: Any = slice(None)) -> "Prediction":
        """Return that of the outputs at some positions, with two-dimensional arrays."""
        return self._of(columns, rows, is_vector=False)

    def _of(self, columns: slice | IntArray, rows: Any, is_vector: bool) -> "Prediction":
        modelled = self.modelled.take((slice(None), columns)).take(rows)
        own = range(len(self.outputs))[columns] if isinstance(columns, slice) else columns.tolist()
        names = [self.outputs[j] for j in own]
        if self._which is None:
            return Prediction(modelled, names, [self._transforms[j] for j in own], is_vector)
        which = self._which[:, columns][rows]
        return Prediction(modelled, names, self._transforms, is_vector, None, which)

    def _blocks(self) -> Iterator[Block]:
        yield f"Prediction of {abridged(self.outputs)} at {len(self):,} rows"
        first = self.of_outputs(slice(_SHOWN), slice(max(_SHOWN // len(self.outputs), 1)))
        cells = np.stack([first.median, *first.interval()], axis=-1)
        rows = [[i, first.outputs[j], *cells[i, j]] for i, j in np.ndindex(cells.shape[:2])]
        yield Grid(["row", "output", "median", "95% from", "to"], rows)

    def transformed(self, work: Callable[..., FloatArray], *arrays: FloatArray) -> FloatArray:
        """Return work(transform, distribution, *arrays), for the cells of each transform."""
        result = np.empty(self.modelled.location.shape)
        for transform, cells in self._cells:
            own = transform.shaped(self.modelled.take(cells))
            result[cells] = work(transform, own, *(array[cells] for array in arrays))
        return result.reshape(len(self), *self._shape)

    @cached_property
    def _cells(self) -> list[tuple[Transform, Any]]:
        """Each transform with the index of some of its cells, few enough to stay in the cache."""
        found: list[tuple[Transform, Any]] = []
        kinds, kind = distinct_transforms(self._transforms)
        for columns in spans(0, len(self.outputs), max(_CELLS // max(len(self), 1), 1)):
            own = kind[columns][None] if self._which is None else kind[self._which[:, columns]]
            for each in np.unique(own):
                marks = own == each
                cells: Any = slice(None), columns
                if not marks.all():
                    rows, among = np.nonzero(marks)
                    cells = slice(None) if self._which is None else rows, among + columns.start
                found.append((kinds[each], cells))
        return found

    @cached_property
    def mean(self) -> FloatArray:
        """The mean of a new run. For a logged output it lies above the median."""
        return self.transformed(lambda transform, p: transform.mean(p))

    @cached_property
    def median(self) -> FloatArray:
        """The value that half of new runs fall below."""
        return self.transformed(lambda transform, p: transform.inverse(p.location))

    @cached_property
    def std(self) -> FloatArray:
        """The standard deviation of a new run, noise included."""
        return self.transformed(lambda transform, p: transform.std(p, p.spread))

    @cached_property
    def latent_std(self) -> FloatArray:
        """The epistemic uncertainty: that about the average of many runs, from lack of data."""
        return self.transformed(lambda transform, p: transform.std(p, p.latent_std))

    @cached_property
    def noise_std(self) -> FloatArray:
        """The scatter between runs at the same setting."""
        return self.transformed(lambda transform, p: transform.noise_std(p))

    def quantile(self, probability: float) -> FloatArray:
        """Return the value that a new run falls below with this probability."""
        check_probability("probability", probability)
        return self.transformed(lambda transform, p: transform.inverse(p.quantile(probability)))

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the (lower, upper) ends of the central interval for a new run."""
        check_probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def latent_interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Return the interval for the response without its noise; if logged, for its median."""
        return self.with_modelled(self.modelled.without_noise()).interval(level)

    def with_modelled(self, modelled: Predictive) -> "Prediction":
        own = self.outputs, self._transforms, self.is_vector, self._index, self._which
        return Prediction(modelled, *own, self._shape)

    def _read(self, y: Any) -> FloatArray:
        if np.isscalar(y):
            if np.asarray(y).dtype.kind not in "fiub":
                raise SurrogateError(f"y must be a number, or one for each row, not {y!r}.")
            return np.full(self.modelled.location.shape, y, dtype=np.float64)
        if len(values := read_outputs(flattened(y)[0], self.outputs).values) != len(self):
            raise SurrogateError(f"y has {len(values)} rows, but the prediction has {len(self)}.")
        return values

    def cdf(self, y: Any) -> FloatArray:
        """Return the probability that a new run gives y or less."""
        return self.transformed(lambda transform, p, y: transform.cdf(p, y), self._read(y))

    def log_density(self, y: Any) -> FloatArray:
        """Return the log density at y, in the user's units."""
        return self.transformed(lambda transform, p, y: transform.log_density(p, y), self._read(y))

    def crps(self, y: Any) -> FloatArray:
        """Return the continuous ranked probability score of y, in the user's units."""
        return self.transformed(lambda transform, p, y: transform.crps(p, y), self._read(y))

    def columns(self, level: float = 0.95) -> dict[str, FloatArray]:
        """Return NAME_mean, NAME_median, NAME_std, NAME_lower and NAME_upper for each output."""
        lower, upper = self.interval(level)
        parts = {"mean": self.mean, "median": self.median, "std": self.std}
        return {
            f"{name}_{part}": values.reshape(len(self), len(self.outputs))[:, j]
            for j, name in enumerate(self.outputs)
            for part, values in (parts | {"lower": lower, "upper": upper}).items()
        }

    def to_frame(self, level: float = 0.95) -> Any:
        """Return `columns` as a pandas DataFrame, with the row labels of x."""
        import pandas as pd

        return pd.DataFrame(self.columns(level), index=self._index)
