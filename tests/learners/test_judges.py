import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, Tuned, cross_validate
from widemargin.learners.judges import _families
from widemargin.runtime.scheduler import connect

distributed = pytest.importorskip("distributed")
X, y = make_moons(150, noise=0.3, random_state=0)


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:  # fmt: skip
        yield cluster.scheduler_address
        connect(cluster.scheduler_address).close()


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
    assert _families([*learners, LogisticRegression()]) == [[0, 2], [1, 3], [4]]
