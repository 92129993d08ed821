"""Many fits on the same data, which share kernel values and start from each other's solutions."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.kernels import is_built_in
from widemargin.matrix.binding import Placement
from widemargin.training.examples import Examples
from widemargin.training.recipe import Recipe
from widemargin.training.trainer import Trainer
from widemargin.watch import Watch


@dataclass(eq=False)
class Job:
    """One fit. Rows that are held out have no weight in its examples."""

    recipe: Recipe
    data: Data
    examples: Callable[[], Examples]
    fold: Hashable
    held_out: Array
    finish: Callable[[Any], None]


def run(jobs: Sequence[Job], placement: Placement, watch: Watch) -> None:
    team = placement.team()
    groups: dict[Any, list[Job]] = {}
    for job in jobs:
        kernel = job.recipe.kernel
        groups.setdefault((id(job.data), kernel if is_built_in(kernel) else id(kernel)), []).append(
            job
        )
    for group in groups.values():
        try:
            trainer = Trainer(group[0].recipe, group[0].data, placement, team)
        except Exception as error:
            for job in group:
                job.finish(error)
            continue
        chains: dict[Any, list[Job]] = {}
        for job in group:
            chains.setdefault(job.fold, []).append(job)

        def follow(chain: list[Job], trainer: Trainer = trainer) -> None:
            fit = None
            for job in sorted(chain, key=lambda job: job.recipe.C):
                if watch.expired():
                    return
                try:
                    fit = trainer.fit(job.recipe, job.examples(), None, fit)
                    outputs = trainer.matrix.exact.apply(
                        job.held_out, fit.model.support, fit.model.weights
                    )
                    outputs = outputs.reshape(len(job.held_out), len(fit.machines)).T
                    outputs += np.array([[machine.intercept] for machine in fit.machines])
                    result: Any = fit, fit.model.decide(outputs) if len(job.held_out) else None
                except Exception as error:
                    result = error
                job.finish(result)

        team.map(follow, list(chains.values()))
