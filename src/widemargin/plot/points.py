"""Draw the rows of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from widemargin.arrays import Array
from widemargin.plot import style
from widemargin.plot.plane import Plane, chosen_columns
from widemargin.plot.table import TableView, is_number

_MOST_CLASSES = 30  # Whole numbers with more values than this are drawn as a quantity.


@dataclass(frozen=True)
class Colouring:
    """What the rows are marked by: a place in `classes`, or without them a quantity."""

    name: str
    values: Array
    """NaN where it is unknown."""
    classes: Any = None

    @classmethod
    def of(cls, y: Any, count: int, classes: Any = None, quantity: bool | None = None) -> Colouring:
        """Read `y`. The `classes` of a model come first, so that each keeps its colour."""
        known = pd.Index([] if classes is None else classes, dtype=object)
        if y is None:  # Every row is of one more class.
            codes = np.full(count, float(len(known)))
            return cls("prediction", codes, known.append(pd.Index(["row"])))
        if np.shape(y) not in ((count,), (count, 1)):
            raise ValueError(f"y must hold one value for each of {count} rows, not {np.shape(y)}.")
        series = pd.DataFrame(y).iloc[:, 0].infer_objects()
        name = series.name if isinstance(series.name, str) else "y"
        if quantity is None:
            many = series.nunique() > _MOST_CLASSES
            quantity = is_number(series) and bool(many or (series.dropna() % 1).any())
        if quantity:
            return cls(name, series.to_numpy(float, na_value=np.nan))
        present = pd.Index(pd.factorize(series, sort=True)[1].tolist(), dtype=object)
        known = known.append(present[~present.isin(known)])
        codes = known.get_indexer(series.astype(object))
        return cls(name, np.where(codes < 0, np.nan, codes), known)

    @property
    def known(self) -> Array:
        return np.isfinite(self.values)

    @property
    def groups(self) -> Array:
        """The classes, or the fifths of a quantity."""
        values = pd.Series(self.values)
        groups = np.ceil(5 * values.rank(pct=True)) if self.classes is None else values
        return groups.fillna(-1).to_numpy()


def data(X: Any, y: Any = None, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Scatter rows, marked by their class or shaded by their target's value.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame
        The rows.
    y : array-like, optional
        Their classes or values.
    columns : optional
        One or two names, or positions from 0. The default is the two that say most about `y`.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure. It is returned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import plot
    >>> plot.data(*load_iris(return_X_y=True), columns=[0, 2]).get_ylabel()
    'column 2'
    """
    table = TableView(X)
    target = Colouring.of(y, table.count)
    plane = Plane(table, chosen_columns(table, columns, target.groups), target.known)
    ax = style.axes(ax)
    entries = scatter(ax, plane, target)
    style.legend(ax, [] if y is None else entries)
    plane.frame(ax, sliced=False)
    return ax


def scatter(
    ax: Axes, plane: Plane, target: Colouring, shading: Normalize | None = None
) -> list[style.Entry]:
    """Draw the rows and label the upright axis. Give the entries for a legend."""
    rows = plane.shown
    look: Any = {"s": point_size(plane), "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
    if target.classes is None and plane.flat:
        style.label(ax.yaxis, target.name)
        ax.scatter(plane.across.places[rows], target.values[rows], color=style.colour(0), **look)
        return []
    plane.up.label(ax.yaxis)
    if target.classes is None:
        values = target.values[rows]
        dots = ax.scatter(*plane.points(rows), c=values, cmap=style.SHADES, norm=shading, **look)
        style.label(ax.figure.colorbar(dots, ax=ax).ax.yaxis, target.name)
        return []
    entries: list[style.Entry] = []
    for code, name in enumerate(target.classes):
        points = plane.points(rows[target.values[rows] == code])
        dots = ax.scatter(*points, color=style.colour(code), marker=style.marker(code), **look)
        entries.append((dots, name))
    return entries


def point_size(plane: Plane) -> float:
    return float(np.clip(500 / np.sqrt(len(plane.shown) + 1), 10, 30))
