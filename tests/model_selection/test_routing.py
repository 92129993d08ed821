"""With scikit-learn's metadata routing on, each object gets what it requests."""

import numpy as np
import pytest
from oracle import blobs
from sklearn import config_context, model_selection
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object

from widemargin import SVC, OneVsOne, OneVsRest, Tuned, cross_validate

EASY, TRUTH = blobs(0, [20, 20, 20], 6)
# Two more copies have wrong labels, which win unless the weights arrive.
X, y = np.tile(EASY, (3, 1)), np.r_[TRUTH, np.tile((TRUTH + 1) % 3, 2)]
WEIGHTS, GROUPS = np.repeat([1, 0.01, 0.01], 60), np.tile(np.arange(60), 3)
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(autouse=True)
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def scaled(machine, scaler=False):
    return make_pipeline(
        StandardScaler().set_fit_request(sample_weight=scaler),
        SVC().set_fit_request(sample_weight=machine),
    )


def tuned(learner):
    return Tuned(learner, {"svc__C": [1, 10]})


@pytest.mark.parametrize("name", ["sample_weight", "cost"])
@pytest.mark.parametrize("scaler", [False, True])
@pytest.mark.parametrize(
    "wrap", [tuned, OneVsRest, OneVsOne, lambda learner: OneVsRest(tuned(learner))]
)
def test_the_weights_arrive(wrap, scaler, name):
    request = name == "sample_weight" or name
    model = wrap(scaled(request, scaler and request)).fit(X, y, **{name: WEIGHTS})
    assert model.score(EASY, TRUTH) > 0.95


@pytest.mark.parametrize("scorer", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: scaled(True),
        lambda: scaled(True, scaler=True),
        lambda: scaled(False, scaler=True),
        lambda: SVC().set_fit_request(sample_weight=False),
        lambda: OneVsOne(SVC()),
        SVC,
    ],
)
def test_cross_validation_scores_as_scikit_learns_does(make, scorer):
    weights = np.random.default_rng(0).exponential(size=len(y)) ** 2
    metric = make_scorer(accuracy_score).set_score_request(sample_weight=scorer)
    params = {"sample_weight": weights}
    ours = cross_validate(make(), X, y, cv=FOLDS, metric=metric, params=params)
    if not scorer and not get_routing_for_object(make()).consumes("fit", params):
        params = {}
    theirs = model_selection.cross_val_score(make(), X, y, cv=FOLDS, scoring=metric, params=params)
    assert ours.scores == pytest.approx(theirs)


@pytest.mark.parametrize("outer", [FOLDS, GroupKFold(3)], ids=repr)
def test_groups_reach_the_splitter_of_a_search(outer):
    ours, theirs = (
        model_selection.cross_validate(
            search(SVC(), {"C": [1, 10]}, cv=GroupKFold(3)), X, y, cv=outer,
            params={"groups": GROUPS, "sample_weight": WEIGHTS}, return_estimator=True,
        )
        for search in (Tuned, GridSearchCV)
    )  # fmt: skip
    assert ours["test_score"] == pytest.approx(theirs["test_score"])
    for mine, reference in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert mine.best_score_ == pytest.approx(reference.best_score_)


@pytest.mark.parametrize("wrap", [OneVsOne, OneVsRest])
def test_a_wrapper_passes_on_what_a_search_inside_requests(wrap):
    learner = wrap(Tuned(SVC(), {"C": [1, 10]}, cv=GroupKFold(3)))
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    assert (
        model_selection.cross_val_score(learner, X, y, cv=GroupKFold(3), params=params).min() > 0.9
    )


def test_metadata_that_would_be_lost_is_refused():
    with pytest.raises(TypeError, match="not routed"):
        OneVsRest(KNeighborsClassifier()).fit(X, y, sample_weight=WEIGHTS)
    with pytest.raises(TypeError, match="not routed"):
        tuned(scaled("cost")).fit(X, y, price=WEIGHTS)
    with pytest.raises(UnsetMetadataPassedError, match=r"SVC\.fit"):
        cross_validate(scaled(None), X, y, sample_weight=WEIGHTS)
    with config_context(enable_metadata_routing=False), pytest.raises(TypeError, match="cost"):
        Tuned(SVC()).fit(X, y, cost=WEIGHTS)
