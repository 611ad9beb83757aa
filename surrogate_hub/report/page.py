"""Putting the report together, and writing it."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from surrogate_hub.analysis.diagnostics import Diagnostics, diagnose
from surrogate_hub.analysis.sampling import read_space
from surrogate_hub.atomic import replacing
from surrogate_hub.contract.registry import registry
from surrogate_hub.errors import SurrogateError
from surrogate_hub.model.model import Model
from surrogate_hub.model.quantities import described
from surrogate_hub.model.summary import other_evidence
from surrogate_hub.progress import progress_bar
from surrogate_hub.report import sections
from surrogate_hub.report.findings import Findings, Origin, investigate
from surrogate_hub.text import printable, significant

# Of many outputs, the worst are drawn, and the worst of those are not folded.
_MOST_DRAWN, _MOST_OPEN = 12, 4


def write_report(
    model: Model | Diagnostics,
    path: str | os.PathLike[str],
    x: Any = None,
    y: Any = None,
    *,
    noise: Any = None,
    bounds: Any = None,
    validate: bool = True,
    origin: Origin | None = None,
    progress: bool | None = None,
) -> None:
    """Write one HTML file, which needs no network.

    Args:
        model: A model, or its diagnostics if you have them already.
        x, y, noise: A test set. Without one the model is cross-validated, if `validate`.
        bounds: The inputs' space for the Sobol indices, as `sobol` takes it.
        origin: Where the runs came from, for the report to name. The command line gives it.
    """
    has_test = not (x is None and y is None and noise is None)
    if isinstance(model, Diagnostics) and has_test:
        raise SurrogateError("Diagnostics bring their own held-out runs, so give no test set.")
    diagnostics, fitted = (model, model.model) if isinstance(model, Diagnostics) else (None, model)
    space, origin = read_space(fitted, bounds, mixture=True), origin or Origin()
    if fitted.recipe.fidelity is not None:  # Those number the runs of every level.
        origin = replace(origin, rows=None)
    with replacing(path) as file:  # Opened first, so that a bad path is refused before the work.
        if has_test:
            diagnostics = diagnose(fitted, x, y, noise=noise)
        elif diagnostics is None and validate:
            diagnostics = diagnose(fitted, rows=origin.rows, progress=progress)
        findings = investigate(fitted, diagnostics, space, progress)
        file.write(_render(findings, origin, progress).encode())


def _render(findings: Findings, origin: Origin, progress: bool | None) -> str:
    import jinja2

    model, outputs = findings.model, _outputs(findings, progress)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": _shown, "r2": sections.r2}
    return environment.get_template("page.html.jinja").render(
        model=model,
        diagnostics=findings.diagnostics,
        indices=findings.indices,
        gaps=findings.gaps,
        other_evidence=other_evidence(model.recipe, model.runs, model.emulator),
        origin=origin,
        outputs=outputs,
        grades=Counter(each["verdict"].grade for each in outputs),
        description=registry().find(model.backend).description,
        input_table=sections.inputs(findings),
        output_table=sections.outputs(findings),
        left_out=sections.left_out(findings, origin),
        model_tables=sections.model_tables(model),
        versions=sections.versions(model),
    )


def _outputs(findings: Findings, progress: bool | None) -> list[dict[str, Any]]:
    from surrogate_hub.report import figures, panels

    held, indices, count = findings.diagnostics, findings.indices, len(findings.outputs)
    outputs: list[dict[str, Any]] = [
        {
            "number": j + 1,
            "name": output.name,
            "title": described(output),
            "verdict": sections.verdict(findings, j),
            "scores": held and held.outputs[j],
            "worst": held and sections.worst_runs(held.outputs[j]),
            "leaders": sections.leading_inputs(indices, output.name),
            "sobol": indices and indices.table(output.name),
            "is_open": False,
            "headline": [],
            "images": [],
        }
        for j, output in enumerate(findings.outputs)
    ]
    opened, drawn = (
        held.most_pressing(most) if held else range(min(most, count))
        for most in (_MOST_OPEN, _MOST_DRAWN)
    )
    with panels.report_style(), progress_bar("Drawing", len(drawn), progress) as advance:
        for j in drawn:
            images = figures.diagnostic_images(findings, held, j) if held else []
            images += figures.sensitivity_images(findings, j)
            outputs[j] |= {"headline": figures.headline_images(findings, j), "images": images}
            outputs[j]["is_open"] = j in opened
            advance()
    if count <= _MOST_OPEN:
        return outputs
    return [outputs[j] for j in dict.fromkeys([*opened, *drawn, *range(count)])]


def _shown(value: object) -> str:
    if isinstance(value, float):
        return significant(value, 4)
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
