"""Colours, markers and text. Names come from users' data, so none is read as mathtext."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
_MARKERS = "o^sDvPX<"  # Eight against seven colours: 56 classes pass before a pair repeats.
INK = "#222222"
SHADES = "viridis"

_LONGEST_NAME = 40
_LEGEND_LINES, _MOST_ENTRIES = 16, 32

Entry = tuple[Artist, object]  # a line of a legend


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # Callers who bring their own axes need no backend.

    return plt.subplots(figsize=(7.2, 4.8), layout="constrained")[1]


def shortened(name: object) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def label(axis: Any, name: object, levels: Sequence[object] | None = None) -> None:
    """Name an axis, and the levels that stand at 0, 1, 2... along it."""
    axis.set_label_text(shortened(name), parse_math=False)
    if levels is not None:
        crowded = axis.axis_name == "x" and sum(len(str(level)) + 2 for level in levels) > 50
        slant = {"rotation": 30, "ha": "right"} if crowded else {}
        axis.set_ticks(range(len(levels)), [*map(shortened, levels)], parse_math=False, **slant)


def caption(ax: Axes, notes: Sequence[str]) -> None:
    """Say what the picture leaves out. The centre title stays free for the caller."""
    if notes:
        ax.annotate(
            "\n".join(notes), (0.5, 0), xycoords=ax.xaxis.label, xytext=(0, -4),
            textcoords="offset points", ha="center", va="top", fontsize="small", color="#555555",
            parse_math=False,
        )  # fmt: skip


def legend(ax: Axes, entries: Sequence[Entry], clearance: float = 0) -> None:
    """Put a legend beside the axes if the figure's layout will make room, or else inside them.

    `clearance` is the share of their width that a second scale on the right takes up.
    """
    if not 0 < len(entries) <= _MOST_ENTRIES:
        return
    figure: Any = ax.figure
    outside = {"loc": "upper left", "bbox_to_anchor": (1 + clearance, 1), "frameon": False}
    shaded = any(part.colorbar for part in ax.collections)  # Then the colour bar stands there.
    room = figure.figure.get_layout_engine() and not shaded
    place: Any = outside if room else {"loc": "best"}
    handles, names = zip(*entries, strict=True)
    columns = -(-len(entries) // _LEGEND_LINES)
    # The names go in afterwards, because matplotlib may hide one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(names), fontsize="small", ncols=columns, **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=shortened(name), parse_math=False)
