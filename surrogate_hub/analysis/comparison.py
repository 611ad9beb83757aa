"""Which backend predicts a table best, on the same folds."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from surrogate_hub.analysis.scores import SCORE_NAMES, Scores
from surrogate_hub.analysis.validation import validate
from surrogate_hub.arguments import as_list, read_seed
from surrogate_hub.arrays import FloatArray, IntArray, distinct_rows
from surrogate_hub.contract.registry import registry
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.fitting import fit
from surrogate_hub.model.model import Model
from surrogate_hub.text import format_table, printable

# A difference below either is of no use to anyone, however consistent it is.
NEGLIGIBLE_SHARE_OF_SPREAD = 1e-4
_NEGLIGIBLE_SHARE_OF_ERROR = 0.01
_SHARED_OPTIONS = ("x", "y", "seed", "categories", "groups", "progress")  # They settle the folds.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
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
        """The outputs' names."""
        return next(iter(self.scores.values())).outputs

    @property
    def best(self) -> str:
        """The one with the lowest CRPS; with several outputs, by their geometric mean."""
        tiny = np.finfo(float).tiny
        return min(self.scores, key=lambda label: np.log(self.scores[label].crps + tiny).mean())

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each output and backend, the best first.

        `excess` is the CRPS beyond the best one's, and `margin` the half-width of its 95% interval.
        """
        import pandas as pd

        rows: list[dict[str, Any]] = []
        for j, output in enumerate(self.outputs):
            rows += self._ranking(j)
            rows += [
                {"output": output, "backend": label, "verdict": "failed", "reason": reason}
                for label, reason in self.failures.items()
            ]
        first = ("output", "backend", "rank", "verdict", "excess", "margin")
        return pd.DataFrame(rows, columns=[*first, *SCORE_NAMES, "seconds", "reason"])

    def __repr__(self) -> str:
        method = next(iter(self.scores.values())).method
        header = ["backend", "CRPS", "above best", "RMSE", "R²", "95% coverage", "fit (s)", ""]
        parts = [f"Scores {method} on the same folds, the lowest CRPS first"]
        for j, output in enumerate(self.outputs):
            table = format_table(header, [_shown(row) for row in self._ranking(j)])
            parts.append(f"{printable(output)}\n{table}")
        if len(self.outputs) > 1:
            parts.append(printable(f"Best over all outputs: {self.best}"))
        failures = (printable(f"{label} failed: {why}") for label, why in self.failures.items())
        return "\n\n".join([*parts, "\n".join(failures)]).rstrip()

    def _ranking(self, j: int) -> Iterator[dict[str, Any]]:
        runs = next(iter(self.models.values())).runs
        kept = ~np.isnan([each.y[:, j] for each in self.scores.values()]).any(axis=0)
        losses = {
            label: each.prediction.crps(each.y).reshape(each.y.shape)[kept, j]
            for label, each in self.scores.items()
        }
        order = sorted(losses, key=lambda label: losses[label].mean())
        least, settings = losses[order[0]], distinct_rows(runs.x[kept])[1]
        negligible = max(
            NEGLIGIBLE_SHARE_OF_SPREAD * runs.y[kept, j].std(),
            _NEGLIGIBLE_SHARE_OF_ERROR * least.mean(),
        )
        for rank, label in enumerate(order, 1):
            excess, margin = _mean_and_margin(losses[label] - least, settings)
            verdict = "within noise" if excess <= max(margin, negligible) else "worse"
            yield {
                "output": self.outputs[j],
                "backend": label,
                "rank": rank,
                "verdict": "best" if rank == 1 else verdict,
                "excess": excess,
                "margin": margin,
                **{name: np.ravel(getattr(self.scores[label], name))[j] for name in SCORE_NAMES},
                "seconds": self.seconds[label],
            }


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
    fixed = (f"{row['r2']:.5f}", f"{row['coverage']:.3f}", f"{row['seconds']:.2f}")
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
    if result.scores:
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
