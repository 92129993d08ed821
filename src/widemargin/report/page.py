"""Gather what the page shows, draw its pictures, and fill in its template."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin import __version__, plot
from widemargin.arrays import Array
from widemargin.auto.estimators import Auto
from widemargin.auto.frames import labelled_columns, typed_frame
from widemargin.auto.summary import Confusion, RegressionErrors
from widemargin.auto.targets import as_labels
from widemargin.plot import style
from widemargin.tables.parsing import spelt

_SETTINGS = ("C", "nu", "gamma", "degree", "coef0", "epsilon", "weighting", "class_weight")
_ERRORS = ("R²", "Root mean squared error", "Mean absolute error")
_METRICS = {"r2": "R²", "f1": "F1", "roc_auc": "ROC AUC", "inlier_share": "share of inliers"}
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


def render(
    model: Auto,
    X: Any,
    y: Any = None,
    *,
    title: str | None = None,
    account: Sequence[str] = (),
    left_out: Sequence[tuple[int, str]] = (),
) -> str:
    """Describe a tuned model in an HTML page that needs no other file and no script.

    A model from a file has no record of its search, folds or convergence. Its page leaves those
    out, and shows its mistakes on `X` itself.

    Parameters
    ----------
    model : AutoSVC, AutoSVR or AutoOneClass
        Fitted.
    X, y : array-like
        The rows that it was fitted on.
    title : str, optional
        A name for the rows.
    account : sequence of str, optional
        Sentences on how they were read.
    left_out : sequence of (int, str), optional
        The line and the reason of each row that was not used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import AutoSVC
    >>> X, y = load_iris(return_X_y=True)
    >>> "Irises" in render(AutoSVC(budget=4).fit(X, y), X, y, title="Irises")
    True
    """
    if not isinstance(model, Auto):
        raise TypeError(f"A report needs an AutoSVC or AutoSVR, not {type(model).__name__}.")
    check_is_fitted(model)
    if model.columns_ and labelled_columns(X):
        X = typed_frame(X, model.columns_, model.preparation_.named)
    summary, machine = model.summary_, model.machine_
    validation, search = getattr(model, "validation_", None), getattr(model, "search_", None)
    if validation is not None and np.shape(X)[0] != summary.rows:
        raise ValueError(
            f"The model was fitted on {summary.rows} rows, and X has {np.shape(X)[0]}. "
            "Give the rows that it was fitted on."
        )
    mistakes = _mistakes(model, y, validation.predictions if validation else model.predict(X))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(figure=_figure, thousands="{:,}".format)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=title,
        version=__version__,
        summary=summary,
        metric=_METRICS.get(summary.metric, summary.metric.replace("_", " ")),
        machine=machine,
        kind=type(machine).__name__,
        support=len(machine.support_),
        settings=_settings(model),
        scaled=model.scale,
        columns=model.columns_,
        width=model.n_features_in_,
        account=account,
        left_out=sorted(left_out),
        held_out=validation is not None,
        search=_picture(lambda ax: _search_map(search, ax)) if search else None,
        boundary=_picture(lambda ax: plot.boundary(model, X, y, ax=ax), height=5.2),
        convergence=_picture(lambda ax: plot.convergence(machine, ax=ax), height=3.4)
        if hasattr(machine, "history_")
        else None,
        **mistakes,
    )
    return page.encode(errors="replace").decode()  # A file's name may hold lone surrogates.


def _mistakes(model: Auto, y: Any, predicted: Any) -> dict[str, Any]:
    found: dict[str, Any] = {"confusion": None, "residuals": None}
    if (is_classifier(model) or is_regressor(model)) and np.size(y) != len(predicted):
        raise ValueError(f"y must hold one value for each of the {len(predicted)} rows of X.")
    if is_classifier(model):
        classes, truth = model.classes_, as_labels(y).ravel()
        names = list(map(spelt, classes.tolist()))
        found["confusion"] = Confusion.of(truth, predicted, classes, names, "y")
    elif is_regressor(model):
        truth, name = np.ravel(y).astype(float), model.summary_.target or "value"
        found["residuals"] = _picture(lambda ax: _residuals(truth, predicted, name, ax), height=4)
        found["errors"] = dict(zip(_ERRORS, RegressionErrors.of(truth, predicted), strict=True))
    return found


def _settings(model: Auto) -> list[tuple[str, Any, str]]:
    """List each setting with its value and who chose it."""
    chosen, kernel = model.summary_.settings, model.machine_.kernel
    settings = [("kernel", str(kernel), "")]
    for name in _SETTINGS:
        if name in chosen:
            settings.append((name, _figure(chosen[name]), "searched"))
        elif (given := getattr(model, name, None)) is not None and (given or name != "weighting"):
            settings.append((name, str(given), "given"))
    return settings


def _figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:#.{digits}g}"
    return text.replace("-", "−")


def _picture(draw: Callable[[Axes], object], height: float = 4.6) -> str:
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


def _search_map(search: Any, ax: Axes) -> None:
    """Map the scores over the first two settings that were searched, C and gamma as a rule."""
    names = list(search.best_params_)[:2]
    plot.search(search, parameters=names, ax=ax)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=False):
        style.label(axis, name.removeprefix("machine__"))


def _residuals(truth: Array, predicted: Array, name: str, ax: Axes) -> None:
    every = len(truth) // _MOST_POINTS + 1
    errors = truth - predicted
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.scatter(predicted[::every], errors[::every], 14, style.colour(0), alpha=0.5, linewidths=0)
    style.label(ax.xaxis, f"predicted {name}")
    style.label(ax.yaxis, "actual − predicted")
    style.caption(ax, [f"One row in {every} shown"] if every > 1 else [])
