"""Results as one row per cell."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrogate_hub.tables import write_csv
from surrogate_hub_benchmarks.results import MEASUREMENTS, Results, json_number

_TEXT = (
    *("suite", "group", "problem", "task", "method", "kind", "name", "options", "timing"),
    "status",
)
FIGURE = "figure_"  # Starts the column of each figure of a study.
ERRORS = ("crps", "rmse", "interval_score")
_SETTINGS = ("size", "seed", "threads", "time_limit", "memory_limit")
_REMARKS = ("reason", "hardware", "versions", "version", "data", "published_r2")


def to_frame(*results: Results) -> Any:
    """Return a pandas DataFrame that has every column, whatever was measured."""
    rows = []
    for each in results:
        for row in each.rows:
            versions = dict(row.get("environment", {}))
            hardware = versions.pop("hardware", "")
            listed = ", ".join(f"{name} {version}" for name, version in versions.items())
            derived = {"suite": each.suite, "hardware": hardware, "versions": listed}
            derived["options"] = json.dumps(row.get("options"))
            derived |= {FIGURE + name: value for name, value in row.get("figures", {}).items()}
            rows.append({"reason": "", "version": "", "data": "", "task": "fit", **row, **derived})
    figures = dict.fromkeys(FIGURE + name for each in results for name in each.figures)
    columns = [*_TEXT, *_SETTINGS, *MEASUREMENTS, *figures, *_REMARKS, "calibration_curve"]
    numbers = dict.fromkeys((*MEASUREMENTS, *figures, "published_r2"), float)
    return pd.DataFrame(rows, columns=columns).astype(numbers)


def fits(results: Results) -> Any:
    """Return the fits that were tried, with errors as shares of the training outputs' spread."""
    cells = to_frame(results).query("status != 'unavailable' and task == 'fit'").copy()
    for name in ERRORS:
        cells[name] /= cells["spread"].replace(0, 1)
    cells["fit_s"] = cells["warm_fit_s"].fillna(cells["first_fit_s"])
    cells.loc[cells["timing"] == "none", "fit_s"] = np.nan
    return cells


def campaigns(results: Results) -> Any:
    """Return the cells that tried to choose their runs. Only timed ones keep their times."""
    tried = "status != 'unavailable' and task in ('learn', 'minimize')"
    cells = to_frame(results).query(tried).copy()
    is_learning = cells["task"] == "learn"
    cells["score"] = np.where(is_learning, "RMSE", "regret")
    cells["error"] = cells["rmse"].where(is_learning, cells["regret"])
    cells.loc[cells["timing"] == "none", ["step_s", "total_s"]] = np.nan
    return cells


def has_several_sizes(cells: Any) -> bool:
    return bool(cells.groupby("problem")["size"].nunique().max() > 1)


def geometric_mean(values: Any) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.exp(np.log(values).mean()))


def as_csv(results: Sequence[Results]) -> str:
    frame = to_frame(*results).drop(columns="calibration_curve")
    file = io.BytesIO()
    write_csv({name: frame[name].to_numpy() for name in frame}, file)
    return file.getvalue().decode()


def as_json(results: Sequence[Results]) -> str:
    rows = [
        {name: json_number(v, 9) if isinstance(v, float) else v for name, v in row.items()}
        for row in to_frame(*results).to_dict("records")
    ]
    return json.dumps({"version": 1, "rows": rows}, indent=1, allow_nan=False) + "\n"
