"""How well predictions match runs that the model has not seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, root_mean_square, spans
from surrogate_hub.display import Block, Displayed, Grid
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fields import Field
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.quantities import described, quantities
from surrogate_hub.threads import parallel_map

LEVELS = tuple(percent / 100 for percent in range(5, 100, 5))
SCORE_NAMES = (
    *("rmse", "r2", "crps", "nlpd", "coverage_50", "coverage_90", "coverage"),
    *("interval_score", "calibration_error"),
)
_BLOCK_CELLS = 2**16
_AVERAGED = ("crps", "nlpd", "interval_score", "calibration_curve")


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Displayed):
    """Scores in the user's units: a number each if y was one-dimensional, else one per output.

    Attributes:
        method: How the runs were held out.
        y: (m, outputs) their values, NaN where a run failed.
        r2: NaN if those values do not vary.
        nlpd: The mean negative log density.
        coverage: The share of runs inside their 95% interval.
        interval_score: The width of that interval, plus 40 times any distance outside it.
        calibration_curve: The coverage at 5%, 10%, ..., 95%, with the levels on the first axis.
        calibration_error: Its mean distance from the levels.
        prediction: What was predicted for them.
        runs: How many were scored.
        rmse: The root mean square error of the predicted mean.
        crps: The mean continuous ranked probability score, which judges the spread too.
        coverage_50, coverage_90: The shares inside their 50% and 90% intervals.
        spread: The standard deviation of the runs' values.
        fields: The curves and maps among the outputs, each of which `pooled` scores as one.
    """

    method: str
    prediction: Prediction
    y: FloatArray
    runs: Any
    rmse: Any
    r2: Any
    crps: Any
    nlpd: Any
    coverage_50: Any
    coverage_90: Any
    coverage: Any
    interval_score: Any
    calibration_curve: FloatArray
    calibration_error: Any
    spread: Any
    fields: tuple[Field, ...] = ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs' names."""
        return self.prediction.outputs

    @cached_property
    def pooled(self) -> dict[str, dict[str, Any]]:
        """The scores by the name of each field, over all its values, and of each other output.

        A field's R² is the share that it explains of the variation about each column's own mean.
        """
        return {each.name: self.over(each.columns) for each in self.quantities}

    @cached_property
    def quantities(self) -> list[Field]:
        return quantities(self.outputs, self.fields)

    def over(self, columns: IntArray) -> dict[str, Any]:
        """Return the scores of the outputs at these positions, taken together."""
        counts = np.ravel(self.runs)[columns]
        columns, counts = columns[counts > 0], counts[counts > 0]

        def own(name: str) -> FloatArray:
            return np.reshape(getattr(self, name), (-1, len(self.outputs)))[:, columns].T

        with np.errstate(invalid="ignore"):  # An exact column beside an impossible value.
            found = {name: (counts / counts.sum()) @ own(name) for name in _AVERAGED}
        found |= {name: pooled_rms(own(name), counts) for name in ("rmse", "spread")}
        found["calibration_curve"] = found["calibration_curve"][:, None]
        return _of_one(_completed(found | {"runs": counts.max()}))

    def to_frame(self, pooled: bool = False) -> Any:
        """Return a pandas DataFrame with a row for each output or, if `pooled`, one for a field."""
        import pandas as pd

        names = ["runs", *SCORE_NAMES]
        if pooled:
            return pd.DataFrame.from_dict(self.pooled, "index")[names].rename_axis("output")
        columns = {name: np.ravel(getattr(self, name)) for name in names}
        return pd.DataFrame(columns, index=pd.Index(self.outputs, name="output"))

    def _blocks(self) -> Iterator[Block]:
        rows = [
            (name, s["runs"], s["rmse"], f"{s['r2']:.5f}", s["crps"], f"{s['coverage']:.3f}")
            for name, s in zip(map(described, self.quantities), self.pooled.values(), strict=True)
        ]
        yield f"Scores {self.method}"
        yield Grid(["output", "runs", "RMSE", "R²", "CRPS", "95% coverage"], rows)


def score(
    prediction: Prediction, y: FloatArray, method: str = "", fields: Sequence[Field] = ()
) -> Scores:
    """Score a prediction against y (m, outputs), leaving out the cells that are empty."""
    is_empty = np.asarray(np.isnan(y).all(axis=0))
    for each in quantities(prediction.outputs, fields):
        if is_empty[each.columns].all():
            raise SurrogateError(f"There is no run with a value of {each.name!r} to score against.")
    scores = _completed(in_blocks(_score_columns, prediction, y))
    scores = _of_one(scores) if prediction.is_vector else scores
    return Scores(method, prediction, y, fields=tuple(fields), **scores)


def in_blocks(
    measure: Callable[[Prediction, FloatArray], dict[str, Any]],
    prediction: Prediction,
    y: FloatArray,
) -> dict[str, Any]:
    """Measure a few columns at a time, which bounds the memory, and join along the last axis."""

    def measured(columns: slice) -> dict[str, Any]:
        some = prediction.of_outputs(columns)
        # A map has no prediction where none of the fitted runs had a value.
        values = np.where(np.isnan(some.modelled.location), np.nan, y[:, columns])
        with np.errstate(all="ignore"):  # Empty cells are worked on too, and then masked.
            return measure(some, values)

    found = parallel_map(measured, spans(0, y.shape[1], max(_BLOCK_CELLS // len(y), 1)))
    return {name: np.concatenate([each[name] for each in found], axis=-1) for name in found[0]}


def known_rms(values: FloatArray, known: BoolArray) -> FloatArray:
    """Return each column's root mean square over its known cells."""
    return root_mean_square(np.where(known, values, 0)) / np.sqrt(known.mean(axis=0))


def pooled_rms(by_column: FloatArray, counts: IntArray) -> Any:
    """Combine root mean squares, along the first axis, of so many cells each."""
    weights = np.sqrt(counts[counts > 0] / counts[counts > 0].mean())
    return root_mean_square((by_column[counts > 0].T * weights).T)


def _score_columns(prediction: Prediction, y: FloatArray) -> dict[str, Any]:
    known = ~np.isnan(y)
    counts = known.sum(axis=0)

    def mean(values: Any) -> FloatArray:
        return np.where(known, values, 0).sum(axis=0) / counts

    def at(method: str, values: FloatArray) -> FloatArray:
        return prediction.transformed(lambda t, p, v: getattr(t, method)(p, v), values)

    rounding = 4 * np.spacing(np.abs(y))  # An exact answer with no variance counts as covered.
    least_level = np.maximum(1 - 2 * at("cdf", y + rounding), 2 * at("cdf", y - rounding) - 1)
    least_level[~known] = np.inf
    lower, upper = prediction.interval(0.95)
    outside, densities = np.maximum(np.maximum(lower - y, y - upper), 0), at("log_density", y)
    varies = np.fmax.reduce(y) > np.fmin.reduce(y)
    return {
        "runs": counts,
        "rmse": known_rms(y - prediction.mean, known),
        "spread": known_rms(y - mean(y), known) * varies,
        "crps": mean(at("crps", y)),
        "nlpd": np.where((np.isneginf(densities) & known).any(axis=0), np.inf, -mean(densities)),
        "interval_score": mean(upper - lower + 40 * outside),
        "calibration_curve": np.array([(least_level <= p).sum(axis=0) for p in LEVELS]) / counts,
    }


def _completed(scores: dict[str, Any]) -> dict[str, Any]:
    """Add the scores that follow from the others."""
    curve, spread = scores["calibration_curve"], scores["spread"]
    with np.errstate(all="ignore"):
        r2 = np.where(spread > 0, 1 - (scores["rmse"] / spread) ** 2, np.nan)
    return scores | {
        "r2": r2,
        "coverage_50": curve[LEVELS.index(0.5)],
        "coverage_90": curve[LEVELS.index(0.9)],
        "coverage": curve[LEVELS.index(0.95)],
        "calibration_error": np.abs(curve.T - LEVELS).mean(axis=1),
    }


def _of_one(scores: dict[str, Any]) -> dict[str, Any]:
    return {name: each.item() if each.size == 1 else each[:, 0] for name, each in scores.items()}
