"""Run many fits side by side, each starting from a like one's solution.

Within a family each fold is a chain, along which C rises. On large data, the first chain's first
solution starts the others. This is settled beforehand, so threads cannot change a result.
"""

from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import count_rows
from widemargin.jit.threads import Team, single_threaded_blas
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial, Product, Scaled, Sum
from widemargin.matrix.binding import Placement
from widemargin.training.family import LARGE, Family, Job, Result, families
from widemargin.training.fit import Fit
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.watch import Watch

_WAVE_BYTES = 2**27  # Families are bound until they hold this much, and are then run together.
_LOOSEST_TOL = 0.01  # relative to the targets: up to this, a start leaves no mark on the end

Start = tuple[Fit, Targets] | None


@dataclass(eq=False)
class _Step:
    family: Family
    job: Job
    depth: int  # along its chain
    start: Future[Start] | None = None
    end: Future[Start] | None = None


def run(jobs: Sequence[Job], placement: Placement, watch: Watch, notes: dict[Any, Any]) -> None:
    """Finish each job, until the watch expires. Half of the memory is shared, half the solvers'."""
    team, memory = placement.team(), min(job.settings.memory for job in jobs) * 2**20
    # A device or a cluster is kept busy by one fit.
    runners = team if placement.device == "cpu" and placement.scheduler is None else Team(1)
    cache_size = memory / 2**21 / min(runners.size, len(jobs))
    wave: list[Family] = []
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
            for family in families(jobs, placement, team, memory / 4, notes):
                wave.append(family)
                if sum(one.bytes for one in wave) > min(_WAVE_BYTES, memory / 4):
                    run_wave()
                if watch.expired():
                    return
            run_wave()
    except BaseException:
        watch.cancelled = True
        raise


def _steps(family: Family) -> list[_Step]:
    steps: list[_Step] = []
    latest: dict[Hashable, _Step] = {}
    for job in sorted(
        family.jobs, key=lambda j: (j.settings.C, -j.settings.nu, -j.settings.epsilon)
    ):
        before = latest.get(job.fold)
        step = latest[job.fold] = _Step(family, job, max(before.depth, 0) + 1 if before else 0)
        # On small data, checking another fold's solution costs as much as it saves.
        if before is None and steps and len(job.held_out) and count_rows(job.data) >= LARGE:
            before, steps[0].depth = steps[0], -1
        if before is not None:
            step.start = before.end = before.end or Future()
        steps.append(step)
    return steps


def _take(step: _Step, cache_size: float, watch: Watch) -> None:
    job, trainer, end = step.job, step.family.trainer, step.end
    left: Start = None
    result: Result | Exception
    try:
        # Dropping the links frees each solution once it has served.
        start, step.start, step.end = step.start.result() if step.start else None, None, None
        if watch.expired():
            return
        settings, examples = replace(job.settings, cache_size=cache_size), job.examples()
        exact = _has_one_end(settings, examples)
        # A fold that lacks a class numbers the others differently.
        like = start and np.array_equal(start[1].targets, examples.targets)
        guess = start[0] if start and like and exact else None
        fit = trainer.fit(settings, examples, _Relay(watch), guess)
        if (
            fit.unfinished and guess and not watch.expired()
        ):  # It would still bear its start's mark.
            fit = trainer.fit(settings, examples, _Relay(watch))
        if fit.unfinished and watch.expired():
            return
        left, result = (fit, examples) if exact else None, step.family.result(job, fit)
    except Exception as error:
        result = error
    finally:
        if end is not None:
            end.set_result(left)
    if not watch.cancelled:
        job.finish(result)


def _has_one_end(settings: Settings, examples: Targets) -> bool:
    """Tell whether a fit ends in the same place from any start."""
    spread = examples.targets.std() if settings.formulation.endswith("svr") else 1.0
    return bool(
        settings.solver in ("auto", "smo")
        and settings.max_iter < 0
        and settings.tol <= _LOOSEST_TOL * spread
        and _is_convex(settings.kernel)
    )


def _is_convex(kernel: Any) -> bool:
    if isinstance(kernel, Sum | Product):
        return _is_convex(kernel.left) and _is_convex(kernel.right)
    if isinstance(kernel, Scaled):
        return _is_convex(kernel.kernel)
    if type(kernel) is Polynomial:
        return kernel.coef0 >= 0
    return type(kernel) in (RBF, Laplacian, Linear)


class _Relay(Watch):
    """Obeys the batch's watch. A fit that fails cancels only this one."""

    def __init__(self, parent: Watch) -> None:
        super().__init__()
        self._parent = parent

    def expired(self) -> bool:
        return super().expired() or self._parent.expired()
