"""What a search minimises: each candidate's loss on the folds, and the record of its trials."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from widemargin.arrays import Array
from widemargin.model_selection.learners import (
    unfitted,
)
from widemargin.model_selection.scoring import ClusterScorer, FoldResult, FoldScorer
from widemargin.model_selection.spaces import Factory, Space
from widemargin.watch import Watch

_COMPLEXITY = {
    "degree": 1, "C": 1, "nu": -1, "alpha": -1, "gamma": 1, "epsilon": -1, "n_neighbors": -1,
    "max_depth": 1, "min_samples_leaf": -1, "n_components": 1, "n_estimators": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Trial:
    params: dict[str, Any]
    score: float
    """The mean over the folds, or NaN if the candidate failed."""
    scores: tuple[float, ...]
    error: str | None
    time: float
    """Seconds from the start of the search until this score was known."""


class Objective:
    """Scores points of the cube for an optimiser, and never the same candidate twice."""

    def __init__(
        self,
        space: Space | Factory,
        build: Callable[[dict[str, Any]], Any],
        folds: int,
        budget: int,
        time_limit: float | None,
    ) -> None:
        self.space, self.build, self.folds, self.budget = space, build, folds, budget
        self.listener: Callable[[int, float], None] | None = None
        self.first_error: Exception | None = None
        # The clock stops nothing until some candidate has a score, so that there is an answer.
        self._watch, self._time_limit = Watch(), time_limit or math.inf
        self._trials: dict[Any, Trial | None] = {}  # in the order proposed, which is repeatable
        self._finished, self._best_score, self._lock = 0, -math.inf, threading.Lock()

    @property
    def trials(self) -> list[Trial]:
        return [trial for trial in self._trials.values() if trial is not None]

    def best(self) -> Trial | None:
        """Give the trial with the highest score, or the simplest of those that tie for it."""
        tied = [t for t in self.trials if math.isclose(t.score, self._best_score, rel_tol=1e-12)]
        return min(tied, key=lambda trial: _complexity(self.build(trial.params)), default=None)

    def losses(self, scorer: FoldScorer | ClusterScorer, points: Array) -> list[float]:
        """Give minus the scores. Raise `SearchEnded` when the time or the budget has gone."""
        decoded = [self.space.read(np.clip(point, 0, 1)) for point in points]
        new = [item for item in dict(decoded).items() if item[0] not in self._trials]
        candidates, learners = [], []
        for key, params in new[: self.budget - len(self._trials)]:
            self._trials[key] = None
            try:
                learners.append(self.build(params))
                candidates.append((key, params))
            except Exception as error:
                self._record(key, params, [FoldResult(0, 0, error=error)])
        received: list[list[FoldResult]] = [[] for _ in learners]

        def listen(result: FoldResult) -> None:
            with self._lock:
                (so_far := received[result.learner]).append(result)
                if len(so_far) == self.folds and not self._watch.cancelled:
                    self._record(*candidates[result.learner], so_far)

        if learners:
            scorer.score(learners, listen, self._watch)
        trials = [self._trials.get(key) for key, _ in decoded]
        if None in trials or self._watch.expired():
            raise SearchEnded
        return [-trial.score for trial in trials if trial is not None]

    def close(self) -> None:
        """Stop the fits that are still running, and hear no more from them."""
        with self._lock:
            self._watch.cancelled = True

    def _record(self, key: Any, params: dict[str, Any], results: list[FoldResult]) -> None:
        results = sorted(results, key=lambda result: result.fold)
        scores = tuple(result.score for result in results)
        score = sum(scores) / len(scores)
        error = next((one.error for one in results if one.error is not None), None)
        if error is None and math.isnan(score):
            error = ValueError("The metric is NaN on a fold. Use fewer folds or another metric.")
        message = None if error is None else f"{type(error).__name__}: {error}"
        self._trials[key] = Trial(params, score, scores, message, self._watch.elapsed())
        self._finished += 1
        if error is None:
            self._best_score = max(self._best_score, score)
            self._watch.deadline = self._watch.began + self._time_limit
        self.first_error = self.first_error or error
        if self.listener is not None:
            self.listener(self._finished, self._best_score)


class SearchEnded(Exception):
    """Ends an optimiser's run from inside the function that it calls."""


def _complexity(learner: Any) -> list[float]:
    """Give a key that sorts learners from the simplest, going by their parameters' names."""
    params = learner.get_params() if hasattr(learner, "get_params") else {}
    named = [(name.rpartition("__")[2], value) for name, value in params.items()]
    key = [float(sum(str(v).lower().rstrip("()") != "linear" for n, v in named if n == "kernel"))]
    for wanted, sign in _COMPLEXITY.items():
        # None lifts a limit, as in max_depth=None.
        values = [math.inf if v is None else v for name, v in named if name == wanted]
        key.append(sign * sum(float(value) for value in values if isinstance(value, Real)))
    return key


def variant(template: Any, transformers: dict[Any, list[Any]], params: dict[str, Any]) -> Any:
    """Copy a learner with other parameters. Pipelines hold the same `transformers` if they can."""
    learner = unfitted(template).set_params(**clone(params, safe=False))
    if type(learner) is Pipeline:
        key = tuple(
            (name, repr(value) if isinstance(value, Real) else id(value))
            for name, value in params.items()
            if name.partition("__")[0] != learner.steps[-1][0]
        )
        learner.steps[:-1] = transformers.setdefault(key, learner.steps[:-1])
    return learner
