"""The fits that have one kernel and one data set, and the kernel values that they share."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, count_rows, is_sparse, take_rows
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, gamma_of, is_built_in
from widemargin.matrix.binding import Placement
from widemargin.matrix.stored import shared
from widemargin.training.bulk import suits_bulk
from widemargin.training.fit import Fit
from widemargin.training.gram import Distances, Gram, GramTrainer
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.training.trainer import Trainer

LARGE = 5000
"""From this many rows on, computing only the kernel rows that matter beats computing them all."""

_WORTH_A_GRAM = 200  # multiply-adds in an entry
_SOLVER_OVERHEAD = 50_000  # stored entries that take as long as the general solver's Python
_KEPT_DISTANCES = 2**28  # bytes, from one batch to the next


@dataclass(frozen=True, eq=False)
class Job:
    """One fit. Jobs of the same `fold` have the same examples, in which held-out rows weigh 0."""

    settings: Settings
    data: Data
    examples: Callable[[], Targets]
    fold: Hashable
    size: int
    """The number of training rows."""
    held_out: Array
    finish: Callable[["Result | Exception"], None]


@dataclass(frozen=True, eq=False)
class Result:
    make_fit: Callable[[], Fit]
    predictions: Array | None
    warning: str | None


class Family:
    def __init__(self, jobs: list[Job], placement: Placement, team: Team) -> None:
        self.jobs, self._data = jobs, jobs[0].data
        self.trainer = Trainer(jobs[0].settings, self._data, placement, team)
        self.bytes: float = 8 * (
            self._data.nnz if is_sparse(self._data) else getattr(self._data, "size", 0)
        )

    def keep_rows(self, budget: float) -> None:
        """Keep each costly kernel row that any fit asks for, while there is room."""
        source, count = self.trainer.matrix, count_rows(self._data)
        self.trainer.matrix = shared(source, np.arange(count), budget)
        if self.trainer.matrix is not source:
            self.bytes += min(budget, count**2 * np.dtype(source.dtype).itemsize)

    def keep_all(self, gram: Gram) -> None:
        self.trainer = GramTrainer(gram, self.trainer.placement, self.trainer.team)
        self.bytes = gram.values.nbytes

    def result(self, job: Job, fit: Fit) -> Result:
        data, lean = self._data, isinstance(self.trainer, GramTrainer)

        def make_fit() -> Fit:
            if not lean:
                return fit
            vectors = take_rows(data, fit.model.support)
            return replace(fit, model=replace(fit.model, n_features=data.shape[1], vectors=vectors))

        predictions = self._predict(fit, job.held_out) if len(job.held_out) else None
        return Result(make_fit, predictions, fit.warning)

    def _predict(self, fit: Fit, rows: Array) -> Array:
        """Predict rows of the training data, as the fit's own model would."""
        # The model's own intercepts are for data that has not been centred.
        intercepts = np.array([machine.intercept for machine in fit.machines])
        matrix = self.trainer.matrix
        matrix = matrix.exact if isinstance(matrix, Gram) else matrix
        return replace(fit.model, intercepts=intercepts).predict_rows(matrix, rows)


def families(
    jobs: Sequence[Job], placement: Placement, team: Team, budget: float, notes: dict[Any, Any]
) -> Iterator[Family]:
    """Bind one kernel after another, each with at most `budget` bytes of stored values.

    Distances are left in `notes` for the next call on the same data.
    """
    grouped: dict[int, dict[Any, list[Job]]] = {}
    for job in jobs:
        kernel = job.settings.kernel
        key = kernel if is_built_in(kernel) else id(kernel)
        grouped.setdefault(id(job.data), {}).setdefault(key, []).append(job)
    local = placement.device == "cpu" and placement.scheduler is None
    for kernels in grouped.values():
        coverage = sum(map(_coverage, kernels.values()))
        for kernel, members in kernels.items():
            data, gram = members[0].data, None
            try:
                family = Family(members, placement, team)
                if local and coverage > 1.5 and _suits_gram(family, budget):
                    distances = _distances(members, team, min(budget, _KEPT_DISTANCES), notes)
                    gram = distances.gram(gamma_of(kernel, data.shape[1]))
                if gram is not None:
                    family.keep_all(gram)
                elif local and len(members) > 1:
                    family.keep_rows(budget)
            except Exception as error:
                for job in members:
                    job.finish(error)
            else:
                yield family


def _suits_gram(family: Family, budget: float) -> bool:
    jobs, first = family.jobs, family.jobs[0]
    if type(first.settings.kernel) is not RBF or not isinstance(first.data, np.ndarray):
        return False
    count = len(first.data)
    if count >= LARGE or 16 * count**2 > budget:
        return False
    if family.trainer.matrix.cost > _WORTH_A_GRAM and _coverage(jobs) > 0.5:
        return True
    examples = _examples_of(first)
    if examples is None or examples.classes is None:
        return False
    sizes, settings = np.bincount(examples.targets[examples.weights > 0]).tolist(), first.settings
    if not suits_bulk(settings, settings.solver_among(1), family.trainer.matrix, sizes):
        return False
    return len(jobs) * math.comb(examples.targets.max() + 1, 2) * _SOLVER_OVERHEAD > count**2


def _examples_of(job: Job) -> Targets | None:
    try:
        return job.examples()
    except ValueError:  # The job will report it, and other folds may be sound.
        return None


def _coverage(jobs: list[Job]) -> float:
    """Give the area of these fits' kernel matrices, as a multiple of the whole one's."""
    return sum(job.size**2 for job in jobs) / count_rows(jobs[0].data) ** 2


def _distances(jobs: list[Job], team: Team, budget: float, notes: dict[Any, Any]) -> Distances:
    data, kept = jobs[0].data, notes.setdefault(Distances, {})
    if id(data) not in kept:
        if (len(kept) + 1) * 8 * len(data) * sum(data.shape) > budget:
            kept.clear()
        examples = _examples_of(jobs[0])
        order = np.argsort(examples.targets, kind="stable") if examples else np.arange(len(data))
        kept[id(data)] = Distances(data, order, team), data  # Holding the data reserves its id.
    return kept[id(data)][0]
