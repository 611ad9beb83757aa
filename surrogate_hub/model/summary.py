"""What a model learned, in the user's units, as data and as text."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from surrogate_hub.contract import Capability, Hyperparameters
from surrogate_hub.errors import BackendError
from surrogate_hub.kernels import Kernel, Leaf, Sum
from surrogate_hub.kernels.base import Composite
from surrogate_hub.model.bounds import Binary, Censored
from surrogate_hub.model.emulator import Emulator
from surrogate_hub.model.output import OutputModel
from surrogate_hub.model.recipe import Recipe
from surrogate_hub.model.runs import Runs
from surrogate_hub.model.transforms import Log
from surrogate_hub.space.layout import Layout
from surrogate_hub.text import format_table, printable, significant

# Beyond this the likelihood is another pass over the runs, too slow for a summary.
_MOST_RUNS_FOR_LIKELIHOOD = 50_000


def describe_choices(part: OutputModel) -> dict[str, Any]:
    names, transform = part.encoding.schema.names, part.transform
    inner = transform.inner if isinstance(transform, Censored) else transform
    rows: dict[str, Any] = {"scale": "constant" if part.is_constant else "plain"}
    if isinstance(inner, Binary):
        rows["scale"] = "pass/fail"
    elif isinstance(inner, Log):
        rows["scale"] = "log"
        if inner != Log():
            above, below = (
                f"y {'+-'[inner.shift > 0]} {significant(abs(inner.shift), 4)}",
                f"{significant(inner.shift, 4)} - y",
            )
            rows["log of"] = above if inner.sign > 0 else below if inner.shift else "-y"
    if isinstance(transform, Censored):
        ends = {"floor": transform.low, "ceiling": transform.high}
        rows |= {name: end for name, end in ends.items() if np.isfinite(end)}
    if part.encoding.log_warps:
        rows["inputs logged (chosen)"] = _few([names[i] for i in part.encoding.log_warps])
    if len(part.outliers):
        rows["outliers left out"] = len(part.outliers)
    if (calibration := part.calibration) is not None:
        rows["intervals scaled by"] = calibration.factor**0.5
        rows["scaled locally"] = "no" if calibration.local is None else "yes"
        rows["tails (0 is normal)"] = calibration.tails
    return rows | getattr(part.posterior, "notes", {})


def _few(names: Sequence[str]) -> str:
    return text if len(text := ", ".join(names)) <= 30 else f"{len(names)} of them"


def describe_hyperparameters(part: OutputModel) -> dict[str, Any]:
    """Return the hyperparameters by name; one that is per input is a dict by input.

    In a sum or product each name has its kernel's before it, as in "Periodic.period".
    """
    scaling = part.scaling
    if part.is_constant:
        return {"mean": scaling.y_shift}
    fitted: Hyperparameters = part.posterior.hyperparameters()
    labels = [part.encoding.labels[column] for column in scaling.kept]
    values = iter((fitted.kernel.values() * scaling.units(fitted.kernel)).tolist())
    described: dict[str, Any] = {"kernel": _formula(fitted.kernel)}
    seen: Counter[str] = Counter()
    for leaf in (leaves := fitted.kernel.leaves()):
        seen[leaf.name] += 1
        prefix = leaf.name + (f"_{seen[leaf.name]}." if seen[leaf.name] > 1 else ".")
        for slot in leaf.slots:
            name = prefix + slot.name if len(leaves) > 1 else slot.name
            if slot.per_input:
                described.setdefault(name, {})[labels[slot.columns[0]]] = next(values)
            else:
                described[name] = next(values)
    if fitted.noise_variance is not None:
        described["noise_variance"] = fitted.noise_variance * scaling.y_scale * scaling.y_scale
    described["mean"] = scaling.y_shift + scaling.y_scale * float(fitted.mean[:1].sum())
    if len(fitted.mean) > 1:
        slopes = fitted.mean[1:] * scaling.y_scale / scaling.x_scale
        described["mean"] -= float(slopes @ scaling.x_shift)
        described["mean_slope"] = dict(zip(labels, slopes.tolist(), strict=True))
    return described


def _formula(kernel: Kernel, nested: bool = False) -> str:
    if isinstance(kernel, Leaf):
        return kernel.name
    assert isinstance(kernel, Composite)
    is_sum = isinstance(kernel, Sum)
    text = (" + " if is_sum else " * ").join(_formula(part, True) for part in kernel.parts)
    return f"({text})" if is_sum and nested else text


def summary_columns(
    recipe: Recipe, runs: Runs, emulator: Emulator, *, per_input: bool = True
) -> list[dict[str, Any]]:
    """Return what the summary says of each output."""
    failed, columns = np.isnan(runs.y).sum(axis=0).tolist(), []
    for count, options, choices in zip(failed, recipe.options, emulator.summary(), strict=True):
        if options.log is None and choices["scale"].startswith("log"):
            choices["scale"] += " (chosen)"
        if options.labels:
            choices["scale"] = f"1 is {options.labels[1]!r}"
        counts = {"runs": len(runs.y) - count} | ({"failed runs": count} if any(failed) else {})
        columns.append(counts | choices)
    for column, codes in zip(columns, runs.codes.T, strict=True):
        if len(found := np.unique(codes[~np.isnan(codes)])):
            column["failure codes"] = _few([f"{code:g}" for code in found])
    if Capability.HYPERPARAMETERS in emulator.capabilities:
        for column, learned in zip(columns, emulator.hyperparameters(), strict=True):
            for name, value in learned.items():
                if not isinstance(value, dict):
                    column[name.replace("_", " ")] = value
                elif per_input:
                    column |= {f"{name.replace('_', ' ')} {key}": v for key, v in value.items()}
    if Capability.LIKELIHOOD in emulator.capabilities and len(runs.y) <= _MOST_RUNS_FOR_LIKELIHOOD:
        with suppress(BackendError):  # Under some options, a backend has only a bound on it.
            for column, value in zip(columns, emulator.log_likelihood(runs), strict=True):
                column["log likelihood"] = f"{value:.2f}"
    return columns


def summary_rows(columns: Sequence[dict[str, Any]]) -> list[list[Any]]:
    names: list[str] = []
    for column in columns:  # A row that only a later output has goes after its neighbour there.
        place = 0
        for name in column:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    return [[name, *(column.get(name, "-") for column in columns)] for name in names]


def summarise(recipe: Recipe, runs: Runs, emulator: Emulator, layout: Layout) -> str:
    """Return a table with a column for each output."""
    rows, used = summary_rows(summary_columns(recipe, runs, emulator)), emulator.used_inputs()
    lines = [f"Backend: {recipe.backend}", format_table(["", *recipe.outputs], rows)]
    if unused := [name for i, name in enumerate(recipe.encoding.schema.names) if i not in used]:
        lines.append(printable(f"Constant, and so not used: {', '.join(unused)}"))
    if layout.groups is not None:
        held = layout.groups.described(recipe.encoding.schema.names)
        lines.append(printable(f"Runs are held out by {held}."))
    return "\n".join(lines)
