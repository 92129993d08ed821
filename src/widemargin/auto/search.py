"""Everything that comes before the final fit: read the columns, search, and score the winner."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from widemargin.arrays import Array, Data, is_sparse, require_finite
from widemargin.auto.encoding import Encoding, SparseScaling, coded, relevance_weights
from widemargin.auto.frames import sparse_rows, training_table
from widemargin.auto.selection import select_columns
from widemargin.auto.summary import Summary
from widemargin.auto.targets import Target
from widemargin.model_selection.folds import Split
from widemargin.model_selection.scoring import Metric
from widemargin.model_selection.tuned import Tuned, on_terminal
from widemargin.model_selection.validation import Validation, cross_validate
from widemargin.optimize.search import Compass, Cube, Proposals, require_count
from widemargin.tables.names import listed, match, name_of, names_of
from widemargin.tables.schema import Column, used

_SEARCH_FOLDS, _FEWEST_ROWS = 5, 4
_WORTH_REPEATING, _MOST_ROUNDS = 4000, 3  # rows in all rounds of folds together
_AMPLE_BUDGET = 40  # a budget that lasts well past the coarse grid
_WEIGHTINGS = [0.0, 0.5, 1.0]
_BUDGET = 100  # The search stops by itself, usually at half of this.
_COARSE_GRID = (0.5, 0.375, 0.625, 0.25, 0.75)


class Encoder(TransformerMixin, BaseEstimator):
    """The step of a pipeline that learns an encoding from one fold's training rows."""

    def __init__(self, categorical: tuple[bool, ...], scale: bool, weighting: float) -> None:
        self.categorical, self.scale, self.weighting = categorical, scale, weighting

    def fit(self, X: Data, y: Any = None) -> Self:
        self.encoding_: Encoding | SparseScaling
        if is_sparse(X):
            self.encoding_ = SparseScaling.learnt(X, self.scale)
            return self
        self.encoding_ = plain = Encoding.learnt(X, np.array(self.categorical), self.scale)
        if self.weighting and len(plain.numbers):
            stretch = relevance_weights(plain.apply(X), y, len(plain.numbers), self.weighting)
            self.encoding_ = replace(plain, scales=plain.scales / stretch)
        return self

    def transform(self, X: Data) -> Data:
        return self.encoding_.apply(X)


class SettingsSearch:
    """Making one does all of the work, and its attributes hold the results."""

    machine: Any
    """Unfitted, with the chosen settings."""
    rows: Data
    """Coded, but not yet imputed, scaled or expanded."""

    def __init__(self, auto: Any, X: Any, y: Any) -> None:
        if not isinstance(auto.cv, Integral) or auto.cv < 0 or auto.cv == 1:
            raise ValueError(f"The number of folds must be 2 or more, or 0, not {auto.cv!r}.")
        require_count("search_rows", getattr(auto, "search_rows", 1))
        self._auto, self._rng = auto, check_random_state(auto.random_state)
        self.verbose = on_terminal() if auto.verbose is None else auto.verbose
        self.machine, free = auto._template()
        self._read(X)
        self.target: Target = auto._target(y, self.rows.shape[0])
        categorical = tuple(column.kind == "category" for column in used(self.columns))
        self.encoder = Encoder(categorical, auto.scale, self._given_weighting())
        metric = Metric.of(self.target.metric, "classifier").name

        search, searched = self._search(free) if free else (None, 0)
        best = search.best_params_ if search else {}
        Pipeline([("encode", self.encoder), ("machine", self.machine)]).set_params(**best)
        validation, baseline = self._validate() if auto.cv else (None, None)
        self.tuned, self.validation = search, validation
        self.summary = Summary(
            rows=self.rows.shape[0],
            settings={name.partition("__")[2]: value for name, value in best.items()},
            candidates=len(search.trials_) if search else 0,
            searched_rows=searched,
            metric=metric,
            folds=len(validation.scores) if validation else 0,
            score=validation.mean if validation else None,
            spread=validation.std if validation else None,
            baseline=baseline,
            class_counts=self.target.counts,
            positive=self.target.positive,
            target=None if getattr(y, "name", None) is None else name_of(y.name),
        )

    def _read(self, X: Any) -> None:
        auto, table = self._auto, None
        if not isinstance(types := auto.types or {}, Mapping):
            raise ValueError(f"types must be a dict such as {{'zip': 'category'}}, not {types!r}.")
        drop, keep = names_of(auto.drop), names_of(auto.keep)
        self.columns: tuple[Column, ...] = ()
        if is_sparse(X):
            self.rows, self.named, shape = sparse_rows(X, X.shape[-1]), False, X.shape
            require_finite(self.rows)
        else:
            table, self.named = training_table(X, types, drop)
            shape = len(table.lines), len(table.names)
        if shape[0] < _FEWEST_ROWS or not shape[1]:
            raise ValueError(
                f"The data has {shape[0]} sample(s) and {shape[1]} feature(s). "
                f"It needs at least {_FEWEST_ROWS} rows and one column."
            )
        names = table.names if table else []
        if unknown := sorted((drop | keep | (set() if table else names_of(types))) - set(names)):
            raise ValueError(
                f"Cannot drop, keep or type {listed(unknown)}: there is no such column."
            )
        if table:
            typed = match((name_of(name) for name in types if types[name] != "text"), names)
            self.columns = tuple(select_columns(table, drop, keep, typed.values()))
            self.rows = coded(table, used(self.columns))

    def _given_weighting(self) -> float:
        weighting = self._auto.weighting or 0.0
        if not (isinstance(weighting, Real) and 0 <= float(weighting) <= 1):
            raise ValueError(f"weighting must be a number from 0 to 1, not {weighting!r}.")
        if weighting and not (self._auto.scale and self.columns):
            raise ValueError("weighting needs scaled columns, and does not apply to sparse rows.")
        return float(weighting)

    def _pipeline(self, **settings: Any) -> Pipeline:
        # A cluster takes whole fits here, and a share of the rows only in the final fit.
        machine = clone(self.machine).set_params(scheduler=None, verbose=False, **settings)
        return Pipeline([("encode", self.encoder), ("machine", self.target.for_folds(machine))])

    def _folds(self, rows: Array, count: int) -> list[Split]:
        """Spread each class evenly over the folds, however rare it is."""
        strata = self.target.strata[rows]
        if self._auto.metric is not None and strata.max() == 1:
            # Such metrics as roc_auc need both classes in each fold.
            count = min(count, max(2, int(np.bincount(strata).min())))
        count = min(count, len(rows) // 2)  # R² needs two rows.
        folds = np.empty(len(rows), int)
        folds[_shuffled_within(strata, self._rng)] = np.arange(len(rows)) % count
        return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]

    def _search(self, free: list[str]) -> tuple[Tuned | None, int]:
        auto, target = self._auto, self.target
        rows = _stratified_sample(target.strata, auto.search_rows, 2 * _SEARCH_FOLDS, self._rng)
        X, y = self.rows[rows], target.values[rows]
        # Calibrating more than doubles the work, so only a metric of probabilities gets it here.
        plain = hasattr(self.machine, "probability") and not _needs_probabilities(auto.metric)
        pipeline = self._pipeline(**({"probability": False} if plain else {}))
        offered = pipeline[-1].default_space(clone(self.encoder).fit_transform(X, y), y)
        if not (space := {f"machine__{name}": offered[name] for name in free if name in offered}):
            return None, 0
        # A gamma that the user fixed was meant for plain standardised columns.
        weighable = auto.scale and self.encoder.categorical.count(False) > 1
        if weighable and auto.weighting is None and "machine__gamma" in space:
            space["encode__weighting"] = _WEIGHTINGS
        # On few rows, one set of folds is so noisy that the search would chase luck.
        rounds = int(np.clip(_WORTH_REPEATING // len(rows), 1, _MOST_ROUNDS))
        folds = [fold for _ in range(rounds) for fold in self._folds(rows, _SEARCH_FOLDS)]
        budget = _BUDGET if auto.budget is None else auto.budget
        search = Tuned(
            pipeline,
            space,
            optimizer=GridThenCompass() if budget >= _AMPLE_BUDGET else "auto",
            cv=[fold for fold in folds if target.can_learn_from(rows[fold[0]])],
            metric=target.metric,
            budget=budget,
            time_limit=self.machine.time_limit,
            random_state=self._rng,
            scheduler=self.machine.scheduler,
            verbose=self.verbose,
        )
        try:
            return search.fit(X, y), len(rows)
        except ValueError as error:  # If every candidate failed, a setting of the user's is wrong.
            raise error.__cause__ or error from None

    def _validate(self) -> tuple[Validation, float | None]:
        target, every = self.target, np.arange(self.rows.shape[0])
        folds = self._folds(every, self._auto.cv)
        # Holding out the only row of one of two classes leaves nothing to learn. Such a fold gets
        # the baseline's results, and all rows here only to keep its place.
        skipped = [k for k, (train, _) in enumerate(folds) if not target.can_learn_from(train)]
        splits = [(every if k in skipped else train, test) for k, (train, test) in enumerate(folds)]
        validate = partial(cross_validate, y=target.values, metric=target.metric)
        with _spinner(f"Scoring on {len(folds)} fresh folds") if self.verbose else nullcontext():
            scheduler = self.machine.scheduler
            result: Any = validate(self._pipeline(), self.rows, cv=splits, scheduler=scheduler)
        if target.baseline is None:
            return result, None
        baseline: Any = validate(target.baseline, every[:, None], cv=folds)
        for k in skipped:
            result.scores[k], test = baseline.scores[k], folds[k][1]
            result.predictions[test] = baseline.predictions[test]
        return replace(result, predictions=target.restored(result.predictions)), baseline.mean


def _needs_probabilities(metric: Any) -> bool:
    """A scorer names the method that it calls. A user's own might call any."""
    scoring = Metric.of(metric, "classifier")
    method = getattr(scoring.function, "_response_method", "predict_proba")
    return scoring.asks_learner and method == "predict_proba"


@dataclass(frozen=True)
class GridThenCompass(Compass):
    """Try a coarse grid on the first two axes, C and gamma, then walk on from its best point.

    Good settings lie along a diagonal ridge, on which a walk along the axes alone gets stuck.
    """

    def propose(self, cube: Cube) -> Proposals:
        axes = [_COARSE_GRID if axis < 2 else _COARSE_GRID[:1] for axis in range(cube.dimensions)]
        points = np.array(list(product(*axes)))
        values = yield points
        yield from super().propose(replace(cube, start=points[values.argmin()]))


def _stratified_sample(strata: Array, size: int, least: int, rng: np.random.RandomState) -> Array:
    """Choose about `size` rows: each class's share, but `least` of its rows if it has them."""
    counts = np.bincount(strata)
    quotas = np.maximum(np.ceil(counts * size / len(strata)), least)
    ranks = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(_shuffled_within(strata, rng)[ranks < np.repeat(quotas, counts)])


def _shuffled_within(strata: Array, rng: np.random.RandomState) -> Array:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def _spinner(message: str) -> Any:
    from rich.console import Console

    return Console(stderr=True).status(message)
