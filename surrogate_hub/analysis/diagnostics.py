"""Held-out runs beside their predictions, output by output, and a verdict on each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from surrogate_hub.analysis.blind_spots import blind_spots
from surrogate_hub.analysis.repeats import count_seen, lack_of_fit, repeats_agree
from surrogate_hub.analysis.scores import LEVELS, Scores
from surrogate_hub.analysis.validation import validate
from surrogate_hub.analysis.verdict import FAR_OUTSIDE, Evidence, Verdict, judge
from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray, distinct_rows, root_mean_square
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.runs import row_names
from surrogate_hub.tables import find_column
from surrogate_hub.text import printable

_USUALLY_LISTED, _MOST_LISTED = 5, 20


@dataclass(frozen=True, eq=False, repr=False)
class OutputDiagnostics:
    """One output's m held-out runs that succeeded.

    Attributes:
        rows: (m,) their numbers in the user's table.
        x: (m, inputs), with a category as the index of its level.
        standardised: (m,) errors as normal scores: standard normal if the predictions hold.
        calibration_curve: The coverage at 5%, 10%, ..., 95%.
        name, logged: The output's name, and whether it is modelled on the log scale.
        observed, prediction: (m,) their values, and what was predicted for them.
        r2, rmse, coverage: As in `Scores`.
        verdict: What all this means, and what to do next.
    """

    name: str
    logged: bool
    rows: np.ndarray
    x: FloatArray
    observed: FloatArray
    prediction: Prediction
    standardised: FloatArray
    r2: float
    rmse: float
    coverage: float
    calibration_curve: FloatArray
    verdict: Verdict

    @property
    def residuals(self) -> FloatArray:
        """Observed less the predicted median."""
        return self.observed - self.prediction.median

    def worst(self, count: int | None = None) -> list[dict[str, Any]]:
        """Return the runs far outside their interval, up to 20, or else the five largest misses.

        A `count` lists that many: first those far outside, then by the miss on the modelled scale.
        """
        is_far = np.abs(self.standardised) > FAR_OUTSIDE
        if count is None:
            count = min(int(is_far.sum()), _MOST_LISTED) or _USUALLY_LISTED
        misses = np.abs(self.residuals)
        if self.logged and self.observed.min() > 0 and self.prediction.median.min() > 0:
            misses = np.abs(np.log(self.observed / self.prediction.median))
        chosen, (lower, upper) = np.lexsort([-misses, ~is_far])[:count], self.prediction.interval()
        columns = {"row": self.rows, "observed": self.observed, "predicted": self.prediction.median}
        columns |= {"lower": lower, "upper": upper, "standardised": self.standardised}
        picked = zip(*(column[chosen].tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, run, strict=True)) for run in picked]

    def __repr__(self) -> str:
        rows = ", ".join(str(run["row"]) for run in self.worst())
        return printable(f"{self.name}: {self.verdict} The worst-predicted rows are {rows}.")


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """Held-out runs and scores. An output's name or position picks its `OutputDiagnostics`.

    Attributes:
        x: (m, inputs) every held-out row.
        is_test: Whether those are a test set, and not the model's own runs.
        by_folds: Whether each was predicted by a fit without its fold.
        model: The model that was judged.
        scores: Its scores, as `validate` gives them.
    """

    model: Model
    scores: Scores
    x: FloatArray
    is_test: bool
    by_folds: bool
    outputs: tuple[OutputDiagnostics, ...]

    def __getitem__(self, output: str | int) -> OutputDiagnostics:
        return self.outputs[find_column(output, self.model.outputs, "The model's y")]

    def __iter__(self) -> Iterator[OutputDiagnostics]:
        return iter(self.outputs)

    def shortfalls(self, *, r2: float | None = None, coverage: float | None = None) -> list[str]:
        """Say which outputs fall below a least R², or a least coverage of the 95% interval."""
        found = []
        for each in self.outputs:
            if r2 is not None and np.isnan(each.r2):
                if not np.allclose(each.prediction.mean, each.observed, rtol=1e-9, atol=0):
                    found.append(f"{each.name!r} has no R², and misses its one held-out value")
            elif r2 is not None and each.r2 < r2:
                found.append(f"{each.name!r} has R² {each.r2:.8g}, below {r2}")
            if coverage is not None and each.coverage < coverage:
                found.append(f"{each.name!r} has coverage {each.coverage:.4g}, below {coverage}")
        return found

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, (self.scores, *self.outputs)))


def diagnose(
    model: Model,
    x: Any = None,
    y: Any = None,
    *,
    noise: Any = None,
    rows: Any = None,
    method: str = "folds",
    progress: bool | None = None,
) -> Diagnostics:
    """Judge a model on the test runs x and y or, without them, by cross-validation.

    Args:
        noise, method: As for `validate`.
        rows: What to call each run. By default a test table's row numbers, a data frame's index,
            or else the position from 0.
    """
    require_result(model, Model, "fit")
    points = model.runs.x if x is None else model.schema.read(x)
    labels = (
        np.asarray(rows)
        if rows is not None
        else model.runs.names
        if x is None
        else row_names(x, len(points))
    )
    if labels.shape != (len(points),):
        raise SurrogateError(f"rows has {labels.size} entries for {len(points)} runs.")
    training_rows = labels if x is None else model.runs.names
    scores = validate(model, x, y, noise=noise, method=method, progress=progress)
    outputs = (
        _of_output(model, scores, j, points, labels, training_rows, x is not None)
        for j in range(len(model.outputs))
    )
    by_folds = x is None and method == "folds"
    return Diagnostics(model, scores, points, x is not None, by_folds, tuple(outputs))


def _of_output(
    model: Model,
    scores: Scores,
    j: int,
    x: FloatArray,
    labels: np.ndarray,
    training_rows: np.ndarray,
    is_test: bool,
) -> OutputDiagnostics:
    kept = ~np.isnan(scores.y[:, j])
    x, observed, prediction = x[kept], scores.y[kept, j], scores.prediction.of_output(j, kept)
    # A run on a bound stands in the middle of the probability that the bound holds.
    place = (prediction.cdf(np.nextafter(observed, -np.inf)) + prediction.cdf(observed)) / 2
    standardised = ndtri(place.clip(1e-15, 1 - 1e-15))
    r2, rmse, coverage, coverage_50 = (
        float(np.ravel(getattr(scores, name))[j])
        for name in ("r2", "rmse", "coverage", "coverage_50")
    )
    trained_x, trained_y, _ = model.runs.of_output(j)
    options, settings, misclassified = model.recipe.options[j], len(distinct_rows(x)[0]), None
    if model.emulator.transforms[j].is_two_valued:
        share = float(np.mean(observed == observed[0]))
        misclassified = float(np.mean(prediction.median != observed)), min(share, 1 - share)
    groups = None if is_test else model.layout.groups
    places = (np.column_stack([*model.coordinates(rows).values()]) for rows in (trained_x, x))
    evidence = Evidence(
        r2,
        rmse,
        coverage,
        coverage_50,
        standardised,
        settings=settings,
        seen=count_seen(*places) if is_test else 0,
        noise_std=float(root_mean_square(prediction.noise_std)),
        lack_of_fit=lack_of_fit(model.only(j), x, observed, prediction, is_test),
        is_deterministic=repeats_agree(trained_x, trained_y),
        could_log=options.log is False and _is_positive_and_skewed(trained_y),
        is_calibrated=options.calibrate,
        groups=groups.size if groups else settings,
        misclassified=misclassified,
        blind_spots=blind_spots(model.only(j), x, training_rows),
    )
    return OutputDiagnostics(
        model.outputs[j],
        model.logged[j],
        labels[kept],
        x,
        observed,
        prediction,
        standardised,
        r2,
        rmse,
        coverage,
        scores.calibration_curve.reshape(len(LEVELS), -1)[:, j],
        judge(evidence),
    )


def _is_positive_and_skewed(y: FloatArray) -> bool:
    low, middle, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(y.min() > 0 and high - middle > 2 * (middle - low))
