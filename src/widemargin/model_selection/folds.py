"""Check a data set, and cut it into folds."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import check_array, indexable
from sklearn.utils.multiclass import check_classification_targets

from widemargin.arrays import Array, count_rows
from widemargin.model_selection.batch import Fold
from widemargin.model_selection.learners import follows_requests, requested
from widemargin.training.targets import checked_weights

Split = tuple[Array, Array]


def whole(X: Any, y: Any, sample_weight: Any, groups: Any = None, params: Any = None) -> Fold:
    """Give the fold that trains on every row."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    if y is not None:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    X, y, groups = indexable(X, y, None if groups is None else np.asarray(groups))
    count = count_rows(X)
    weights = None if sample_weight is None else checked_weights(sample_weight, count)
    return Fold(X, y, weights, np.arange(count), np.arange(0), groups, params or {})


def folds_of(data: Fold, cv: Any, classes: bool, random_state: Any) -> list[Fold]:
    """A number of folds is shuffled, keeps each group whole, and spreads `classes` evenly.

    Rows of weight 0 are predicted, but never trained on. A split that would test no others is
    left out.
    """
    if isinstance(cv, Integral):
        splits = _shuffled_splits(data, int(cv), _stratifies(data, classes), random_state)
    else:
        if follows_requests(cv):
            parts = cv.split(data.X, data.y, **requested(cv, "split", data.metadata()))
        else:
            parts = check_cv(cv).split(data.X, data.y, data.groups)
        splits = [(data.train[train], data.train[test]) for train, test in parts]
    weighed = _weighed(data)
    folds = [
        replace(data, train=train[weighed[train]], test=test)
        for train, test in splits
        if weighed[test].any() or not len(test)
    ]
    if not folds or not all(len(fold.train) and len(fold.test) for fold in folds):
        raise ValueError("cv must give at least one split, with rows on both sides of each.")
    return folds


def most_folds(data: Fold, classes: bool) -> int:
    """Give the largest number of folds that so few rows or groups can fill."""
    rows = np.flatnonzero(_weighed(data))
    most = len(rows) // 2  # R² needs two rows.
    if data.y is not None and _stratifies(data, classes):
        most = int(np.unique_counts(data.y[rows]).counts.max())
    if data.groups is not None:
        most = min(most, len(np.unique(data.groups[rows])))
    return max(2, int(most))


def weighed_rows(data: Fold, pairwise: bool) -> tuple[Any, Array | None]:
    """Give X and y without the rows of weight 0."""
    if (weighed := _weighed(data)).all():
        return data.X, data.y
    part = replace(data, train=data.train[weighed])
    return part.rows(part.train, pairwise), part.targets(part.train)


def _shuffled_splits(data: Fold, count: int, stratified: bool, random_state: Any) -> list[Split]:
    """Split the rows that have weight as if there were no others, then share out the rest."""
    rows = np.flatnonzero(_weighed(data))
    if stratified:
        check_classification_targets(data.y)
    if data.groups is None:
        kind, units, groups = StratifiedKFold if stratified else KFold, data.train, None
    else:
        kind, groups = StratifiedGroupKFold if stratified else GroupKFold, data.groups[rows]
        units = np.unique(data.groups, return_inverse=True)[1]
    splitter = kind(count, shuffle=True, random_state=random_state)
    assigned = data.train % count  # the fold of each row, or of each group
    for fold, (_, test) in enumerate(splitter.split(rows, data.targets(rows), groups)):
        assigned[units[rows[test]]] = fold
    held_out = [assigned[units] == fold for fold in range(count)]
    return [(data.train[~held], data.train[held]) for held in held_out]


def _stratifies(data: Fold, classes: bool) -> bool:
    return classes and data.y is not None and data.y.size == len(data.y)


def _weighed(data: Fold) -> Array:
    return np.ones(len(data.train), bool) if data.weights is None else data.weights > 0
