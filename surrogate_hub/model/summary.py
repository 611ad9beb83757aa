"""What a model learned, in the user's units, as data and as text."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from surrogate_hub.contract import Capability, Hyperparameters
from surrogate_hub.contract.registry import registry
from surrogate_hub.errors import BackendError
from surrogate_hub.kernels import Kernel, Leaf, Sum
from surrogate_hub.kernels.base import Composite
from surrogate_hub.model.flat import Flat
from surrogate_hub.model.output import OutputModel
from surrogate_hub.text import format_table, printable

if TYPE_CHECKING:
    from surrogate_hub.model.model import Model

# Beyond this the likelihood is another pass over the runs, too slow for a summary.
_MOST_RUNS_FOR_LIKELIHOOD = 50_000


def describe_output(part: OutputModel, labels: Sequence[str]) -> dict[str, Any]:
    """Return the hyperparameters by name; one that is per input is a dict by input.

    In a sum or product each name has its kernel's before it, as in "Periodic.period".
    """
    scaling = part.scaling
    if isinstance(part.posterior, Flat):
        return {"mean": scaling.y_shift}
    fitted: Hyperparameters = part.posterior.hyperparameters()
    labels = [labels[column] for column in scaling.kept]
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


def summary_columns(model: "Model") -> list[dict[str, Any]]:
    """Return what the summary says of each output."""
    offered = registry().find(model.parts[0].backend).capabilities
    columns: list[dict[str, Any]] = []
    for j, (part, logged) in enumerate(zip(model.parts, model.logged, strict=True)):
        failed = model.failed_runs[model.outputs[j]]
        column: dict[str, Any] = {"runs": len(model.runs.y) - failed}
        column |= {"failed runs": failed} if any(model.failed_runs.values()) else {}
        column["scale"] = (
            "constant" if isinstance(part.posterior, Flat) else "log" if logged else "plain"
        )
        if logged and model.options[j].logged is None:
            column["scale"] = "log (chosen)"
        if (calibration := part.calibration) is not None:
            column["intervals scaled by"] = calibration.factor**0.5
            column["scaled locally"] = "no" if calibration.local is None else "yes"
            column["tails (0 is normal)"] = calibration.tails
        column |= getattr(part.posterior, "notes", {})
        if Capability.HYPERPARAMETERS in offered:
            for name, value in describe_output(part, model.encoding.labels).items():
                each = value.items() if isinstance(value, dict) else [("", value)]
                column |= {f"{name.replace('_', ' ')} {key}".strip(): v for key, v in each}
        columns.append(column)
    if Capability.LIKELIHOOD in offered and len(model.runs.y) <= _MOST_RUNS_FOR_LIKELIHOOD:
        with suppress(BackendError):  # Under some options, a backend has only a bound on it.
            for column, value in zip(columns, np.ravel(model.log_likelihood), strict=True):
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


def summarise(model: "Model") -> str:
    """Return a table with a column for each output."""
    rows = summary_rows(summary_columns(model))
    lines = [f"Backend: {model.backend}", format_table(["", *model.outputs], rows)]
    used = {model.encoding.inputs[column] for part in model.parts for column in part.scaling.kept}
    if unused := [name for i, name in enumerate(model.inputs) if i not in used]:
        lines.append(printable(f"Constant, and so not used: {', '.join(unused)}"))
    return "\n".join(lines)
