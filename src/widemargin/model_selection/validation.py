"""Cross-validation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.model_selection.folds import folds_of, whole
from widemargin.model_selection.judges import Exam, Verdict, judge_for
from widemargin.model_selection.metrics import Metric
from widemargin.model_selection.routing import require_routed, search_router
from widemargin.model_selection.traits import kind_of, unfitted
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
    """Score a learner on rows that it was not trained on. The learner itself is left as it is.

    `cv` is a number of shuffled folds, stratified for a classifier, or a scikit-learn splitter.
    Rows of one of the `groups` stay in one fold. `metric` is a scorer or its name, or a function
    (y_true, y_predicted); the default is accuracy or R². Weights count in fits and in scores.
    With metadata routing, `params` go to the learner, splitter or scorer that requests them.
    `scheduler` is the address of a Dask scheduler, whose workers then do the fits.
    """
    params = dict(params or {})
    sample_weight, groups = params.pop("sample_weight", sample_weight), params.pop("groups", groups)
    learner, data = unfitted(learner), whole(X, y, sample_weight, groups, params)
    require_routed(search_router("cross_validate", learner, cv, metric), params)
    kind = kind_of(learner, data.y)
    scoring = Metric.of(metric, kind)
    folds = folds_of(data, cv, kind == "classifier", random_state)
    verdicts: dict[int, Verdict] = {}
    watch = Watch()

    def listen(verdict: Verdict) -> None:
        verdicts[verdict.fold] = verdict
        if verdict.error is not None:
            watch.deadline = -math.inf

    with judge_for(Exam(folds, scoring, keeps_predictions=True), scheduler) as judge:
        judge.judge([learner], listen, watch)
    ordered = [verdicts[fold] for fold in sorted(verdicts)]
    for verdict in ordered:
        if verdict.error is not None:
            verdict.error.add_note(f"This was in fold {verdict.fold + 1} of {len(folds)}.")
            raise verdict.error

    held_out, predictions = np.concatenate([fold.test for fold in folds]), None
    if np.array_equal(np.sort(held_out), data.train):
        predictions = np.concatenate([one.predictions for one in ordered])[held_out.argsort()]
    return Validation(scoring.name, np.array([one.score for one in ordered]), predictions)
