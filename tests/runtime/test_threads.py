import threading

import pytest
from threadpoolctl import threadpool_info

from widemargin.runtime.threads import Team, single_threaded_blas


def test_nested_work_keeps_its_order():
    team = Team(3)
    result = team.map(lambda a: team.map(lambda b: (a, b), range(5)), range(7))
    assert result == [[(a, b) for b in range(5)] for a in range(7)]


def test_items_run_side_by_side():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(Team(3).map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Team(2).map(lambda k: 1 / (k - 5), range(10))


def test_blas_is_released_by_the_last_user():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = threads()
    with single_threaded_blas():
        with single_threaded_blas():
            pass
        assert set(threads()) <= {1}
    assert threads() == before
