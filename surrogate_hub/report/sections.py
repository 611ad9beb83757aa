"""The report's words and tables."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

import numpy as np

from surrogate_hub.analysis.diagnostics import Diagnostics
from surrogate_hub.analysis.sobol import SobolIndices
from surrogate_hub.analysis.verdict import Verdict
from surrogate_hub.arrays import spans
from surrogate_hub.contract.registry import registry
from surrogate_hub.model.model import Model
from surrogate_hub.model.summary import summary_columns, summary_rows
from surrogate_hub.report.findings import Findings, Origin
from surrogate_hub.text import listing, row_listing, significant

_MOST_ROWS_NAMED = 20
_NOTABLE_INDEX = 0.05
_OUTPUTS_PER_TABLE = 5
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[Any]]


def verdict(findings: Findings, j: int) -> Verdict:
    if findings.diagnostics is None:
        return Verdict("unknown", (), ("Score it on a test set, or by cross-validation.",))
    found = findings.diagnostics.outputs[j].verdict
    if findings.curve is None or found.grade == "unknown":
        return found
    return found._replace(advice=(*found.advice, findings.curve.outlook(j)))


def leading_inputs(indices: SobolIndices, j: int) -> str:
    total = indices.of_output(j)["total"]
    leaders = [i for i in indices.ranking(j)[:3] if total[i] >= _NOTABLE_INDEX]
    return ", ".join(f"{indices.inputs[i]} ({total[i]:.0%})" for i in leaders) or "none"


def r2(value: float) -> str:
    """Round down, so that only a perfect score reads as 1."""
    if not np.isfinite(value) or value < 0:
        return "-" if np.isnan(value) else f"{value:.3g}"
    return f"{np.floor(value * 1e4) / 1e4:.4f}"


def inputs(findings: Findings) -> Grid:
    model, rows = findings.model, []
    for name, levels, column, space in zip(
        model.inputs,
        model.schema.levels,
        model.runs.x.T,
        findings.indices.space.marginals,
        strict=True,
    ):
        seen = listing(levels) if levels else " to ".join(_told_apart(column.min(), column.max()))
        if not np.ptp(column):
            seen = f"always {listing(levels) if levels else format(column[0], '.4g')}"
        rows.append([name, seen, len(np.unique(column)), str(space)])
    return Grid(["Input", "In the runs", "Distinct values", "For the Sobol indices"], rows)


def outputs(model: Model) -> Grid:
    rows = []
    for j, name in enumerate(model.outputs):
        y = model.runs.of_output(j)[1]
        rows.append([name, len(y), model.failed_runs[name], y.min(), np.median(y), y.max()])
    return Grid(["Output", "Runs used", "Failed", "Least", "Median", "Greatest"], rows)


def left_out(findings: Findings, origin: Origin) -> list[str]:
    model, sentences = findings.model, list(origin.left_out)
    numbers = model.runs.names if origin.rows is None else origin.rows
    for name, failed in zip(model.outputs, np.isnan(model.runs.y).T, strict=True):
        if failed.any():
            rows = row_listing(numbers[failed].tolist(), _MOST_ROWS_NAMED)
            sentences.append(f"Failed, with no value of {name}: {rows}.")
    if findings.diagnostics is not None and findings.diagnostics.is_test:
        for each in findings.diagnostics:
            if count := len(findings.diagnostics.x) - len(each.x):
                sentences.append(f"Test runs with no value of {each.name}: {count:,}.")
    return sentences


def model_tables(model: Model, *, per_input: bool) -> list[Grid]:
    """Return the summary, cut into tables that are narrow enough to print."""
    columns = summary_columns(model.recipe, model.runs, model.emulator, per_input=per_input)
    parts = spans(0, len(columns), _OUTPUTS_PER_TABLE)
    return [Grid(["", *model.outputs[some]], summary_rows(columns[some])) for some in parts]


def worst_runs(diagnostics: Diagnostics, j: int) -> Grid:
    rows = []
    for run in diagnostics.outputs[j].worst():
        values = _told_apart(*(run[name] for name in ("observed", "predicted", "lower", "upper")))
        rows.append(
            [str(run["row"]), *values[:2], " to ".join(values[2:]), f"{run['standardised']:+.1f}"]
        )
    return Grid(["Row", "Observed", "Predicted", "95% interval", "Standardised"], rows)


def _told_apart(*values: float) -> list[str]:
    """Write numbers with the digits that it takes to see how they differ."""
    share = (np.ptp(values) / np.abs(values).max()) if np.ptp(values) else 1.0
    digits = int(np.clip(np.nan_to_num(3 - np.log10(share)), 4, 9))
    return [significant(value, digits) for value in values]


def versions(model: Model) -> str:
    found = [f"Python {platform.python_version()}"]
    for module in ("surrogate-hub", "numpy", "scipy", *registry().find(model.backend).requires):
        try:
            found.append(f"{module} {version(_DISTRIBUTIONS.get(module, module))}")
        except PackageNotFoundError:  # A module need not be named as its distribution is.
            continue
    return ", ".join(found)
