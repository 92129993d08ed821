import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC
from widemargin.jit import threads
from widemargin.jit.threads import Team, single_threaded_blas, usable_cores


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "_cpu_count", lambda _: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    threads._libraries.cache_clear()
    with threadpool_limits(4):
        yield


@pytest.fixture
def started(four_cores, monkeypatch):
    """The jobs that have gone to other threads."""
    jobs, start = [], Team.start
    monkeypatch.setattr(Team, "start", lambda team, job: jobs.append(job) or start(team, job))
    return jobs


def noisy():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1500, 40)), rng.integers(2, size=1500)


def test_results_keep_their_order_when_later_items_end_first():
    done = [threading.Event() for _ in range(4)]

    def work(k):
        assert k == 2 or done[k + 1].wait(30)
        done[k].set()
        return k

    assert Team(3).map(work, range(3)) == [0, 1, 2]


def test_items_run_side_by_side():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(Team(3).map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_nested_work_never_has_more_threads_than_the_team():
    team, lock, busy, counts = Team(3), threading.Lock(), set(), []

    def work(_):
        with lock:
            busy.add(threading.get_ident())
            counts.append(len(busy))
        time.sleep(0.002)
        with lock:
            busy.remove(threading.get_ident())

    Team(8).map(lambda _: time.sleep(0.002), range(8))  # The pool now has threads to spare.
    team.map(lambda _: team.map(work, range(6)), range(6))
    assert len(counts) == 36
    assert 2 <= max(counts) <= 3


def test_an_error_on_a_helper_reaches_the_caller_and_drops_the_rest():
    caller, failed, begun = threading.get_ident(), threading.Event(), []

    def work(k):
        begun.append(k)
        if threading.get_ident() != caller:
            failed.set()
            raise ZeroDivisionError
        assert failed.wait(30)
        time.sleep(0.01)

    with pytest.raises(ZeroDivisionError):
        Team(2).map(work, range(1000))
    assert len(begun) < 1000


@pytest.mark.usefixtures("four_cores")
def test_blas_is_released_by_the_outer_block():
    assert set(before := blas_threads()) == {4}
    with single_threaded_blas():
        with single_threaded_blas():
            pass
        assert set(blas_threads()) == {1}
    assert blas_threads() == before


@pytest.mark.usefixtures("four_cores")
def test_blas_is_released_when_fits_on_two_threads_overlap():
    assert set(before := blas_threads()) == {4}
    with ThreadPoolExecutor(1) as other, ExitStack() as last:
        with single_threaded_blas():
            other.submit(last.enter_context, single_threaded_blas()).result()
        other.submit(last.close).result()
        assert blas_threads() == before


def test_the_default_follows_a_cpu_quota(monkeypatch, request):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 2)
    monkeypatch.setattr("os.environ", {})
    request.addfinalizer(threads._cpu_count.cache_clear)
    threads._cpu_count.cache_clear()
    assert usable_cores() == 2


@pytest.mark.parametrize(("value", "cores"), [("2", 2), ("3,1", 3), ("9", 4), ("0", 4), ("x", 4)])
@pytest.mark.usefixtures("four_cores")
def test_the_default_follows_omp_num_threads(value, cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert Team().size == cores


def test_omp_num_threads_keeps_a_fit_on_its_thread_unless_it_asks_for_more(started, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    SVC().fit(*noisy())
    assert not started
    SVC(n_threads=2).fit(*noisy())
    assert started


def test_threadpoolctl_limits_fits_and_predictions_only_while_it_lasts(started):
    X, y = noisy()
    with threadpool_limits(1):
        model = SVC().fit(X, y)
        model.predict(X)
    assert not started
    model.predict(X)
    assert started
    started.clear()
    with threadpool_limits(1):
        model.predict(X)
    assert not started


@pytest.mark.usefixtures("four_cores")
def test_our_own_limit_on_blas_is_not_taken_for_the_users():
    with single_threaded_blas():
        assert Team().size == 4
    with threadpool_limits(2), single_threaded_blas():
        assert Team().size == 2
