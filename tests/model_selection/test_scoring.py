import threading
from contextlib import contextmanager

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, Tuned, cross_validate, scheduler
from widemargin.model_selection.objective import Objective
from widemargin.model_selection.scoring import _grouped_by_kernel

distributed = pytest.importorskip("distributed")
X, y = make_moons(150, noise=0.3, random_state=0)


@contextmanager
def local_cluster(workers):
    with distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:  # fmt: skip
        try:
            yield cluster
        finally:
            for key in [key for key in scheduler._clients if key[1] == cluster.scheduler_address]:
                scheduler._clients.pop(key).close()


@pytest.fixture(scope="module")
def address():
    with local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(
    "learner", [SVC(), LogisticRegression(), make_pipeline(StandardScaler(), SVC())], ids=repr
)
def test_cross_validation_is_the_same_on_a_cluster(address, learner):
    here, there = (cross_validate(learner, X, y, scheduler=s) for s in (None, address))
    assert there.scores.tolist() == here.scores.tolist()
    assert (there.predictions == here.predictions).all()


def test_a_search_sends_the_data_once_and_finds_the_same_best(address, monkeypatch):
    sent, scatter = [], distributed.Client.scatter
    monkeypatch.setattr(
        distributed.Client, "scatter", lambda *a, **k: sent.append(1) or scatter(*a, **k)
    )
    here = Tuned(SVC()).fit(X, y)
    there = Tuned(SVC(), scheduler=address).fit(X, y)
    assert [(t.params, t.score) for t in there.trials_] == [
        (t.params, t.score) for t in here.trials_
    ]
    assert (there.best_params_, sent) == (here.best_params_, [1])


def test_failures_come_back_and_a_worker_uses_no_cluster_itself(address):
    def metric(truth, found):
        return np.mean(truth == found)

    learner = SVC(scheduler=address)
    tuned = Tuned(learner, {"C": [-1, 1]}, metric=metric, scheduler=address).fit(X, y)
    assert "C must be" in tuned.trials_[0].error
    assert tuned.best_score_ == cross_validate(SVC(), X, y, cv=5).mean


def test_learners_with_one_kernel_travel_together():
    learners = [SVC(C=C, gamma=gamma) for C in (1, 2) for gamma in (1, 2)]
    assert _grouped_by_kernel([*learners, LogisticRegression()]) == [[0, 2], [1, 3], [4]]


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_search_outlives_its_only_worker(adaptive, monkeypatch):
    space, replaced = {"gamma": [0.1, 1, 10]}, threading.Event()
    expected, record = Tuned(SVC(), space).fit(X, y), Objective._record

    def record_and_replace(*arguments):
        record(*arguments)
        if not replaced.is_set():
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
            replaced.set()
            cluster.adapt(minimum=0, maximum=1, interval="50ms") if adaptive else cluster.scale(1)

    monkeypatch.setattr(Objective, "_record", record_and_replace)
    sent, scatter = [], distributed.Client.scatter
    monkeypatch.setattr(
        distributed.Client, "scatter", lambda *a, **k: sent.append(1) or scatter(*a, **k)
    )
    with local_cluster(1) as cluster:
        tuned = Tuned(SVC(), space, optimizer=OneByOne(), scheduler=cluster.scheduler_address)
        tuned.fit(X, y)
    assert [t.scores for t in tuned.trials_] == [t.scores for t in expected.trials_]
    assert len(sent) > 1


class OneByOne:
    def minimize(self, f, dimensions, budget):
        for point in (0.1, 0.5, 0.9):
            f([point])


def test_an_adaptive_cluster_is_asked_for_a_worker():
    with local_cluster(0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        tuned = Tuned(SVC(), {"C": [1, 10]}, scheduler=cluster.scheduler_address).fit(X, y)
    assert tuned.best_score_ == Tuned(SVC(), {"C": [1, 10]}).fit(X, y).best_score_


def test_a_cluster_that_gets_no_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(scheduler, "WORKER_PATIENCE", 0.2)
    with local_cluster(0) as cluster, pytest.raises(ConnectionError, match="no workers"):
        cross_validate(SVC(), X, y, scheduler=cluster.scheduler_address)


def test_workers_route_metadata_as_the_caller_does(address):
    learner, weights = make_pipeline(StandardScaler(), SVC()), 1 + 9 * (X[:, 0] > 1)
    with config_context(enable_metadata_routing=True):
        learner[-1].set_fit_request(sample_weight="cost")
        here, there = (
            cross_validate(learner, X, y, params={"cost": weights}, scheduler=s).scores.tolist()
            for s in (None, address)
        )
    assert there == here != cross_validate(learner, X, y).scores.tolist()
