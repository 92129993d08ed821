"""The record of a search: each candidate's scores, and which is best."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.model_selection.judges import ClusterJudge, LocalJudge, Verdict
from widemargin.model_selection.spaces import Factory, Space
from widemargin.model_selection.traits import freedom
from widemargin.watch import Watch


@dataclass(frozen=True)
class Trial:
    params: dict[str, Any]
    score: float
    """The mean over the folds, or NaN if the candidate failed."""
    scores: tuple[float, ...]
    error: str | None
    time: float
    """Seconds from the start of the search until this score was known."""


class Ledger:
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
        return min(tied, key=lambda trial: freedom(self.build(trial.params)), default=None)

    def losses(self, judge: LocalJudge | ClusterJudge, points: Array) -> list[float]:
        """Give minus the scores. Raise `Spent` when the time or the budget has gone."""
        readings = [self.space.read(np.clip(point, 0, 1)) for point in points]
        new = [item for item in dict(readings).items() if item[0] not in self._trials]
        keys, candidates, learners = [], [], []
        for key, params in new[: self.budget - len(self._trials)]:
            self._trials[key] = None
            try:
                learners.append(self.build(params))
            except Exception as error:
                self._record(key, params, [Verdict(0, 0, math.nan, error=error)])
            else:
                keys.append(key)
                candidates.append(params)
        heard: list[list[Verdict]] = [[] for _ in learners]

        def listen(verdict: Verdict) -> None:
            with self._lock:
                (so_far := heard[verdict.learner]).append(verdict)
                if len(so_far) == self.folds and not self._watch.cancelled:
                    self._record(keys[verdict.learner], candidates[verdict.learner], so_far)

        if learners:
            judge.judge(learners, listen, self._watch)
        trials = [self._trials.get(key) for key, _ in readings]
        if None in trials or self._watch.expired():
            raise Spent
        return [-trial.score for trial in trials if trial is not None]

    def close(self) -> None:
        """Stop the fits that are still running, and hear no more from them."""
        with self._lock:
            self._watch.cancelled = True

    def _record(self, key: Any, params: dict[str, Any], verdicts: list[Verdict]) -> None:
        verdicts = sorted(verdicts, key=lambda verdict: verdict.fold)
        scores = tuple(verdict.score for verdict in verdicts)
        score = sum(scores) / len(scores)
        error = next((v.error for v in verdicts if v.error is not None), None)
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


class Spent(Exception):
    """Ends an optimiser's run from inside the function that it calls."""
