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
from surrogate_hub.plots.canvas import few_ticks, short
from surrogate_hub.report.findings import Findings

_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surrogate-hub",
}
# In inches. Fixed margins save the second drawing that a layout engine needs.
_WIDTH, _PANEL_HEIGHT, _LEFT, _BELOW, _ABOVE = 9.2, 1.45, 0.66, 0.62, 0.16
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
    overview = _grid([partial(plot, diagnostics, j) for plot in kinds])
    # Whole rows of panels, the first against the prediction, and fewer for each of many outputs.
    most = max(_RESIDUAL_PANELS // len(diagnostics.outputs) // _ACROSS, 1) * _ACROSS - 1
    shown, count = _most_patterned(diagnostics, j)[:most], len(diagnostics.model.inputs)
    panel = partial(plots.residuals, diagnostics, j, standardised=True)
    against = _grid([partial(panel, i) for i in (None, *sorted(shown))], share_y=True)
    which = "each input"
    if len(shown) < count:
        which = f"the {len(shown)} of {count} inputs along which they show most pattern"
    return [
        _image(
            overview,
            "Parity, the standardised errors' histogram and QQ plot, and calibration. Each should "
            "follow its grey line. A calibration curve below it means narrow intervals.",
        ),
        _image(
            against,
            f"Standardised errors against the prediction and {which}. A trend or a funnel marks "
            "a region that the model gets wrong.",
        ),
    ]


def learning_image(findings: Findings, j: int) -> Image | None:
    if findings.curve is None:
        return None
    figure, ax = _single(4.2, 2.4, left=0.75)
    plots.learning_curve(findings.curve, j, ax=ax)
    return _image(figure, f"Learning curve. {findings.curve.outlook(j)}")


def sensitivity_images(findings: Findings, j: int) -> list[Image]:
    model, indices = findings.model, findings.indices
    order = indices.ranking(j)[:_MOST_BARS]
    left = 0.3 + 0.09 * max(len(short(model.inputs[i], 20)) for i in order)
    bars, ax = _single(_WIDTH, 0.7 + 0.25 * max(len(order), 4), left)
    plots.sobol(indices, j, top=_MOST_BARS, ax=ax)
    panel = partial(plots.slice1d, model, j, bounds=indices.space, points=41)
    slices = _grid([partial(panel, i) for i in order[:_ACROSS]], share_y=True)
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


def _grid(panels: Sequence[Callable[..., object]], share_y: bool = False) -> Figure:
    across = min(max(len(panels), 2), _ACROSS)
    rows, cell = -(-len(panels) // across), _PANEL_HEIGHT + _BELOW + _ABOVE
    figure, gap = Figure((_WIDTH, rows * cell)), 0.25 if share_y else _LEFT
    step = (_WIDTH - _LEFT - 0.2 + gap) / across
    for index, draw in enumerate(panels):
        row, column = divmod(index, across)
        corner = _LEFT + column * step, (rows - 1 - row) * cell + _BELOW
        box = np.array([corner, (step - gap, _PANEL_HEIGHT)]) / figure.get_size_inches()
        ax = figure.add_axes(tuple(box.flat), sharey=figure.axes[0] if share_y and index else None)
        few_ticks(ax)
        draw(ax=ax)
        if share_y and column:
            ax.yaxis.set_visible(False)
    return figure


def _image(figure: Figure, caption: str) -> Image:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=170, metadata=blank)
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", caption)
