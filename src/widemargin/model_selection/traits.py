"""What can be told about a learner, whether or not it is a scikit-learn estimator."""

import math
from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import type_of_target

from widemargin.model_selection.spaces import prefixed

# scikit-learn's customary names, most telling first, and whether more means a freer model.
_FREEDOM = {
    "degree": 1, "C": 1, "nu": -1, "alpha": -1, "gamma": 1, "epsilon": -1, "n_neighbors": -1,
    "max_depth": 1, "min_samples_leaf": -1, "n_components": 1, "n_estimators": 1,
}  # fmt: skip


def tags_of(learner: Any) -> Tags:
    return get_tags(learner if hasattr(learner, "__sklearn_tags__") else BaseEstimator())


def is_pairwise(learner: Any) -> bool:
    """Tell whether the learner takes a square matrix, with a column for each training row."""
    return bool(tags_of(learner).input_tags.pairwise)


def kind_of(learner: Any, y: Any) -> str | None:
    """Give "classifier", "regressor" or another type. Failing a tag, go by the targets."""
    kind = tags_of(learner).estimator_type
    if kind is not None or y is None:
        return kind
    return "regressor" if type_of_target(y).startswith("continuous") else "classifier"


def unfitted(learner: Any) -> Any:
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise TypeError(f"A learner is an object with fit and predict methods, not {learner!r}.")
    return clone(learner, safe=False)


def default_space(learner: Any, X: Any, y: Any) -> dict[str, Any]:
    """Ask a learner, or the last step of a pipeline, for a space that suits the data."""
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        rows = clone(learner[:-1]).fit_transform(X, y) if len(learner) > 1 else X
        return prefixed(name, default_space(last, rows, y))
    if not hasattr(learner, "default_space"):
        raise ValueError(
            f"{type(learner).__name__} has no default space. "
            "Give one, such as space={'C': LogRange(0.01, 100)}."
        )
    return learner.default_space(X, y)


def freedom(learner: Any) -> list[float]:
    """Give a key that sorts learners from the simplest, judging by their parameters' names."""
    params = learner.get_params() if hasattr(learner, "get_params") else {}
    named = [(name.rpartition("__")[2], value) for name, value in params.items()]
    key = [float(sum(str(v).lower().rstrip("()") != "linear" for n, v in named if n == "kernel"))]
    for wanted, sign in _FREEDOM.items():
        # None lifts a limit, as in max_depth=None.
        values = [math.inf if v is None else v for name, v in named if name == wanted]
        key.append(sign * sum(float(value) for value in values if isinstance(value, Real)))
    return key
