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

from widemargin.arrays import count_rows
from widemargin.learners.batch import Fold
from widemargin.training.examples import checked_weights


def whole(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Fold:
    """Give the fold that trains on every row."""
    if hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    if y is not None:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    X, y, groups = indexable(X, y, None if groups is None else np.asarray(groups))
    count = count_rows(X)
    weights = None if sample_weight is None else checked_weights(sample_weight, count)
    return Fold(X, y, weights, np.arange(count), np.arange(0), groups)


def folds_of(data: Fold, cv: Any, classes: bool, random_state: Any) -> list[Fold]:
    """A number of folds is shuffled, keeps each group whole, and spreads `classes` evenly."""
    if isinstance(cv, Integral):
        stratified = classes and data.y is not None and data.y.size == len(data.y)
        if stratified:
            check_classification_targets(data.y)
        if data.groups is None:
            kind = StratifiedKFold if stratified else KFold
        else:
            kind = StratifiedGroupKFold if stratified else GroupKFold
        cv = kind(cv, shuffle=True, random_state=random_state)
    weighed = np.ones(len(data.train), bool) if data.weights is None else data.weights > 0
    parts = check_cv(cv).split(data.X, data.y, data.groups)
    splits = [(data.train[a], data.train[b]) for a, b in parts]
    folds = [replace(data, train=train[weighed[train]], test=test) for train, test in splits]
    if not folds or not all(len(fold.train) and len(fold.test) for fold in folds):
        raise ValueError("cv must give at least one split, with rows on both sides of each.")
    return folds


def most_folds(data: Fold, classes: bool) -> int:
    """Give the largest number of folds that so few rows or groups can fill."""
    y, groups = data.y, data.groups
    most = len(data.train) // 2  # R² needs two rows.
    if classes and y is not None and y.size == len(y):
        most = np.unique(y, return_counts=True)[1].max()
    return max(2, int(most if groups is None else min(most, len(np.unique(groups)))))
