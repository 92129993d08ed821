"""Fit learners on folds and score them, in this process or on a Dask cluster."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from widemargin.learners.batch import Batch, Fold, Outcome, Task
from widemargin.learners.metrics import Metric
from widemargin.learners.pipelines import Transformed
from widemargin.learners.traits import unfitted
from widemargin.runtime.scheduler import connect
from widemargin.watch import Watch

_POLL = 0.1  # seconds between looks at the clock, while a cluster works


@dataclass(frozen=True, eq=False)
class Verdict:
    """How one learner did on one fold. They are named by their positions."""

    learner: int
    fold: int
    score: float
    predictions: Any = None
    error: Exception | None = None


Listener = Callable[[Verdict], None]


@dataclass(frozen=True, eq=False)
class Exam:
    """The part of the work that stays the same from one learner to the next."""

    folds: list[Fold]
    metric: Metric
    keeps_predictions: bool


class LocalJudge:
    def __init__(self, exam: Exam, threads: int | None = None) -> None:
        self.exam, self._threads, self._transformed = exam, threads, Transformed()
        self._notes: dict[Any, Any] = {}
        self._lock = threading.Lock()  # A user's metric need not be safe on two threads at once.

    def judge(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        """Pass on each verdict, one at a time but on any thread, until the watch expires."""
        folds = self.exam.folds

        def deliver(index: int, outcome: Outcome | Exception) -> None:
            with self._lock:
                listen(self._verdict(*divmod(index, len(folds)), outcome))

        tasks = [Task(learner, fold) for learner in learners for fold in folds]
        self._transformed.fit_all(Batch(tasks, deliver, watch, self._threads, self._notes))

    def _verdict(self, learner: int, fold: int, outcome: Outcome | Exception) -> Verdict:
        if isinstance(outcome, Exception):
            return Verdict(learner, fold, math.nan, error=outcome)
        try:
            score = self.exam.metric(self.exam.folds[fold], outcome)
        except Exception as error:
            return Verdict(learner, fold, math.nan, error=error)
        kept = np.asarray(outcome.predictions) if self.exam.keeps_predictions else None
        return Verdict(learner, fold, score, kept)


class ClusterJudge:
    """Sends the data once. After that only learners go out, and verdicts come back."""

    def __init__(self, exam: Exam, address: str) -> None:
        self._client, self._folds = connect(address), len(exam.folds)
        self._exam = self._client.scatter(exam, broadcast=True, hash=False)

    def judge(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        families = _families(learners)
        slots = sum(self._client.nthreads().values())
        # A family's folds are parted only where a worker would otherwise stand idle.
        shares = np.array_split(range(self._folds), min(-(-slots // len(families)), self._folds))
        pending = {
            self._client.submit(
                _judge_share, self._exam, _Share({k: learners[k] for k in family}, folds.tolist()),
                pure=False,
            )
            for family in families
            for folds in shares
        }  # fmt: skip
        done: SimpleQueue[Any] = SimpleQueue()
        for future in pending:
            future.add_done_callback(done.put)
        try:
            while pending and not watch.expired():
                try:
                    pending.remove(future := done.get(timeout=_POLL))
                except Empty:
                    continue
                for verdict in future.result():
                    listen(verdict)
        finally:
            self._client.cancel(list(pending))

    def close(self) -> None:
        self._exam.release()


@contextmanager
def judge_for(exam: Exam, scheduler: str | None) -> Iterator[LocalJudge | ClusterJudge]:
    if scheduler is None:
        yield LocalJudge(exam)
        return
    judge = ClusterJudge(exam, scheduler)
    try:
        yield judge
    finally:
        judge.close()


@dataclass(frozen=True, eq=False)
class _Share:
    learners: dict[int, Any]
    folds: list[int]


def _judge_share(exam: Exam, share: _Share) -> list[Verdict]:
    """Run on a worker, in the one thread that it gives to a task."""
    verdicts: list[Verdict] = []
    part = replace(exam, folds=[exam.folds[k] for k in share.folds])
    learners = [_without_cluster(learner) for learner in share.learners.values()]
    LocalJudge(part, threads=1).judge(learners, verdicts.append, Watch())
    names = list(share.learners)
    return [replace(v, learner=names[v.learner], fold=share.folds[v.fold]) for v in verdicts]


def _without_cluster(learner: Any) -> Any:
    """A worker that waited for other workers could wait for ever."""
    params = learner.get_params() if hasattr(learner, "get_params") else {}
    named = [name for name in params if name.rpartition("__")[2] == "scheduler" and params[name]]
    return unfitted(learner).set_params(**dict.fromkeys(named)) if named else learner


def _families(learners: Sequence[Any]) -> list[list[int]]:
    """Group the learners that differ only in their `path_parameters`, and so share most work."""
    families: dict[Any, list[int]] = {}
    for index, learner in enumerate(learners):
        last = learner[-1] if isinstance(learner, Pipeline) else learner
        key: Any = index
        if path := getattr(last, "path_parameters", None):
            key = repr([item for item in last.get_params().items() if item[0] not in path])
        families.setdefault(key, []).append(index)
    return list(families.values())
