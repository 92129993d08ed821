"""Fit learners on folds and score them, in this process or on a Dask cluster. Higher is better."""

import inspect
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Literal

import numpy as np
from sklearn import config_context, get_config
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from widemargin.arrays import Array
from widemargin.model_selection.batch import Batch, Fold, Outcome, Task, fit_with_pipelines
from widemargin.model_selection.learners import follows_requests, requested, unfitted
from widemargin.scheduler import PATIENCE, connect
from widemargin.watch import Watch

_DEFAULTS = {"classifier": "accuracy", "regressor": "r2"}
_POLL = 0.1  # seconds between looks at the clock, while a cluster works
_ATTEMPTS = 5  # in a row, in which no task is finished


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., float]
    form: Literal["predictions", "named scorer", "scorer"]
    """A scorer takes (learner, X, y). Other functions take (y_true, y_predicted)."""
    takes_weights: bool

    @classmethod
    def of(cls, metric: Any, kind: str | None) -> "Metric":
        """Accept a scorer's name, a scorer, a function of two arrays, or None for the usual."""
        if metric is None and (metric := _DEFAULTS.get(kind or "")) is None:
            raise ValueError("This learner is neither a classifier nor a regressor: give a metric.")
        if isinstance(metric, str) and metric in get_scorer_names():
            if (metric, kind) == ("accuracy", "classifier"):
                return cls(metric, _accuracy, "predictions", takes_weights=True)
            scorer = get_scorer(metric)
            return cls(metric, scorer, "named scorer", _takes_weights(scorer))
        if not callable(metric):
            raise ValueError(
                f"Unknown metric {metric!r}. Give a function (y_true, y_predicted), "
                f"or one of {', '.join(get_scorer_names())}."
            )
        needed = sum(
            one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD
            for one in inspect.signature(metric).parameters.values()
        )
        name = getattr(metric, "__name__", "score")
        return cls(name, metric, "scorer" if needed == 3 else "predictions", _takes_weights(metric))

    @property
    def asks_learner(self) -> bool:
        return self.form != "predictions"

    def __call__(self, fold: Fold, outcome: Outcome) -> float:
        test, extra = fold.test, {}
        routed = self.form == "scorer" and follows_requests(self.function)
        if fold.weights is not None:
            counted = self._counted(fold.weights[test], routed)
            test, outcome = test[counted], _only(outcome, counted)
            extra = {"sample_weight": fold.weights[test]} if self.takes_weights else {}
        if routed:
            extra = requested(self.function, "score", fold.metadata(test))
        truth: Any = fold.targets(test)
        if self.asks_learner:
            learner = outcome.learner if self.form == "scorer" else _Predicted(outcome)
            return float(self.function(learner, outcome.make_test_rows(), truth, **extra))
        predicted = np.asarray(outcome.predictions)
        if truth is not None and truth.size == len(truth) == predicted.size:
            truth, predicted = truth.ravel(), predicted.ravel()
        return float(self.function(truth, predicted, **extra))

    def on_all_rows(self, data: Fold, predictions: Any, learner: Any) -> float:
        """Score what a fitted learner predicted for every row of the data."""
        outcome = Outcome(predictions, lambda: learner, lambda: data.X)
        return self(replace(data, test=data.train), outcome)

    def _counted(self, weights: Array, routed: bool) -> Array:
        """List the rows that have weight. Whole weights repeat them, if they cannot be passed."""
        passable = routed or self.takes_weights
        repeating = not passable and (weights % 1 == 0).all() and weights.max() < 1000
        return np.arange(len(weights)).repeat((weights if repeating else weights > 0).astype(int))


class _Predicted:
    """A fitted learner that has already predicted the rows that a scorer will ask about."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def predict(self, X: Any) -> Any:
        return self._outcome.predictions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._outcome.learner, name)


def _takes_weights(metric: Any) -> bool:
    """A scikit-learn scorer always offers to, but only hands them to the function inside it."""
    return "sample_weight" in inspect.signature(getattr(metric, "_score_func", metric)).parameters


def _only(outcome: Outcome, rows: Array) -> Outcome:
    return Outcome(
        np.asarray(outcome.predictions)[rows],
        lambda: outcome.learner,
        lambda: _safe_indexing(outcome.make_test_rows(), rows),
    )


def _accuracy(truth: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """scikit-learn's checks take longer than a small fit, so plain labels go without them."""
    if truth.ndim == 1 and truth.dtype == predicted.dtype:
        return float(np.average(truth == predicted, weights=sample_weight))
    return accuracy_score(truth, predicted, sample_weight=sample_weight)


@dataclass(frozen=True, eq=False)
class FoldResult:
    """How one learner did on one fold. They are named by their positions."""

    learner: int
    fold: int
    score: float = math.nan
    predictions: Any = None
    error: Exception | None = None


Listener = Callable[[FoldResult], None]
Assignment = tuple[dict[int, Any], list[int]]
"""The learners that one of a cluster's tasks fits, by position, and the folds to fit them on."""


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """Scores any learners on the same folds, in this process."""

    folds: list[Fold]
    metric: Metric
    keeps_predictions: bool = False
    threads: int | None = None
    config: dict[str, Any] = field(default_factory=get_config)
    """scikit-learn's settings, which other threads and workers do not inherit."""
    notes: dict[Any, Any] = field(default_factory=dict)

    def score(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        """Pass on each result, one at a time but on any thread, until the watch expires."""
        lock = threading.Lock()  # A user's metric need not be safe on two threads at once.

        def deliver(index: int, outcome: Outcome | Exception) -> None:
            with lock, config_context(**self.config):
                listen(self._result(*divmod(index, len(self.folds)), outcome))

        tasks = [Task(learner, fold) for learner in learners for fold in self.folds]
        fit_with_pipelines(Batch(tasks, deliver, watch, self.threads, self.notes))

    def on(self, scheduler: str | None) -> AbstractContextManager["FoldScorer | ClusterScorer"]:
        """Open a scorer that does this work on a scheduler's cluster, or here if there is none."""
        return nullcontext(self) if scheduler is None else closing(ClusterScorer(self, scheduler))

    def _result(self, learner: int, fold: int, outcome: Outcome | Exception) -> FoldResult:
        if isinstance(outcome, Exception):
            return FoldResult(learner, fold, error=outcome)
        try:
            score = self.metric(self.folds[fold], outcome)
        except Exception as error:
            return FoldResult(learner, fold, error=error)
        kept = np.asarray(outcome.predictions) if self.keeps_predictions else None
        return FoldResult(learner, fold, score, kept)


class ClusterScorer:
    """Sends the data once, or again if it is lost. Only learners go out, and results come back."""

    def __init__(self, scorer: FoldScorer, address: str) -> None:
        self._scorer, self._address, self._client = scorer, address, connect(address)
        self._sent: Any = None

    def score(self, learners: Sequence[Any], listen: Listener, watch: Watch) -> None:
        groups, count = _grouped_by_kernel(learners), len(self._scorer.folds)
        slots = sum(self._client.nthreads().values()) or 1
        # A group's folds are parted only where a worker would otherwise stand idle.
        parts = np.array_split(range(count), min(-(-slots // len(groups)), count))
        work = [({k: learners[k] for k in group}, p.tolist()) for group in groups for p in parts]
        failures = 0
        while (lost := self._attempt(work, listen, watch)) and not watch.expired():
            failures = failures + 1 if len(lost) == len(work) else 0
            if failures == _ATTEMPTS:
                raise ConnectionError(
                    f"The cluster lost a worker {_ATTEMPTS} times without finishing a task. "
                    "The fits may need more memory than a worker has."
                )
            self.close()
            work, self._client = lost, connect(self._address)

    def close(self) -> None:
        if self._sent is not None:
            self._sent.release()
        self._sent = None

    def _attempt(self, work: list[Assignment], listen: Listener, watch: Watch) -> list[Assignment]:
        """Pass on the results, and give back the assignments that were lost with a worker."""
        from distributed import KilledWorker

        client, losses = self._client, (CancelledError, KilledWorker, OSError)
        try:
            if self._sent is None:
                self._sent = client.scatter(
                    self._scorer, broadcast=True, hash=False, timeout=PATIENCE
                )
            # Dask would search and rebuild an assignment that was passed as a plain argument.
            pending = {
                client.submit(partial(_score_on_worker, *one), self._sent, pure=False): one
                for one in work
            }
        except losses:
            return work
        lost = []
        done: SimpleQueue[Any] = SimpleQueue()
        for future in pending:
            future.add_done_callback(done.put)
        try:
            while pending and not watch.expired():
                try:
                    assignment = pending.pop(future := done.get(timeout=_POLL))
                    results = future.result()
                except Empty:
                    continue
                except losses:
                    lost.append(assignment)
                    continue
                for result in results:
                    listen(result)
        finally:
            client.cancel(list(pending))
        return lost


def _score_on_worker(named: dict[int, Any], folds: list[int], whole: FoldScorer) -> list[Any]:
    """Run in the one thread that a worker gives to a task."""
    results: list[FoldResult] = []
    scorer = replace(whole, folds=[whole.folds[k] for k in folds], threads=1, notes={})
    learners = [_without_cluster(learner) for learner in named.values()]
    with config_context(**scorer.config):
        scorer.score(learners, results.append, Watch())
    return [replace(r, learner=[*named][r.learner], fold=folds[r.fold]) for r in results]


def _without_cluster(learner: Any) -> Any:
    """A worker that waited for other workers could wait for ever."""
    params = learner.get_params() if hasattr(learner, "get_params") else {}
    named = [name for name in params if name.rpartition("__")[2] == "scheduler" and params[name]]
    return unfitted(learner).set_params(**dict.fromkeys(named)) if named else learner


def _grouped_by_kernel(learners: Sequence[Any]) -> list[list[int]]:
    """Group the learners that differ only in their `path_parameters`, and so share most work."""
    groups: dict[Any, list[int]] = {}
    for index, learner in enumerate(learners):
        last = learner[-1] if isinstance(learner, Pipeline) else learner
        key: Any = index
        if path := getattr(last, "path_parameters", None):
            key = repr([item for item in last.get_params().items() if item[0] not in path])
        groups.setdefault(key, []).append(index)
    return list(groups.values())
