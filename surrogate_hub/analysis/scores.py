"""How well predictions match runs that the model has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate_hub.arrays import FloatArray, root_mean_square
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.text import format_table

LEVELS = tuple(percent / 100 for percent in range(5, 100, 5))
SCORE_NAMES = (
    *("rmse", "r2", "crps", "nlpd", "coverage_50", "coverage_90", "coverage"),
    *("interval_score", "calibration_error"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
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

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs' names."""
        return self.prediction.outputs

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each output."""
        import pandas as pd

        columns = {name: np.ravel(getattr(self, name)) for name in ("runs", *SCORE_NAMES)}
        return pd.DataFrame(columns, index=pd.Index(self.outputs, name="output"))

    def __repr__(self) -> str:
        shown = (self.runs, self.rmse, self.r2, self.crps, self.coverage)
        columns = [np.ravel(each).tolist() for each in shown]
        rows = [
            (name, runs, rmse, f"{r2:.5f}", crps, f"{coverage:.3f}")
            for name, runs, rmse, r2, crps, coverage in zip(self.outputs, *columns, strict=True)
        ]
        header = ["output", "runs", "RMSE", "R²", "CRPS", "95% coverage"]
        return f"Scores {self.method}\n{format_table(header, rows)}"


def score(prediction: Prediction, y: FloatArray, method: str = "") -> Scores:
    """Score a prediction against y (m, outputs), leaving out the runs that failed."""
    by_output = []
    for j, name in enumerate(prediction.outputs):
        if not (rows := ~np.isnan(y[:, j])).any():
            raise SurrogateError(f"There is no run with a value of {name!r} to score against.")
        by_output.append(_score_output(prediction.of_output(j, rows), y[rows, j]))
    scores = by_output[0]
    if not prediction.is_vector:
        scores = {name: np.stack([each[name] for each in by_output], axis=-1) for name in scores}
    return Scores(method, prediction, y, **scores)


def _score_output(prediction: Prediction, y: FloatArray) -> dict[str, Any]:
    def outside(level: float) -> FloatArray:
        lower, upper = prediction.interval(level)
        return np.maximum(np.maximum(lower - y, y - upper), 0)

    rounding = 4 * np.spacing(np.abs(y))  # An exact answer with no variance counts as covered.
    curve = np.array([np.mean(outside(level) <= rounding) for level in LEVELS])
    rmse, spread = root_mean_square(y - prediction.mean), root_mean_square(y - y.mean())
    lower, upper = prediction.interval(0.95)
    densities = prediction.log_density(y)
    return {
        "runs": len(y),
        "rmse": float(rmse),
        "r2": float(1 - (rmse / spread) ** 2) if np.ptp(y) > 0 else np.nan,
        "crps": float(prediction.crps(y).mean()),
        "nlpd": np.inf if np.isneginf(densities).any() else float(-densities.mean()),
        "coverage_50": float(curve[LEVELS.index(0.5)]),
        "coverage_90": float(curve[LEVELS.index(0.9)]),
        "coverage": float(curve[LEVELS.index(0.95)]),
        "interval_score": float(np.mean(upper - lower + 40 * outside(0.95))),
        "calibration_curve": curve,
        "calibration_error": float(np.abs(curve - LEVELS).mean()),
    }
