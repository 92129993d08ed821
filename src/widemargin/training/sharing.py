"""Decide which kernel values the fits of a search share."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data, count_rows, is_sparse
from widemargin.jit.threads import Team
from widemargin.kernels import RBF, gamma_of, is_built_in
from widemargin.matrix.binding import Placement
from widemargin.matrix.cache import CachedMatrix
from widemargin.matrix.distances import Distances
from widemargin.matrix.protocol import COSTLY
from widemargin.training.linear import LinearTrainer
from widemargin.training.settings import LinearSettings, Settings
from widemargin.training.targets import Targets
from widemargin.training.trainer import Trainer

LARGE = 5000
"""From this many rows on, computing only the kernel rows that matter beats computing them all."""

_WORTH_DISTANCES = 200  # multiply-adds in an entry
_KEPT_DISTANCES = 2**28  # bytes, from one batch to the next


@dataclass(frozen=True, eq=False)
class Job:
    """One fit. Jobs of the same `fold` have the same targets, in which held-out rows weigh 0."""

    settings: Any
    """`Settings`, or `LinearSettings`."""
    data: Data
    targets: Callable[[], Targets]
    fold: Hashable
    size: int
    """The number of training rows."""
    held_out: Array
    finish: Callable[[Any, Array | None], None]
    """Takes the fit, and its predictions for the held-out rows."""
    fail: Callable[[Exception], None]


@dataclass(frozen=True, eq=False)
class SharedKernel:
    """The jobs that have one kernel and one data set, and the `bytes` that their matrix holds."""

    jobs: list[Job]
    trainer: Trainer | LinearTrainer
    bytes: float


def trainer_for(settings: Any, data: Data, placement: Placement, team: Team | None = None) -> Any:
    kind = LinearTrainer if isinstance(settings, LinearSettings) else Trainer
    return kind(settings, data, placement, team)


def shared_kernels(
    jobs: Sequence[Job], placement: Placement, team: Team, budget: float, notes: dict[Any, Any]
) -> Iterator[SharedKernel]:
    """Bind one kernel after another, each with at most `budget` bytes of stored values.

    Distances are left in `notes` for the next call on the same data.
    """
    grouped: dict[int, dict[Any, list[Job]]] = {}
    for job in jobs:
        grouped.setdefault(id(job.data), {}).setdefault(_key(job.settings), []).append(job)
    for kernels in grouped.values():
        repeated = sum(map(_coverage, kernels.values())) > 1.5
        for members in kernels.values():
            try:
                trainer = trainer_for(members[0].settings, members[0].data, placement, team)
                size = _share(trainer, members, budget, notes if repeated else None)
            except Exception as error:
                for job in members:
                    job.fail(error)
            else:
                yield SharedKernel(members, trainer, size)


def _key(settings: Settings | LinearSettings) -> Hashable:
    """Give what, beside the data, decides the matrix."""
    if isinstance(settings, LinearSettings):
        return settings.constant
    return settings.kernel if is_built_in(settings.kernel) else id(settings.kernel)


def _share(
    trainer: Trainer | LinearTrainer, jobs: list[Job], budget: float, notes: dict[Any, Any] | None
) -> float:
    """Give the trainer a matrix that keeps costly values, and count the bytes that it holds.

    With `notes`, wide rows have their distances computed once, for every gamma.
    """
    data = jobs[0].data
    count, size = count_rows(data), 8 * (data.nnz if is_sparse(data) else getattr(data, "size", 0))
    if isinstance(trainer, LinearTrainer):
        return size
    kernel, matrix = jobs[0].settings.kernel, trainer.matrix
    if not trainer.placement.is_local or matrix.cost <= COSTLY:
        return size
    dense_rbf = type(kernel) is RBF and isinstance(data, np.ndarray)
    whole = count < LARGE and 16 * count**2 <= budget and _coverage(jobs) > 0.5
    if notes is not None and dense_rbf and whole and matrix.cost > _WORTH_DISTANCES:
        distances = _distances(jobs[0], trainer.team, min(budget, _KEPT_DISTANCES), notes)
        if stored := distances.rbf(gamma_of(kernel, data.shape[1])):
            trainer.matrix = stored
            return stored.values.nbytes
    if len(jobs) == 1:
        return size
    trainer.matrix = cached = CachedMatrix(matrix, np.arange(count), budget)
    return size + cached.cache.values.nbytes


def _coverage(jobs: list[Job]) -> float:
    """Give the area of these fits' kernel matrices, as a multiple of the whole one's."""
    return sum(job.size**2 for job in jobs) / count_rows(jobs[0].data) ** 2


def _distances(job: Job, team: Team, budget: float, notes: dict[Any, Any]) -> Distances:
    data, kept = job.data, notes.setdefault(Distances, {})
    if id(data) not in kept:
        if (len(kept) + 1) * 8 * len(data) * sum(data.shape) > budget:
            kept.clear()
        try:
            order = np.argsort(job.targets().targets, kind="stable")
        except ValueError:  # The job will report it, and other folds may be sound.
            order = np.arange(len(data))
        kept[id(data)] = Distances(data, order, team), data  # Holding the data reserves its id.
    return kept[id(data)][0]
