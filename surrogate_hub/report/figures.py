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
from surrogate_hub.arrays import spans
from surrogate_hub.plots.canvas import few_ticks
from surrogate_hub.plots.sensitivity import names_width
from surrogate_hub.report.findings import Findings

_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surrogate-hub",
}
# In inches. Fixed margins save the second drawing that a layout engine needs.
_WIDTH, _PANEL_HEIGHT, _LEFT, _BELOW, _ABOVE = 9.2, 1.45, 0.72, 0.7, 0.1
_ACROSS = 4
_RESIDUAL_PANELS, _MOST_BARS = 64, 10


class Image(NamedTuple):
    source: str
    caption: str


@contextmanager
def report_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        yield


def diagnostic_images(diagnostics: Diagnostics, j: int) -> list[Image]:
    kinds = plots.parity, plots.error_histogram, plots.qq, plots.calibration
    overview = _row([partial(plot, diagnostics, j) for plot in kinds], len(kinds))
    overview.axes[0].set_xlabel("Observed")  # The heading names the output.
    caption = (
        "Parity, the standardised errors' histogram and QQ plot, and calibration. Each should "
        "follow its grey line. A calibration curve below it means narrow intervals."
    )
    return [_image(overview, caption), *_residual_images(diagnostics, j)]


def _residual_images(diagnostics: Diagnostics, j: int) -> list[Image]:
    # Whole rows of panels, the first against the prediction, and fewer for each of many outputs.
    most = max(_RESIDUAL_PANELS // len(diagnostics.outputs) // _ACROSS, 1) * _ACROSS - 1
    shown, count = _most_patterned(diagnostics, j)[:most], len(diagnostics.model.inputs)
    panel = partial(plots.residuals, diagnostics, j, standardised=True)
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


def learning_image(findings: Findings, j: int) -> Image | None:
    if findings.curve is None:
        return None
    figure, ax = _single(4.2, 2.4, left=0.75)
    few_ticks(ax)
    plots.learning_curve(findings.curve, j, ax=ax)
    ax.set_ylabel("Root mean square")
    return _image(figure, f"Learning curve. {findings.curve.outlook(j)}")


def sensitivity_images(findings: Findings, j: int) -> list[Image]:
    model, indices = findings.model, findings.indices
    order = indices.ranking(j)[:_MOST_BARS]
    left = 0.5 + names_width([model.inputs[i] for i in order])
    bars, ax = _single(_WIDTH, 0.7 + 0.25 * max(len(order), 4), left)
    plots.sobol(indices, j, top=_MOST_BARS, ax=ax)
    panel = partial(plots.slice1d, model, j, bounds=indices.space, points=41)
    slices = _row([partial(panel, i) for i in order[:_ACROSS]], min(len(order), _ACROSS), True)
    slices.axes[0].set_ylabel("Predicted")
    for ax in slices.axes:
        ax.get_legend().remove()  # type: ignore[union-attr]
    some = f" of the leading {len(order)} inputs" if len(order) < len(model.inputs) else ""
    return [
        _image(bars, f"Sobol indices{some}, with 95% intervals."),
        _image(
            slices,
            "The median along each leading input, with the others at their middle values. The "
            "dark band is the 95% interval for lack of data; the light one adds the noise.",
        ),
    ]


def _most_patterned(diagnostics: Diagnostics, j: int) -> list[int]:
    """Order the inputs by how much the errors, and their sizes, differ between their quarters."""
    each = diagnostics.outputs[j]

    def pattern(column: np.ndarray) -> float:
        part = np.searchsorted(np.quantile(column, [0.25, 0.5, 0.75]), column)
        counts = np.maximum(np.bincount(part), 1)
        signals = each.standardised, np.abs(each.standardised)
        return sum(np.sum(np.bincount(part, s - s.mean()) ** 2 / counts) for s in signals)

    return np.argsort([-pattern(column) for column in each.x.T], kind="stable").tolist()


def _single(width: float, height: float, left: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    box = left / width, 0.45 / height, 1 - (left + 0.2) / width, 1 - (0.45 + _ABOVE) / height
    return figure, figure.add_axes(box)


def _row(panels: Sequence[Callable[..., object]], across: int, share_y: bool = False) -> Figure:
    """Draw panels side by side. A figure of one row never has to be cut between pages."""
    figure, gap = Figure((_WIDTH, _BELOW + _PANEL_HEIGHT + _ABOVE)), 0.4 if share_y else _LEFT
    step = (_WIDTH - _LEFT - 0.25 + gap) / across
    for column, draw in enumerate(panels):
        inches = np.array([(_LEFT + column * step, _BELOW), (step - gap, _PANEL_HEIGHT)])
        shared = figure.axes[0] if share_y and column else None
        ax = figure.add_axes(tuple((inches / figure.get_size_inches()).flat), sharey=shared)
        few_ticks(ax)
        draw(ax=ax)
        ax.yaxis.set_visible(shared is None)
    return figure


def _image(figure: Figure, caption: str) -> Image:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=170, metadata=blank)
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", caption)
