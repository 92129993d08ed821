"""Subroutines, structs and shared loops, through one small compiled program."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest
from numba.core import caching
from numpy.testing import assert_array_equal

from widemargin.jit.decorators import compiled, subroutine
from widemargin.jit.linking import call_python
from widemargin.jit.parallel import Workers, job, parallel_for
from widemargin.jit.structs import Struct
from widemargin.jit.threads import Team


@dataclass(eq=False)
class Log(Struct):
    visits: np.ndarray
    visit: Callable
    rounds: int


@subroutine
def visit(task: int, worker: int, log: Log) -> None:
    log.visits[worker, task] += call_python(log.visit, task, log.visits[worker])


@subroutine
def never(log: Log) -> int:
    return log.no_such_field


@pytest.fixture(scope="module")
def run():
    def program(queue, log):
        for _ in range(log.rounds):
            parallel_for(queue, job(visit, log), log.visits.shape[1], 1e9)
        return never(log) if log.rounds < 0 else 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(caching.CacheImpl, "_locator_classes", [])
        patch.setitem(sys.modules, __name__, module := ModuleType(__name__))
        vars(module).update(globals())
        entry = compiled(program)

        def run(team, log):
            with Workers(team) as workers:
                entry(workers.queue, log)

        yield run


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_each_task_runs_once_and_the_threads_come_back(run, threads):
    team, visits = Team(threads), np.zeros((threads, 37))
    run(team, Log(visits, lambda task, line: task + len(line), 50))
    assert_array_equal(visits.sum(axis=0), 50 * (np.arange(37) + 37))
    assert team.reserve(9) == threads - 1


def test_tasks_run_side_by_side(run):
    meeting, visits = threading.Barrier(3, timeout=60), np.zeros((3, 3))
    run(Team(3), Log(visits, lambda *_: meeting.wait() + 1, 1))
    assert sorted(visits.sum(axis=1)) == [1, 2, 3]


@pytest.mark.parametrize("on_caller", [True, False])
def test_an_exception_on_any_thread_reaches_the_caller(run, on_caller):
    team, meeting, caller = Team(2), threading.Barrier(2, timeout=60), threading.get_ident()

    def fail(*_):
        meeting.wait()
        if (threading.get_ident() == caller) == on_caller:
            raise LookupError("from a task")

    with pytest.raises(LookupError, match="from a task"):
        run(team, Log(np.zeros((2, 2)), fail, 1))
    assert team.reserve(9) == 1


def test_memory_is_lent_again_unless_too_small_or_left_in_disorder():
    def borrow(size, fail=False):
        with Workers(Team(1)) as workers:
            held = workers.borrow(borrow, np.zeros, size)
            if fail:
                raise KeyboardInterrupt
        return held

    first = borrow(8)
    assert borrow(4) is first
    assert len(larger := borrow(9)) == 9
    with pytest.raises(KeyboardInterrupt):
        borrow(9, fail=True)
    assert borrow(9) is not larger
