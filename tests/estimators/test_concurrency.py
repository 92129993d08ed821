"""Threads, forks, interruptions and limits."""

import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, true_gap
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, OneClassSVM


def fit_and_decide(_=None):
    X, y = blobs(22, [1500, 1500], 1, d=20)
    return SVC(n_threads=2).fit(X, y).decision_function(X)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gives_the_same_values():
    expected = fit_and_decide()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_decide).get(60), expected)


def test_threads_fit_and_predict_at_once():
    X, y = blobs(23, [150, 150, 150], 1.5, d=5)
    common = SVC(probability=True, random_state=9, n_threads=2).fit(X, y)

    def work(seed):
        own = SVC(probability=True, random_state=seed, n_threads=2).fit(X, y)
        return own.predict_proba(X), common.predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(
            list(pool.map(work, range(8))), [work(seed) for seed in range(8)], atol=1e-9
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_ctrl_c_stops_a_fit_and_its_threads(classes):
    X, y = blobs(24, [20_000] * classes, 0, d=20)
    model = SVC(C=1000).fit(X[::200], y[::200])
    before, main = model.decision_function(X[:5]), threading.main_thread().ident
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    signal.signal(signal.SIGINT, previous)
    for _ in range(50):  # Wait for the process to go idle.
        used = time.process_time()
        time.sleep(0.1)
        if (busy := time.process_time() - used) < 0.02:
            break
    assert busy < 0.02
    assert_array_equal(model.decision_function(X[:5]), before)
    assert_array_equal(model.fit(X[::200], y[::200]).decision_function(X[:5]), before)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, OneClassSVM])
@pytest.mark.parametrize("limit", [{"max_iter": 40}, {"time_limit": 1e-6}])
def test_a_limit_gives_a_usable_model_and_its_true_gap(kind, limit):
    X, y = blobs(0, [500, 500], 1)
    with pytest.warns(ConvergenceWarning, match=f"gap of .* reached {next(iter(limit))}"):
        model = kind(gamma=0.5, **limit).fit(X, y)
    assert model.fit_status_ == 1
    assert np.all(model.n_iter_ <= limit.get("max_iter", np.inf))
    assert len(model.support_) > 0
    assert np.isfinite(model.predict(X)).all()
    assert model.gap_ == pytest.approx(true_gap(model, X, y), rel=1e-3)


def test_verbose_shows_progress_on_standard_error(capsys):
    SVC(verbose=True).fit(*blobs(0, [50, 50, 50], 1))
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err
    assert "tol 0.001" in err
