"""Scoring a model on a test set, or by holding out its own runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from surrogate_hub.analysis.scores import Scores, score
from surrogate_hub.arguments import require_result
from surrogate_hub.arrays import FloatArray, IntArray
from surrogate_hub.errors import SurrogateError
from surrogate_hub.folds import LEAST_SETTINGS, split_into_folds
from surrogate_hub.model.fitting import fit_recipe
from surrogate_hub.model.model import Model
from surrogate_hub.model.parallel import map_fits
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.predictive import Predictive
from surrogate_hub.model.transforms import Transform
from surrogate_hub.progress import progress_bar
from surrogate_hub.seeds import stream
from surrogate_hub.tables import paired


def validate(
    model: Model,
    x: Any = None,
    y: Any = None,
    *,
    noise: Any = None,
    method: str = "folds",
    progress: bool | None = None,
) -> Scores:
    """Score a model on the test runs x and y or, without them, on its own.

    Args:
        noise: The test runs' known noise variances.
        method: "folds" fits again five times, each without a fifth of the settings.
            "loo" is the closed-form leave-one-out: quick, but optimistic.
    """
    require_result(model, Model, "fit")
    if method not in ("folds", "loo"):
        raise SurrogateError(f"method must be 'folds' or 'loo', not {method!r}.")
    if x is not None and y is not None and method == "folds":
        x, y = paired(x, y, is_fitted=True)
        values = model.read_outputs(y).values
        values = np.where(model.runs.is_known_code(values), np.nan, values)
        if len(prediction := model.predict(x, noise=noise)) != len(values):
            raise SurrogateError(f"x has {len(prediction)} rows, but y has {len(values)}.")
        return score(prediction, values, "on the test runs")
    if not (x is None and y is None and noise is None):
        raise SurrogateError("A test set needs both x and y, and takes no method.")
    values = model.runs.y.copy()
    for j, outliers in enumerate(model.emulator.outliers()):
        values[outliers, j] = np.nan
    without = ", without the outliers" * any(model.outliers.values())
    if method == "loo":
        label = "by leave-one-out (optimistic: the tuning saw every run)"
        return score(model.leave_one_out(), values, label + without)
    groups = model.recipe.layout(model.runs).groups
    folds = assign_folds(model.runs.x, model.runs.y, model.seed, groups and groups.labels)
    label = f"by {folds.max() + 1}-fold cross-validation"
    label += f" over {groups.described(model.inputs)}" if groups else ""
    return score(cross_predict(model, values, folds, progress), values, label + without)


def assign_folds(
    x: FloatArray, y: FloatArray, seed: int, groups: IntArray | None = None
) -> IntArray:
    """Return each row's fold, or refuse if there are too few settings to hold any out."""
    folds = split_into_folds(x, y, stream(seed), groups)
    if (count := folds.max() + 1) < LEAST_SETTINGS:
        raise SurrogateError(
            f"Cross-validation needs {LEAST_SETTINGS} or more settings, not {count}."
        )
    return folds


def cross_predict(
    model: Model, y: FloatArray, folds: IntArray, progress: bool | None
) -> Prediction:
    """Predict each run from a model that was tuned and fitted without its fold."""
    recipe, runs, count = model.recipe, replace(model.runs, y=y), int(folds.max()) + 1

    def hold_out(fold: int) -> tuple[Predictive, tuple[Transform, ...]]:
        try:
            emulator = fit_recipe(recipe, runs.take(folds != fold)).emulator
        except SurrogateError as error:
            raise type(error)(f"Cross-validation failed in fold {fold + 1}: {error}") from error
        return emulator.predict(runs.x[folds == fold]), emulator.transforms

    with progress_bar("Cross-validating", count, progress) as advance:
        by_fold = map_fits(recipe, runs, hold_out, count, advance)
    modelled, k = np.empty((4, *runs.y.shape)), len(recipe.outputs)
    for fold, (predicted, _) in enumerate(by_fold):
        modelled[:, folds == fold] = np.broadcast_arrays(*predicted)
    np.sqrt(runs.noise, out=modelled[2], where=~np.isnan(runs.noise))
    transforms = [transform for _, chosen in by_fold for transform in chosen]  # Each fold chooses.
    which = k * folds[:, None] + np.arange(k)
    return Prediction(
        Predictive(*modelled), model.outputs, transforms, recipe.is_vector, None, which
    )
