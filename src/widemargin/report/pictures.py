"""Draw a picture, and pack it into an address that a page can hold."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widemargin import plot
from widemargin.arrays import Array
from widemargin.plot import style

_MOST_POINTS = 3000
_WIDTH = 8.6  # inches
_LOOK = {
    "svg.fonttype": "none",  # The browser has fonts for scripts that matplotlib lacks.
    "svg.hashsalt": "widemargin",  # The same model gives the same page.
    "text.usetex": False,
    "axes.edgecolor": "#8a929c",
    "font.size": 10,
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def picture(draw: Callable[[Axes], object], height: float = 4.6) -> str:
    """Give an SVG address for an `img`, inside which a browser runs no script."""
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(ax := figure.subplots())
        for marks in ax.collections:  # As shapes, thousands of points would take megabytes.
            marks.set_rasterized(True)
        figure.savefig(text := io.StringIO(), format="svg", dpi=170, metadata={"Date": None})
    svg = _NOT_XML.sub("\ufffd", text.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def landscape(search: Any, ax: Axes) -> None:
    """Map the scores over the first two settings that were searched, C and gamma as a rule."""
    names = list(search.best_params_)[:2]
    plot.search(search, parameters=names, ax=ax)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
        style.label(axis, name.removeprefix("machine__"))


def residuals(truth: Array, predicted: Array, name: str, ax: Axes) -> None:
    every = len(truth) // _MOST_POINTS + 1
    errors = truth - predicted
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.scatter(predicted[::every], errors[::every], 14, style.colour(0), alpha=0.5, linewidths=0)
    style.label(ax.xaxis, f"predicted {name}")
    style.label(ax.yaxis, "actual − predicted")
    style.caption(ax, [f"One row in {every} shown"] if every > 1 else [])
