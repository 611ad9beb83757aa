"""The report's figures, as SVG whose text the browser sets, in whatever script it is."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrogate_hub import plots
from surrogate_hub.analysis.diagnostics import Diagnostics
from surrogate_hub.analysis.judged import Points
from surrogate_hub.analysis.learning import LearningCurve
from surrogate_hub.arrays import spans
from surrogate_hub.model.fields import Field
from surrogate_hub.plots.canvas import few_ticks, name_ticks
from surrogate_hub.plots.sensitivity import names_width
from surrogate_hub.report.findings import Findings
from surrogate_hub.text import row_listing

Panel = Callable[..., object]  # Takes `ax`.

_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surrogate-hub",
}
# In inches. Fixed margins save the second drawing that a layout engine needs.
_WIDTH, _PANEL_HEIGHT, _LEFT, _BELOW, _ABOVE = 9.2, 1.45, 0.72, 0.6, 0.2
_ACROSS, _HEADLINE_ACROSS = 4, 3
_RESIDUAL_PANELS = 24
_HEADLINE_BARS, _HEADLINE_NAME, _WIDEST_NAMES = 6, 18, 1.2


class Image(NamedTuple):
    source: str
    caption: str


@contextmanager
def report_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        yield


def headline_image(findings: Findings, j: int) -> Image:
    """Return one row that shows how good an output's model is, and which inputs matter to it."""
    output, indices, held = findings.outputs[j], findings.indices, findings.diagnostics
    place = findings.place_in_indices(j)
    order = indices.ranking(place)[:_HEADLINE_BARS]
    fit: list[Panel] = []
    captions = []
    if output.shape and held is not None:
        row = _typical_row(held, output)
        fit = [partial(plots.held_out_field, held, output.name, row)]
        captions.append(f"The prediction of a typical held-out run (row {row})")
    elif held is not None:
        fit = [partial(plots.parity, held, output.name)]
        captions.append("The held-out runs against their predictions")
    if not output.shape:
        response = _slice(findings, j, order[0])
        captions.append("the response to the leading input")
    elif held is not None:
        response = partial(plots.field_error, held, output.name)
        captions.append("the error of each column")
    else:
        response = partial(plots.field, findings.model, output.name)
        captions.append("the prediction at the middle of the inputs")
    figure = _row([*fit, response], _HEADLINE_ACROSS)
    left = _WIDTH * (len(fit) + 1) / _HEADLINE_ACROSS + 0.35
    left += min(names_width([findings.model.inputs[i] for i in order]), _WIDEST_NAMES)
    bars = _add_axes(figure, left, _WIDTH - 0.25 - left)
    plots.sobol(indices, place, top=_HEADLINE_BARS, ax=bars)
    names = [findings.model.inputs[i] for i in order]
    name_ticks(bars.yaxis, range(len(names)), names, _HEADLINE_NAME)
    bars.get_legend().remove()  # type: ignore[union-attr]
    bars.set_xlabel("Share of the variance")
    caption = f"{', '.join(captions)}, and each input's share: alone (blue) and in all (orange)."
    return _image(figure, caption[0].upper() + caption[1:])


def diagnostic_images(findings: Findings, held: Diagnostics, j: int) -> list[Image]:
    output = findings.outputs[j]
    kinds = plots.error_histogram, plots.qq, plots.calibration
    panels: list[Panel] = [partial(plot, held, output.name) for plot in kinds]
    caption = (
        "The standardised errors' histogram and QQ plot, and calibration. Each should follow its "
        "grey line. A calibration curve below it means narrow intervals."
    )
    if findings.curve is not None:
        panels.append(partial(_learning_curve, findings.curve, j))
        caption += (
            f" Last, the error (blue) and the latent uncertainty. {findings.curve.outlook(j)}"
        )
    images = [_image(_row(panels, _ACROSS), caption), *_residual_images(held, output.name)]
    return [_worst_field(held, output), *images] if output.shape else images


def _learning_curve(curve: LearningCurve, j: int, ax: Axes) -> None:
    plots.learning_curve(curve, j, ax=ax)
    ax.get_legend().remove()  # type: ignore[union-attr]
    ax.set_ylabel("RMSE")
    ax.set_xticks(ticks := ax.get_xticks()[::-2], [f"{runs:,.0f}" for runs in ticks])


def _typical_row(held: Diagnostics, output: Field) -> object:
    judged = held[output.name]
    return judged.rows[np.argsort(judged.errors)[len(judged.rows) // 2]]


def _worst_field(held: Diagnostics, output: Field) -> Image:
    rows = [run["row"] for run in held[output.name].worst(_HEADLINE_ACROSS)]
    panel = partial(plots.held_out_field, held, output.name)
    if len(output.shape) > 1:
        panels = [partial(panel, rows[0], of=of) for of in ("observed", "median", "error")]
        caption = f"The worst-predicted run, in row {rows[0]}."
    else:
        panels = [partial(panel, row) for row in rows]
        caption = f"The worst-predicted runs, in {row_listing(rows)}."
    return _image(_row(panels, _HEADLINE_ACROSS), caption)


def _residual_images(held: Diagnostics, name: str) -> list[Image]:
    # Whole rows of panels, the first against the prediction, and fewer for each of many outputs.
    most = max(_RESIDUAL_PANELS // len(held.outputs) // _ACROSS, 1) * _ACROSS - 1
    shown, count = _most_patterned(held[name].points)[:most], len(held.model.inputs)
    panel = partial(plots.residuals, held, name, standardised=True)
    panels = [partial(panel, i) for i in (None, *sorted(shown))]
    across = min(len(panels), _ACROSS)
    rows = [_row(panels[each], across, share_y=True) for each in spans(0, len(panels), across)]
    rows[0].axes[0].set_xlabel("Predicted")
    which = "each input"
    if len(shown) < count:
        which = f"the {len(shown)} of {count} inputs along which they show most pattern"
    caption = (
        f"Standardised errors against the prediction and {which}. A trend or a funnel marks a "
        "region that the model gets wrong."
    )
    return [_image(row, caption * (row is rows[-1])) for row in rows]


def sensitivity_images(findings: Findings, j: int) -> list[Image]:
    order = findings.indices.ranking(findings.place_in_indices(j))[1 : 1 + _ACROSS]
    if findings.outputs[j].shape or not order:
        return []
    slices = _row([_slice(findings, j, i) for i in order], max(len(order), 2), share_y=True)
    caption = (
        "The median along each of the next inputs, with the others at their middle values. The "
        "dark band is the 95% interval for lack of data; the light one adds the noise."
    )
    return [_image(slices, caption)]


def _slice(findings: Findings, j: int, i: int) -> Panel:
    def draw(ax: Axes) -> None:
        column, space = int(findings.outputs[j].columns[0]), findings.indices.space
        plots.slice1d(findings.model, column, i, bounds=space, points=41, ax=ax)
        ax.get_legend().remove()  # type: ignore[union-attr]
        ax.set_ylabel("Predicted")

    return draw


def _most_patterned(points: Points) -> list[int]:
    """Order the inputs by how much the errors, and their sizes, differ between their quarters."""

    def pattern(column: np.ndarray) -> float:
        part = np.searchsorted(np.quantile(column, [0.25, 0.5, 0.75]), column)
        counts = np.maximum(np.bincount(part), 1)
        signals = points.standardised, np.abs(points.standardised)
        return sum(np.sum(np.bincount(part, s - s.mean()) ** 2 / counts) for s in signals)

    return np.argsort([-pattern(column) for column in points.x.T], kind="stable").tolist()


def _row(panels: Sequence[Panel], across: int, share_y: bool = False) -> Figure:
    """Draw panels side by side. A figure of one row never has to be cut between pages."""
    figure, gap = Figure((_WIDTH, _BELOW + _PANEL_HEIGHT + _ABOVE)), 0.4 if share_y else _LEFT
    step = (_WIDTH - _LEFT - 0.25 + gap) / across
    for column, draw in enumerate(panels):
        shared = figure.axes[0] if share_y and column else None
        draw(ax=(ax := _add_axes(figure, _LEFT + column * step, step - gap, shared)))
        ax.yaxis.set_visible(shared is None)
    return figure


def _add_axes(figure: Figure, left: float, width: float, shared: Axes | None = None) -> Axes:
    inches = np.array([(left, _BELOW), (width, _PANEL_HEIGHT)])
    ax = figure.add_axes(tuple((inches / figure.get_size_inches()).flat), sharey=shared)
    few_ticks(ax)
    return ax


def _image(figure: Figure, caption: str) -> Image:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=170, metadata=blank)
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", caption)
