"""Run many fits side by side, each starting from a like one's solution.

For one kernel, each fold is a path along which C rises. On large data, the first path's first
solution starts the others. This is settled beforehand, so threads cannot change a result.
"""

from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from widemargin.arrays import count_rows
from widemargin.jit.threads import Team, single_threaded_blas
from widemargin.matrix.binding import Placement
from widemargin.matrix.cache import cache_bytes
from widemargin.training.fit import Fit
from widemargin.training.linear import LinearFit
from widemargin.training.sharing import LARGE, Job, SharedKernel, shared_kernels
from widemargin.training.targets import Targets
from widemargin.watch import Watch

_WAVE_BYTES = 2**27  # Kernels are bound until they hold this much, and are then run together.

Start = tuple[Fit | LinearFit, Targets] | None


@dataclass(eq=False)
class _Step:
    trainer: Any
    job: Job
    depth: int  # along its path
    start: Future[Start] | None = None
    end: Future[Start] | None = None


def run(jobs: Sequence[Job], placement: Placement, watch: Watch, notes: dict[Any, Any]) -> None:
    """Finish each job, until the watch expires. Half of the memory is shared, half the solvers'."""
    team, memory = placement.team(), min(cache_bytes(job.settings.cache_size) for job in jobs)
    # A device or a cluster is kept busy by one fit.
    runners = team if placement.is_local else Team(1)
    cache_size = memory / 2**21 / min(runners.size, len(jobs))
    wave: list[SharedKernel] = []
    interrupts: list[BaseException] = []

    def take(step: _Step) -> None:
        try:
            _take(step, cache_size, watch)
        except KeyboardInterrupt as interrupt:  # It belongs on the caller's thread.
            watch.cancelled = True
            interrupts.append(interrupt)

    def run_wave() -> None:
        steps = sorted((step for one in wave for step in _steps(one)), key=lambda step: step.depth)
        wave.clear()
        # The leaders go first, so that no thread sits waiting for one that it could be helping.
        leaders, others = [s for s in steps if s.depth < 0], [s for s in steps if s.depth >= 0]
        for some in (leaders, others):
            runners.map(take, some)
            if interrupts:
                raise interrupts[0]

    try:
        with single_threaded_blas():
            for shared in shared_kernels(jobs, placement, team, memory / 4, notes):
                wave.append(shared)
                if sum(one.bytes for one in wave) > min(_WAVE_BYTES, memory / 4):
                    run_wave()
                if watch.expired():
                    return
            run_wave()
    except BaseException:
        watch.cancelled = True
        raise


def _steps(shared: SharedKernel) -> list[_Step]:
    steps: list[_Step] = []
    latest: dict[Hashable, _Step] = {}
    for job in sorted(shared.jobs, key=_place_on_path):
        before = latest.get(job.fold)
        step = latest[job.fold] = _Step(
            shared.trainer, job, max(before.depth, 0) + 1 if before else 0
        )
        # On small data, checking another fold's solution costs as much as it saves.
        if before is None and steps and len(job.held_out) and count_rows(job.data) >= LARGE:
            before, steps[0].depth = steps[0], -1
        if before is not None:
            step.start = before.end = before.end or Future()
        steps.append(step)
    return steps


def _place_on_path(job: Job) -> tuple[float, ...]:
    parameters = job.settings.parameters
    return parameters.get("C", 1), -parameters.get("nu", 0), -parameters.get("epsilon", 0)


def _take(step: _Step, cache_size: float, watch: Watch) -> None:
    job, trainer, end = step.job, step.trainer, step.end
    left: Start = None
    try:
        # Dropping the links frees each solution once it has served.
        start, step.start, step.end = step.start.result() if step.start else None, None, None
        if watch.expired():
            return
        settings, targets = job.settings.on_path(cache_size), job.targets()
        exact = settings.has_one_end(targets)
        # A fold that lacks a class numbers the others differently.
        like = start and np.array_equal(start[1].targets, targets.targets)
        guess = start[0] if start and like and exact else None
        fit = trainer.fit(settings, targets, Watch(parent=watch), guess)
        if fit.unfinished and guess and not watch.expired():  # Its end would depend on its start.
            fit = trainer.fit(settings, targets, Watch(parent=watch))
        if fit.unfinished and watch.expired():
            return
        left, rows = (fit, targets) if exact else None, job.held_out
        predictions = trainer.predict(fit, rows) if len(rows) else None
        report = partial(job.finish, fit, predictions)
    except Exception as error:
        report = partial(job.fail, error)
    finally:
        if end is not None:
            end.set_result(left)
    if not watch.cancelled:
        report()
