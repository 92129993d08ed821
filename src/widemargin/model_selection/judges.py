"""Fit learners on folds and score them, in this process or on a Dask cluster."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline

from widemargin.model_selection.batch import Batch, Fold, Outcome, Task
from widemargin.model_selection.metrics import Metric
from widemargin.model_selection.pipelines import Transformed
from widemargin.model_selection.traits import unfitted
from widemargin.scheduler import PATIENCE, connect
from widemargin.watch import Watch

_POLL = 0.1  # seconds between looks at the clock, while a cluster works
_ATTEMPTS = 5  # in a row, in which no task is finished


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
    config: dict[str, Any] = field(default_factory=get_config)
    """scikit-learn's settings, which other threads and workers do not inherit."""


class LocalJudge:
    def __init__(self, exam: Exam, threads: int | None = None) -> None:
        self.exam, self._threads, self._transformed = exam, threads, Transformed()
        self._notes: dict[Any, Any] = {}
        self._lock = threading.Lock()  # A user's metric need not be safe on two threads at once.

    def judge(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        """Pass on each verdict, one at a time but on any thread, until the watch expires."""
        folds = self.exam.folds

        def deliver(index: int, outcome: Outcome | Exception) -> None:
            with self._lock, config_context(**self.exam.config):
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


@dataclass(frozen=True, eq=False)
class _Share:
    learners: dict[int, Any]
    folds: list[int]


class ClusterJudge:
    """Sends the data once, or again if it is lost. Only learners go out, and verdicts come back."""

    def __init__(self, exam: Exam, address: str) -> None:
        self._exam, self._address, self._client = exam, address, connect(address)
        self._sent: Any = None

    def judge(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        families, count = _families(learners), len(self._exam.folds)
        slots = sum(self._client.nthreads().values()) or 1
        # A family's folds are parted only where a worker would otherwise stand idle.
        parts = np.array_split(range(count), min(-(-slots // len(families)), count))
        shares = [
            _Share({k: learners[k] for k in family}, folds.tolist())
            for family in families
            for folds in parts
        ]
        failures = 0
        while (lost := self._attempt(shares, listen, watch)) and not watch.expired():
            failures = failures + 1 if len(lost) == len(shares) else 0
            if failures == _ATTEMPTS:
                raise ConnectionError(
                    f"The cluster lost a worker {_ATTEMPTS} times without finishing a task. "
                    "The fits may need more memory than a worker has."
                )
            self.close()
            shares, self._client = lost, connect(self._address)

    def close(self) -> None:
        if self._sent is not None:
            self._sent.release()
        self._sent = None

    def _attempt(self, shares: list[_Share], listen: Listener, watch: Watch) -> list[_Share]:
        """Pass on the verdicts of the shares, and give back those that were lost with a worker."""
        from distributed import KilledWorker

        client, losses = self._client, (CancelledError, KilledWorker, OSError)
        try:
            if self._sent is None:
                self._sent = client.scatter(
                    self._exam, broadcast=True, hash=False, timeout=PATIENCE
                )
            pending = {client.submit(_judge_share, self._sent, s, pure=False): s for s in shares}
        except losses:
            return shares
        lost = []
        done: SimpleQueue[Any] = SimpleQueue()
        for future in pending:
            future.add_done_callback(done.put)
        try:
            while pending and not watch.expired():
                try:
                    share = pending.pop(future := done.get(timeout=_POLL))
                    verdicts = future.result()
                except Empty:
                    continue
                except losses:
                    lost.append(share)
                    continue
                for verdict in verdicts:
                    listen(verdict)
        finally:
            client.cancel(list(pending))
        return lost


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


def _judge_share(exam: Exam, share: _Share) -> list[Verdict]:
    """Run on a worker, in the one thread that it gives to a task."""
    verdicts: list[Verdict] = []
    part = replace(exam, folds=[exam.folds[k] for k in share.folds])
    learners = [_without_cluster(learner) for learner in share.learners.values()]
    with config_context(**exam.config):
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
