"""Rows of small panels, as SVG whose text the browser sets, in whatever script it is."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrogate_hub.plots.canvas import few_ticks

Panel = Callable[..., object]  # Takes `ax`.

_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surrogate-hub",
}
# In inches. Fixed margins save the second drawing that a layout engine needs.
WIDTH, _PANEL_HEIGHT, _LEFT, _BELOW, _ABOVE = 9.2, 1.45, 0.72, 0.6, 0.2


class Image(NamedTuple):
    source: str
    caption: str


@contextmanager
def report_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        yield


def in_a_row(panels: Sequence[Panel], across: float, share_y: bool = False) -> Figure:
    """Draw panels side by side. A figure of one row never has to be cut between pages."""
    figure, gap = Figure((WIDTH, _BELOW + _PANEL_HEIGHT + _ABOVE)), 0.4 if share_y else _LEFT
    step = (WIDTH - _LEFT - 0.25 + gap) / across
    for column, draw in enumerate(panels):
        shared = figure.axes[0] if share_y and column else None
        draw(ax=(ax := add_axes(figure, _LEFT + column * step, step - gap, shared)))
        ax.yaxis.set_visible(shared is None)
    return figure


def add_axes(figure: Figure, left: float, width: float, shared: Axes | None = None) -> Axes:
    inches = np.array([(left, _BELOW), (width, _PANEL_HEIGHT)])
    ax = figure.add_axes(tuple((inches / figure.get_size_inches()).flat), sharey=shared)
    few_ticks(ax)
    return ax


def as_image(figure: Figure, caption: str) -> Image:
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=170, metadata=blank)
    return Image(f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", caption)
