"""Cross-validation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.model_selection.folds import folds_of, whole
from widemargin.model_selection.learners import kind_of, require_routed, search_router, unfitted
from widemargin.model_selection.scoring import FoldResult, FoldScorer, Metric
from widemargin.watch import Watch


@dataclass(frozen=True, eq=False)
class Validation:
    metric: str
    scores: Array
    """One for each fold."""
    predictions: Array | None
    """Each row's, from the fold that held it out. None unless every row was held out once."""

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        return float(self.scores.std())

    def __repr__(self) -> str:
        return f"<{self.metric} {self.mean:.4g} ± {self.std:.2g} over {len(self.scores)} folds>"


def cross_validate(
    learner: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = 10,
    metric: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    params: dict[str, Any] | None = None,
    random_state: Any = 0,
    scheduler: str | None = None,
) -> Validation:
    """Score a learner on rows that it was not trained on.

    Parameters
    ----------
    learner : object
        Anything with `fit` and `predict`. It is copied, and left as it is.
    X, y : array-like
        The rows and their targets.
    cv : int, splitter or list of splits, default=10
        A number of folds is shuffled, and stratified for a classifier.
    metric : str or callable, optional
        A scorer, a scorer's name, or a function `(y_true, y_predicted)`. Higher is better.
        The default is accuracy or R².
    groups : array-like, optional
        Rows of one group stay in one fold.
    sample_weight : array-like, optional
        Weights count in the fits and in the scores.
    params : dict, optional
        With metadata routing, these go to the learner, splitter or scorer that requests them.
    random_state : int, default=0
        Seeds the shuffle.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fits.

    Returns
    -------
    Validation
        The folds' `scores`, their `mean` and `std`, and the held-out `predictions`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, cross_validate
    >>> result = cross_validate(SVC(), *load_iris(return_X_y=True), cv=5)
    >>> len(result.scores), result.mean > 0.9
    (5, True)
    """
    params = dict(params or {})
    sample_weight, groups = params.pop("sample_weight", sample_weight), params.pop("groups", groups)
    learner, data = unfitted(learner), whole(X, y, sample_weight, groups, params)
    require_routed(search_router("cross_validate", learner, cv, metric), params)
    kind = kind_of(learner, data.y)
    scoring = Metric.of(metric, kind)
    folds = folds_of(data, cv, kind == "classifier", random_state)
    results: dict[int, FoldResult] = {}
    watch = Watch()

    def listen(result: FoldResult) -> None:
        results[result.fold] = result
        if result.error is not None:
            watch.deadline = -math.inf

    with FoldScorer(folds, scoring, keeps_predictions=True).on(scheduler) as scorer:
        scorer.score([learner], listen, watch)
    ordered = [results[fold] for fold in sorted(results)]
    for result in ordered:
        if result.error is not None:
            result.error.add_note(f"This was in fold {result.fold + 1} of {len(folds)}.")
            raise result.error

    held_out, predictions = np.concatenate([fold.test for fold in folds]), None
    if np.array_equal(np.sort(held_out), data.train):
        predictions = np.concatenate([one.predictions for one in ordered])[held_out.argsort()]
    return Validation(scoring.name, np.array([one.score for one in ordered]), predictions)
