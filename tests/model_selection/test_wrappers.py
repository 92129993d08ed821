import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from widemargin import SVC, OneVsOne, OneVsRest

X, codes = make_blobs(200, centers=4, cluster_std=2, random_state=0)
y = np.array(["d", "a", "c", "b"])[codes]
WRAPPERS = [OneVsOne, OneVsRest]


@pytest.mark.parametrize(
    ("ours", "theirs"), [(OneVsOne, OneVsOneClassifier), (OneVsRest, OneVsRestClassifier)]
)
@pytest.mark.parametrize(
    "learner",
    [LogisticRegression(), KNeighborsClassifier(), SVC(class_weight="balanced")],
    ids=repr,
)
@pytest.mark.parametrize("labels", [y, y == "a"], ids=["four", "two"])
def test_predictions_are_scikit_learns(ours, theirs, learner, labels):
    expected = theirs(learner).fit(X, labels).predict(X)
    assert ours(learner).fit(X, labels).predict(X).tolist() == expected.tolist()


def test_one_against_one_is_what_svc_does():
    machine = SVC(gamma=0.3, tol=1e-8)
    scores = OneVsOne(machine).fit(X, y).decision_function(X)
    assert scores == pytest.approx(machine.fit(X, y).decision_function(X), abs=1e-6)


def test_probabilities():
    expected = OneVsRestClassifier(LogisticRegression()).fit(X, y).predict_proba(X)
    assert OneVsRest(LogisticRegression()).fit(X, y).predict_proba(X) == pytest.approx(expected)
    coupled = OneVsOne(LogisticRegression()).fit(X, y).predict_proba(X)
    assert coupled.sum(axis=1) == pytest.approx(1)
    assert abs(coupled - LogisticRegression().fit(X, y).predict_proba(X)).mean() < 0.02
    assert not hasattr(OneVsOne(SVC()), "predict_proba")


@pytest.mark.parametrize("wrapper", WRAPPERS)
class TestBoth:
    def test_a_class_without_weight_is_left_out(self, wrapper):
        kept = y != "b"
        weighted = wrapper(SVC()).fit(X, y, sample_weight=kept)
        assert weighted.classes_.tolist() == ["a", "c", "d"]
        assert (weighted.predict(X) == wrapper(SVC()).fit(X[kept], y[kept]).predict(X)).all()

    def test_a_precomputed_kernel(self, wrapper):
        gram = rbf_kernel(X, gamma=0.3)
        found = wrapper(SVC(kernel="precomputed")).fit(gram, y).predict(gram[:50])
        assert (found == wrapper(SVC(gamma=0.3)).fit(X, y).predict(X[:50])).all()

    def test_a_learner_that_only_predicts(self, wrapper):
        assert wrapper(LinearRegression()).fit(X, y).score(X, y) > 0.55

    def test_a_failure_is_raised(self, wrapper):
        with pytest.raises(ValueError, match="C must be"):
            wrapper(SVC(C=0)).fit(X, y)

    @pytest.mark.filterwarnings("ignore")
    def test_the_estimator_contract(self, wrapper):
        check_estimator(wrapper(SVC(tol=1e-9)))
