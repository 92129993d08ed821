"""Gather what the page shows, and fill in its template."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin import __version__, plot
from widemargin.auto.estimators import Auto
from widemargin.auto.frames import labelled_columns, typed_frame
from widemargin.auto.summary import Confusion, RegressionErrors
from widemargin.report.pictures import landscape, picture, residuals
from widemargin.tables.names import listed
from widemargin.tables.parsing import spelt

_SETTINGS = ("C", "nu", "gamma", "degree", "coef0", "epsilon", "weighting", "class_weight")
_ERRORS = ("R²", "Root mean squared error", "Mean absolute error")
_METRICS = {"r2": "R²", "f1": "F1", "roc_auc": "ROC AUC", "inlier_share": "share of inliers"}


def render(
    model: Auto,
    X: Any,
    y: Any = None,
    *,
    title: str | None = None,
    account: Sequence[str] = (),
    left_out: Sequence[tuple[int, str]] = (),
) -> str:
    """Describe a fitted `AutoSVC` or `AutoSVR` in a page that needs no other file and no script.

    `X` and `y` are the rows that it was fitted on. `title` names them, `account` says how they
    were read, and `left_out` gives the line and the reason of each row that was not used.

    A model from a file has no record of its search, folds or convergence. Its page leaves those
    out, and shows its mistakes on `X` itself.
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
        search=picture(lambda ax: landscape(search, ax)) if search else None,
        boundary=picture(lambda ax: plot.boundary(model, X, y, ax=ax), height=5.2),
        convergence=picture(lambda ax: plot.convergence(machine, ax=ax), height=3.4)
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
        truth, known = np.ravel(y), pd.Index(model.classes_.tolist(), dtype=object)
        actual, guessed = (known.get_indexer(each.astype(object)) for each in (truth, predicted))
        if unknown := pd.unique(truth[actual < 0]).tolist():
            raise ValueError(f"y has labels that the model does not know: {listed(unknown)}.")
        found["confusion"] = Confusion.of(actual, guessed, [spelt(label) for label in known])
    elif is_regressor(model):
        truth, name = np.ravel(y).astype(float), model.summary_.target or "value"
        found["residuals"] = picture(lambda ax: residuals(truth, predicted, name, ax), height=4)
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
