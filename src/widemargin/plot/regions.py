"""Draw what a fitted model does."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from widemargin.arrays import Array
from widemargin.auto.frames import labelled_columns, places_of, typed_frame
from widemargin.plot import style
from widemargin.plot.plane import MOST_POINTS, Plane, chosen_columns
from widemargin.plot.points import Colouring, point_size, scatter
from widemargin.plot.table import TableView
from widemargin.plot.unwrapping import Unwrapped
from widemargin.tables.schema import used

_GRID_NUMBERS = 4e6  # in the rows, or the class pairs' outputs, that make up a picture
_GRID_WORK = 2e9  # multiply-adds
_EDGE: Any = {"colors": style.INK, "linewidths": 1.3, "linestyles": "solid"}
_MARGIN: Any = {"colors": style.INK, "linewidths": 0.8, "linestyles": "dashed"}


def boundary(
    model: Any, X: Any, y: Any = None, *, columns: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a fitted model over some rows, with a ring round each support vector.

    A classifier shows its regions and margins, a one-class model its region, and a regressor its
    curve and tube, or with two columns its shaded surface.

    Parameters
    ----------
    model : estimator
        Fitted. It may be a pipeline or a `Tuned`.
    X : array, sparse matrix or DataFrame
        The rows.
    y : array-like, optional
        Their classes or values.
    columns : optional
        One or two names, or positions from 0. The default is the two that sway the model most.
        The others are held at their median or mode.
    ax : matplotlib Axes, optional
        Where to draw. The default is a new figure. It is returned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, plot
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = plot.boundary(SVC().fit(X, y), X, y)
    """
    if getattr(model, "columns_", None) and labelled_columns(X):  # It reads tables in its own way.
        X = typed_frame(X, model.columns_, model.preparation_.named)
        if columns is None and len(used(model.columns_)) <= 2:
            places = places_of(X.columns, model.columns_, model.preparation_.named)
            columns = [X.columns[place] for place in sorted(places.values())]
    table, parts = TableView(X), Unwrapped.of(model)
    if str(getattr(parts.machine, "kernel", "")) == "precomputed" and not parts.steps:
        raise ValueError("A precomputed kernel has no values between the rows, so none to draw.")
    model.predict(table.rows(np.zeros(1, int)))  # The model's own complaint about X is the best.
    classifies, decides = hasattr(model, "classes_"), hasattr(model, "decision_function")
    target = _target(model, table, y)
    output = model.decision_function if decides else model.predict
    plane = Plane(table, chosen_columns(table, columns, target.groups, output), target.known)

    ax, shading = style.axes(ax), Normalize()
    heights = plane.up.places
    if classifies:
        lines = _classes(ax, plane, model, parts)
    elif decides:
        lines = _region(ax, plane, model, parts)
    elif plane.flat:
        lines, heights = _curve(ax, plane, model, parts), target.values
    else:
        lines = _surface(ax, plane, model, parts, target, shading)
    entries = scatter(ax, plane, target, shading) + lines
    if len(support := plane.shown[parts.are_support_vectors(table.rows(plane.shown))]):
        rings = ax.scatter(
            plane.across.places[support], heights[support], s=2.8 * point_size(plane),
            facecolors="none", edgecolors=style.INK, linewidths=0.5, zorder=2, gid="support",
        )  # fmt: skip
        entries.append((rings, "support vector"))
    style.legend(ax, entries)
    plane.frame(ax, sliced=True)
    return ax


def _target(model: Any, table: TableView, y: Any) -> Colouring:
    """Mark rows by `y`. Without it, a model that has no classes marks them by its predictions."""
    decides = hasattr(model, "decision_function")
    if hasattr(model, "classes_"):
        return Colouring.of(y, table.count, model.classes_, quantity=False)
    if y is not None:
        return Colouring.of(y, table.count, quantity=None if decides else True)
    rows, values = table.shuffled[:MOST_POINTS], np.full(table.count, np.nan)
    predicted = np.ravel(model.predict(table.rows(rows)))
    values[rows] = predicted < 0 if decides else predicted
    return Colouring("prediction", values, ["inlier", "outlier"] if decides else None)


def _classes(ax: Axes, plane: Plane, model: Any, parts: Unwrapped) -> list[style.Entry]:
    x, y, rows = _grid(plane, parts)
    predicted = np.reshape(model.predict(rows), x.shape)
    leads = None
    if len(model.classes_) > 2:
        leads = parts.leads(rows)
    elif hasattr(parts.machine, "support_") or parts.is_linear_svc:
        leads = np.outer([-1, 1], model.decision_function(rows))
    strengths = leads
    if hasattr(model, "predict_proba"):  # Then the most probable class wins.
        strengths = _ahead(model.predict_proba(rows).T)
    elif leads is None and parts.is_linear_svc:
        strengths = _ahead(model.decision_function(rows).T)
    edges, margins = False, False
    for code, name in enumerate(model.classes_):
        inside = np.where(predicted == name, 1.0, -1.0)
        if leads is not None:
            margins |= _contour(ax, x, y, leads[code].reshape(x.shape), 1, "margin", _MARGIN)
        if strengths is not None:
            # The prediction decides the side, and the value places the edge between grid points.
            inside *= abs(strengths[code].reshape(x.shape)) + 1e-12
        _fill(ax, x, y, inside, code)
        edges |= _contour(ax, x, y, inside, 0, "boundary", _EDGE)
    return edges * [_key(_EDGE, "boundary")] + margins * [_key(_MARGIN, "margin")]


def _ahead(scores: Array) -> Array:
    """Give each class's score less the best of the others'."""
    runner_up, top = np.sort(scores, axis=0)[-2:]
    return scores - np.where(scores == top, runner_up, top)


def _region(ax: Axes, plane: Plane, model: Any, parts: Unwrapped) -> list[style.Entry]:
    x, y, rows = _grid(plane, parts)
    values = model.decision_function(rows).reshape(x.shape)
    _fill(ax, x, y, values, 0)
    return _contour(ax, x, y, values, 0, "boundary", _EDGE) * [_key(_EDGE, "boundary")]


def _curve(ax: Axes, plane: Plane, model: Any, parts: Unwrapped) -> list[style.Entry]:
    x = np.linspace(*plane.across.limits, 400)
    values = model.predict(plane.rows_at(x, np.zeros_like(x)))
    entries: list[style.Entry] = [(ax.plot(x, values, color=style.INK, zorder=4)[0], "prediction")]
    if epsilon := getattr(parts.machine, "epsilon", 0):
        low, high = values - epsilon, values + epsilon
        tube = ax.fill_between(x, low, high, color=style.colour(1), alpha=0.3, linewidth=0)
        entries.append((tube, "ε tube"))
    return entries


def _surface(
    ax: Axes, plane: Plane, model: Any, parts: Unwrapped, target: Colouring, shading: Normalize
) -> list[style.Entry]:
    x, y, rows = _grid(plane, parts)
    values = np.reshape(model.predict(rows), x.shape)
    shading.autoscale(target.values[plane.shown])
    ax.contourf(x, y, values, levels=24, cmap=style.SHADES, norm=shading, alpha=0.75)
    return []


def _grid(plane: Plane, parts: Unwrapped) -> tuple[Array, Array, Any]:
    """Give points all over the plane, as many as the model can answer quickly, and their rows."""
    width, pairs = plane.table.width, math.comb(len(getattr(parts.machine, "classes_", ())), 2)
    work = width * len(getattr(parts.machine, "support_", ()))
    points = min(_GRID_NUMBERS / max(width, pairs), _GRID_WORK / max(work, 1))
    side = int(np.clip(math.sqrt(points), 50, 200))
    x, y = np.meshgrid(*(np.linspace(*axis.limits, side) for axis in (plane.across, plane.up)))
    return x, y, plane.rows_at(x, y)


def _fill(ax: Axes, x: Array, y: Array, values: Array, code: int) -> None:
    if values.max() > 0:
        ax.contourf(x, y, values, levels=[0, np.inf], colors=style.colour(code), alpha=0.18)


def _contour(
    ax: Axes, x: Array, y: Array, values: Array, level: float, name: str, look: Any
) -> bool:
    """Draw where the values cross a level, and tell whether they do."""
    if crosses := bool(values.min() < level < values.max()):
        ax.contour(x, y, values, levels=[level], **look).set_gid(name)
    return crosses


def _key(look: Any, name: str) -> style.Entry:
    return Line2D([], [], color=style.INK, lw=look["linewidths"], ls=look["linestyles"]), name
