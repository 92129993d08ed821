"""One fit spread over real worker processes on loopback."""

import os
import signal
import socket
import time
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, true_gap

from widemargin import SVC, SVR, load, save, scheduler
from widemargin.jit.threads import Team
from widemargin.matrix.binding import Placement, bind
from widemargin.matrix.cluster import ClusterMatrix

distributed = pytest.importorskip("distributed", reason="needs the dask extra")


@pytest.fixture(scope="module")
def cluster():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        yield cluster
        scheduler.connect(cluster.scheduler_address).close()


@pytest.mark.parametrize(
    ("kind", "width", "container", "cache_size"),
    [
        (SVC, 4, np.asarray, 1),
        (SVR, 4, sp.csr_array, 1),
        (SVC, 120, np.asarray, 1),
        (SVC, 120, np.asarray, 8),
    ],
)
def test_a_spread_fit_reaches_the_optimum(cluster, kind, width, container, cache_size):
    X, y = blobs(0, [900, 700], 1.5, d=width)
    model = kind(gamma=1 / width, cache_size=cache_size, scheduler=cluster.scheduler_address)
    assert true_gap(model.fit(container(X), y), X, y) <= 1e-3


def test_a_spread_prediction_is_the_local_one_and_a_saved_model_needs_no_cluster(cluster, tmp_path):
    X, y = blobs(1, [300, 300, 300], 1.5)
    model = SVC(scheduler=cluster.scheduler_address).fit(X, y)
    save(model, tmp_path / "model.json")
    local = load(tmp_path / "model.json")
    assert local.scheduler is None
    assert_allclose(model.decision_function(X), local.decision_function(X), atol=1e-10)
    assert_array_equal(model.predict(X), local.predict(X))
    assert_array_equal(model.predict(X[:1]), local.predict(X[:1]))


def test_killing_a_worker_in_mid_fit_keeps_the_answer(cluster, monkeypatch):
    pids = scheduler.connect(cluster.scheduler_address).run(os.getpid)
    products, apply = [], ClusterMatrix.apply_with_errors

    def apply_and_kill(*arguments):
        products.append(None)
        if len(products) == 3:
            os.kill(min(pids.values()), signal.SIGKILL)
        return apply(*arguments)

    monkeypatch.setattr(ClusterMatrix, "apply_with_errors", apply_and_kill)
    X, y = blobs(2, [900, 700], 1.5, d=120)
    model = SVC(gamma=0.01, cache_size=4, scheduler=cluster.scheduler_address).fit(X, y)
    assert len(products) > 3
    assert true_gap(model, X, y) <= 1e-3


def test_long_messages_keep_out_of_the_task_graph(cluster):
    X, y = blobs(3, [400, 400], 1.5, d=2000)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Sending large graph")
        model = SVC(scheduler=cluster.scheduler_address).fit(X, y)
        values = model.decision_function(X)
    assert model.support_vectors_.nbytes > 10**7
    assert_allclose(values, model.set_params(scheduler=None).decision_function(X), atol=1e-10)


def test_ctrl_c_does_not_wait_for_a_product(cluster, tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    caller, gate = os.getpid(), tmp_path / "gate"

    def kernel(a, b):
        if os.getpid() != caller and not gate.exists():
            os.kill(caller, signal.SIGINT)
            for _ in range(1000):
                if gate.exists():
                    break
                time.sleep(0.01)
            else:
                (tmp_path / "gave up").touch()
        return a @ b.T

    X, _ = blobs(4, [5, 5], 1)
    matrix = bind(kernel, X, Placement(scheduler=cluster.scheduler_address), Team(1), 2**20)
    row, everything = np.array([0]), np.arange(10)
    with pytest.raises(KeyboardInterrupt):
        matrix.apply(row, everything, np.ones(10))
    gate.touch()
    assert_allclose(matrix.apply(everything, everything, np.ones(10)), (X @ X.T).sum(1), atol=1e-5)
    assert not (tmp_path / "gave up").exists()


def test_an_address_that_does_not_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(scheduler, "PATIENCE", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"No Dask scheduler answers at {address}"):
            SVC(scheduler=address).fit(*blobs(0, [5, 5], 1))
