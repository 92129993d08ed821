import pickle
import time

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from widemargin import (
    SVC,
    SVR,
    Factory,
    IntRange,
    LogRange,
    NuSVC,
    NuSVR,
    OneVsRest,
    Tuned,
    When,
    cross_validate,
)

X, y = make_moons(150, noise=0.2, random_state=0)
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    ("learner", "space"),
    [
        (SVC(), {"C": [30, 0.1, 1], "gamma": [0.1, "scale", 10], "kernel": ["rbf", "sigmoid"]}),
        (KNeighborsClassifier(), {"n_neighbors": [1, 5, 40], "p": [1, 2]}),
        (make_pipeline(PCA(), SVC()), {"pca__n_components": [1, 2], "svc__C": [0.1, 10]}),
        (make_pipeline(PCA(), SVC()), {"svc": [SVC(), LinearSVC()], "svc__C": [0.1, 9]}),
    ],
)
def test_a_grid_scores_as_scikit_learns_does(learner, space):
    ours = Tuned(learner, space, optimizer="grid", cv=FOLDS).fit(X, y)
    theirs = GridSearchCV(learner, space, cv=FOLDS).fit(X, y).cv_results_
    assert len(ours.trials_) == len(theirs["params"])
    for trial in ours.trials_:
        index = theirs["params"].index(trial.params)
        assert trial.score == pytest.approx(theirs["mean_test_score"][index])
    assert ours.best_score_ == pytest.approx(theirs["mean_test_score"].max())


@pytest.mark.parametrize("optimizer", ["auto", "grid", "genetic", "swarm"])
def test_the_default_space_follows_the_scale_of_the_data(optimizer):
    X_test, y_test = make_moons(500, noise=0.2, random_state=1)
    tuned = Tuned(SVC(), optimizer=optimizer, budget=25).fit(1e4 * X + [0, 1e9], y)
    assert tuned.score(1e4 * X_test + [0, 1e9], y_test) > 0.93
    assert len(tuned.trials_) <= 25


@pytest.mark.parametrize("learner", [SVR(), NuSVR()], ids=repr)
@pytest.mark.parametrize("unit", [1e-5, 1e3])
def test_the_default_space_follows_the_scale_of_the_targets(learner, unit):
    targets = np.sin(2 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, len(X))
    assert Tuned(learner, budget=8, cv=3).fit(X, unit * targets).best_score_ > 0.95


@pytest.mark.parametrize(
    "learner",
    [NuSVC(), SVC(kernel="poly"), OneVsRest(SVC()), make_pipeline(StandardScaler(), SVC())],
    ids=repr,
)
def test_other_learners_with_a_default_space(learner):
    assert Tuned(learner, budget=10, cv=3).fit(*load_iris(return_X_y=True)).best_score_ > 0.94


def test_a_seeded_search_repeats_on_any_number_of_threads():
    runs = [Tuned(SVC(n_threads=n), optimizer="swarm", budget=12).fit(X, y) for n in (1, 3)]
    first, second = ([(t.params, t.scores) for t in run.trials_] for run in runs)
    assert first == second


def test_a_parameter_that_does_not_apply_adds_no_trials():
    space = {"kernel": ["linear", "rbf"], "gamma": When([0.5, 2, 8], kernel="rbf")}
    tuned = Tuned(SVC(), space).fit(X, y)
    assert len(tuned.trials_) == 4
    assert tuned.best_params_["kernel"] == "rbf"


def test_a_factory_and_an_optimizer_of_ones_own():
    class Ends:
        def minimize(self, f, dimensions, budget):
            f(np.zeros(dimensions)), f(np.ones(dimensions))

    space = Factory(lambda point: KNeighborsClassifier(3 + int(90 * point[0])), 1)
    tuned = Tuned(space=space, optimizer=Ends()).fit(X, y)
    assert [trial.params for trial in tuned.trials_] == [{"point": (0,)}, {"point": (1,)}]
    assert tuned.best_estimator_.n_neighbors == 3


def test_a_tie_goes_to_the_simpler_model():
    X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    space = {"C": [100, 1, 10], "kernel": ["rbf", "linear"]}
    assert Tuned(SVC(), space).fit(X, y).best_params_ == {"C": 1, "kernel": "linear"}
    neighbours = Tuned(KNeighborsClassifier(), {"n_neighbors": IntRange(1, 5)}).fit(X, y)
    assert neighbours.best_params_ == {"n_neighbors": 5}


def test_failures_are_recorded_and_are_an_error_only_if_all_fail():
    labels = np.where(np.arange(len(y)) % 3, y, 0)
    tuned = Tuned(NuSVC(), {"nu": [0.99, 0.55, -1]}).fit(X, labels)
    infeasible, fine, negative = tuned.trials_
    assert "infeasible" in infeasible.error
    assert "nu must be" in negative.error
    assert np.isnan([infeasible.score, negative.score]).all()
    assert (fine.error, tuned.best_params_) == (None, {"nu": 0.55})
    with pytest.raises(ValueError, match=r"All 2 candidates failed.*C must be"):
        Tuned(SVC(), {"C": [-1, 0]}).fit(X, y)


def test_each_fold_is_transformed_once():
    sizes = []
    learner = make_pipeline(FunctionTransformer(lambda X: sizes.append(len(X)) or X), SVC())
    Tuned(learner, {"svc__C": LogRange(0.1, 100)}, cv=3).fit(X, y)
    assert sorted(sizes) == [50, 50, 50, 100, 100, 100, 150]


@pytest.mark.parametrize("learner", [SVC(), LinearSVC()], ids=repr)
def test_a_time_limit_leaves_at_least_one_trial(learner):
    def slow(truth, found):
        time.sleep(0.005)
        return np.mean(truth == found)

    space = {"C": np.geomspace(1, 100, 50)}
    tuned = Tuned(learner, space, metric=slow, time_limit=1e-6).fit(X, y)
    assert 1 <= len(tuned.trials_) < 10
    assert tuned.score(X, y) > 0.8


def interrupting(calls):
    left = iter(range(calls))

    def metric(truth, found):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return np.mean(truth == found)

    return metric


@pytest.mark.parametrize("learner", [SVC(), LinearSVC()], ids=repr)
def test_ctrl_c_keeps_the_best_so_far(learner):
    space = {"C": [1, 2, 3, 4, 5, 6, 7, 8]}
    with pytest.warns(UserWarning, match="interrupted"):
        tuned = Tuned(learner, space, cv=3, metric=interrupting(13)).fit(X, y)
    assert 1 <= len(tuned.trials_) <= 4
    assert tuned.best_score_ == max(trial.score for trial in tuned.trials_)
    assert np.mean(tuned.predict(X) == y) > 0.8
    with pytest.raises(KeyboardInterrupt):
        Tuned(learner, space, metric=interrupting(0)).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        cross_validate(Tuned(learner, space, cv=3, metric=interrupting(13)), X, y)


def test_it_nests_and_pickles():
    tuned = Tuned(SVC(), {"C": [1, 10]}, cv=3)
    iris = load_iris(return_X_y=True)
    assert cross_validate(OneVsRest(tuned), *iris, cv=3).mean > 0.93
    restored = pickle.loads(pickle.dumps(tuned.fit(X, y)))
    assert (restored.decision_function(X) == tuned.decision_function(X)).all()
    assert not hasattr(tuned, "predict_proba")


def test_the_bar_shows_the_best_score(capsys):
    tuned = Tuned(SVC(), {"C": [1, 10]}, verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert out == ""
    assert f"2/2 best accuracy {tuned.best_score_:.4g}" in err


@pytest.mark.parametrize(
    ("tuned", "message"),
    [
        (Tuned(SVC(), {"c": [1]}), "SVC has no parameter 'c'"),
        (Tuned(SVC(), optimizer="bayes"), "auto, grid, genetic, swarm"),
        (Tuned(SVC(), budget=0), "budget must be"),
        (Tuned(SVC(), time_limit=0), "time_limit must be"),
        (Tuned(LogisticRegression()), "no default space"),
    ],
)
def test_mistakes_are_named(tuned, message):
    with pytest.raises(ValueError, match=message):
        tuned.fit(X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("learner", [SVC(tol=1e-9), SVR(tol=1e-9)], ids=repr)
def test_the_estimator_contract(learner):
    check_estimator(Tuned(learner, {"C": [1, 2]}))


def test_a_search_needs_no_standard_error(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert Tuned(SVC(), {"C": [1, 10]}).fit(X, y).score(X, y) > 0.8
