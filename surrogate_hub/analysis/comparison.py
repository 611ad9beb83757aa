"""Which backend predicts a table best, on the same folds."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from surrogate_hub.analysis.scores import SCORE_NAMES, Scores, in_blocks
from surrogate_hub.analysis.validation import validate
from surrogate_hub.arguments import as_list, read_seed
from surrogate_hub.arrays import BoolArray, FloatArray, IntArray, distinct_rows
from surrogate_hub.contract.registry import registry
from surrogate_hub.display import Block, Displayed, Grid
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fields import Field
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.model.prediction import Prediction
from surrogate_hub.model.quantities import described, index_of

# A difference below either is of no use to anyone, however consistent it is.
NEGLIGIBLE_SHARE_OF_SPREAD = 1e-4
_NEGLIGIBLE_SHARE_OF_ERROR = 0.01
_SHARED_OPTIONS = ("x", "y", "seed", "categories", "groups", "progress")  # They settle the folds.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """Cross-validated backends, by name or by the label that they were given.

    Attributes:
        models: Each fitted to all the runs.
        seconds: How long that fit took, any compilation included.
        failures: Why the others have no scores.
        scores: Those of each, on the same folds.
    """

    models: dict[str, Model]
    scores: dict[str, Scores]
    seconds: dict[str, float]
    failures: dict[str, str]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs, with a field's in place of its columns'."""
        return tuple(self._first.pooled)

    @property
    def _first(self) -> Scores:
        return next(iter(self.scores.values()))

    @property
    def best(self) -> str:
        """The one with the lowest CRPS; with several outputs, by their geometric mean."""

        def mean_log(label: str) -> float:
            crps = [each["crps"] for each in self.scores[label].pooled.values()]
            return float(np.log(np.add(crps, np.finfo(float).tiny)).mean())

        return min(self.scores, key=mean_log)

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each output and backend, the best first.

        `excess` is the CRPS beyond the best one's, and `margin` the half-width of its 95% interval.
        """
        import pandas as pd

        rows: list[dict[str, Any]] = []
        for output in self._first.quantities:
            rows += self._ranking(output)
            rows += [
                {"output": output.name, "backend": label, "verdict": "failed", "reason": reason}
                for label, reason in self.failures.items()
            ]
        first = ("output", "backend", "rank", "verdict", "excess", "margin")
        return pd.DataFrame(rows, columns=[*first, *SCORE_NAMES, "seconds", "reason"])

    def _blocks(self) -> Iterator[Block]:
        yield (
            f"Best{' over all outputs' * (len(self.outputs) > 1)}: {self.best}. Scores "
            f"{self._first.method} on the same folds, the lowest CRPS first."
        )
        header = ["backend", "CRPS", "above best", "RMSE", "coverage", "fit (s)", ""]
        for output in self._first.quantities:
            yield described(output)
            yield Grid(header, [_shown(row) for row in self._ranking(output)])
        yield from (f"{label} failed: {why}" for label, why in self.failures.items())

    def _ranking(self, output: Field) -> Iterator[dict[str, Any]]:
        x, columns = next(iter(self.models.values())).runs.x, index_of(output)
        kept = ~np.any([np.isnan(each.y[:, columns]) for each in self.scores.values()], axis=0)
        losses = {label: _loss_by_run(each, columns, kept) for label, each in self.scores.items()}
        order = sorted(losses, key=lambda label: losses[label].mean())
        least, settings = losses[order[0]], distinct_rows(x[kept.any(axis=1)])[1]
        negligible = max(
            NEGLIGIBLE_SHARE_OF_SPREAD * self._first.pooled[output.name]["spread"],
            _NEGLIGIBLE_SHARE_OF_ERROR * least.mean(),
        )
        for rank, label in enumerate(order, 1):
            excess, margin = _mean_and_margin(losses[label] - least, settings)
            verdict = "within noise" if excess <= max(margin, negligible) else "worse"
            yield {
                "output": output.name,
                "backend": label,
                "rank": rank,
                "verdict": "best" if rank == 1 else verdict,
                "excess": excess,
                "margin": margin,
                **{name: self.scores[label].pooled[output.name][name] for name in SCORE_NAMES},
                "seconds": self.seconds[label],
            }


def _loss_by_run(scores: Scores, columns: slice | IntArray, kept: BoolArray) -> FloatArray:
    """Return the CRPS of each run that has a kept cell, so scaled that their mean is the cells'."""

    def summed(prediction: Prediction, y: FloatArray) -> dict[str, FloatArray]:
        crps = prediction.transformed(lambda transform, p, y: transform.crps(p, y), y)
        return {"crps": np.where(np.isnan(y), 0, crps).sum(axis=1, keepdims=True)}

    y, rows = np.where(kept, scores.y[:, columns], np.nan), kept.any(axis=1)
    totals = in_blocks(summed, scores.prediction.of_outputs(columns), y)["crps"].sum(axis=1)
    return totals[rows] * (rows.sum() / kept.sum())


def _mean_and_margin(differences: FloatArray, settings: IntArray) -> tuple[float, float]:
    """Return a paired t interval. Replicates err together, so a setting counts only once."""
    mean = float(differences.mean())
    totals = np.bincount(settings, differences - mean)
    if (count := len(totals)) < 2:
        return mean, math.inf
    error = np.hypot.reduce(totals) * math.sqrt(count / (count - 1)) / len(differences)
    return mean, float(stdtrit(count - 1, 0.975) * error)


def _shown(row: Mapping[str, Any]) -> list[object]:
    excess = "" if row["rank"] == 1 else f"{row['excess']:.2g} ± {row['margin']:.2g}"
    fixed = (f"{row['coverage']:.3f}", f"{row['seconds']:.2f}")
    return [row["backend"], row["crps"], excess, row["rmse"], *fixed, row["verdict"]]


def compare(
    x: Any,
    y: Any,
    backends: Iterable[str | type] | Mapping[str, Any] | type | None = None,
    *,
    seed: int | None = 0,
    progress: bool | None = None,
    **options: Any,
) -> Comparison:
    """Cross-validate backends on the same folds, and rank them by CRPS.

    Args:
        backends: Names, or classes of your own; by default all that are installed. Or options
            of `fit` by label, such as
            {"rough": {"backend": "numpy", "kernel": "matern32"}}, where the label is the
            backend's name unless they give one.
        options: Options of `fit` for all of them. A `backend` among these joins the others.
    """
    candidates = _candidates(backends, options.pop("backend", None))
    shared: dict[str, Any] = options | {"seed": read_seed(seed), "progress": progress}
    result = Comparison({}, {}, {}, {})
    errors: list[SurrogateError] = []
    for label, own in candidates.items():
        try:
            registry().find(own["backend"]).load()  # Before the clock starts.
            started = time.perf_counter()
            model = fit(x, y, **shared | own)
            seconds = time.perf_counter() - started
            result.scores[label] = validate(model, progress=progress)
            result.models[label], result.seconds[label] = model, seconds
        except SurrogateError as error:
            result.failures[label] = str(error)
            errors.append(error)
    if result.scores:  # A field that one backend recognised is scored as one for them all.
        fields = max((each.fields for each in result.scores.values()), key=len)
        result.scores.update({k: replace(v, fields=fields) for k, v in result.scores.items()})
        return result
    if len(set(result.failures.values())) == 1:  # Then the table or a shared option is at fault.
        raise errors[0]
    reasons = " ".join(f"{label}: {why}" for label, why in result.failures.items())
    raise SurrogateError(f"Every backend failed. {reasons}")


def _candidates(backends: Any, further: Any) -> dict[str, dict[str, Any]]:
    if backends is None:
        backends = [name for name, info in registry().backends.items() if info.installed]
    if isinstance(backends, Mapping):
        given = list(backends.items())
    else:
        given = [(each, {}) for each in as_list(backends)]
    candidates: dict[str, dict[str, Any]] = {}
    for key, own in given + ([] if further is None else [(further, {})]):
        own = {"backend": own} if isinstance(own, type) else own
        if not isinstance(own, Mapping):
            raise SurrogateError(f"backends[{key!r}] must be a dict of options, not {own!r}.")
        for name in own.keys() & _SHARED_OPTIONS:
            raise SurrogateError(f"backends[{key!r}] cannot have its own {name}.")
        registry().find(own.get("backend", key))
        label, options = getattr(key, "__name__", key), {"backend": key, **own}
        if candidates.setdefault(label, options)["backend"] != options["backend"]:
            raise SurrogateError(f"Two backends are called {label!r}. Give a dict, with labels.")
    if not candidates:
        raise SurrogateError("backends is empty. Leave it out to compare all that are installed.")
    return candidates
