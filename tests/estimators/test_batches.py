"""A batch must give what separate fits give."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, cross_validate
from widemargin.kernels import RBF, Linear
from widemargin.matrix.distances import Distances
from widemargin.model_selection.batch import Batch, Task, fit_all
from widemargin.model_selection.folds import folds_of, whole
from widemargin.training import paths

WIDE, y = make_classification(90, 250, n_informative=20, n_classes=3, class_sep=3, random_state=0)
NARROW = WIDE[:, :5] + y[:, None]
WEIGHTS = np.random.default_rng(0).integers(3, size=len(y))
PATHS = [
    (SVC(class_weight="balanced"), "C", [10, 0.1, 1]),
    (SVC(gamma=0.003), "C", [10, 0.1, np.inf]),
    (SVC(gamma=0.003, probability=True, random_state=0), "C", [10, 1]),
    (SVC(kernel="linear"), "C", [1, 0.01]),
    (SVC(kernel=RBF(0.01) + 0.01 * Linear()), "C", [1, 5]),
    (SVC(kernel=lambda a, b: RBF(0.01)(a, b)), "C", [1, 5]),
    (NuSVC(gamma=0.003), "nu", [0.3, 0.5]),
    (SVR(gamma=0.003), "epsilon", [0.01, 5, 0.3]),
    (NuSVR(gamma=0.003), "C", [0.1, 10]),
    (OneClassSVM(gamma=0.003), "nu", [0.1, 0.4]),
]


def outcomes_of(learners, X, weights=None):
    folds = folds_of(whole(X, y, weights), KFold(3), False, 0)
    tasks, outcomes = [Task(learner, fold) for learner in learners for fold in folds], {}
    fit_all(Batch(tasks, outcomes.__setitem__))
    return [(task, outcomes[index]) for index, task in enumerate(tasks)]


def values(learner, X):
    return getattr(learner, "decision_function", learner.predict)(X)


@pytest.mark.parametrize("X", [NARROW, WIDE, sp.csr_array(WIDE)], ids=["narrow", "wide", "sparse"])
@pytest.mark.parametrize(("learner", "name", "path"), PATHS, ids=range(len(PATHS)))
def test_a_batch_gives_the_models_of_separate_fits(X, learner, name, path, monkeypatch):
    if sp.issparse(X):  # Treat it as large, so that the folds start from each other too.
        monkeypatch.setattr(paths, "LARGE", 0)
    path = [value for value in path if X is not NARROW or value < np.inf]
    learners = [clone(learner).set_params(tol=1e-7, **{name: value}) for value in path]
    for task, outcome in outcomes_of(learners, X, WEIGHTS):
        train, rows = task.fold.train, X[task.fold.test]
        alone = clone(task.learner).fit(X[train], y[train], WEIGHTS[train])
        assert values(outcome.learner, rows) == pytest.approx(values(alone, rows), abs=1e-4)
        assert outcome.predictions == pytest.approx(alone.predict(rows), abs=1e-4)
        assert set(outcome.learner.support_) <= set(train)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "settings", [{"max_iter": 5}, {"tol": 0.9}, {"kernel": "sigmoid"}], ids=repr
)
def test_a_fit_whose_start_would_show_starts_from_nothing(settings):
    learners = [SVC(C=C, gamma=0.2, **settings) for C in (1, 10)]
    for task, outcome in outcomes_of(learners, NARROW):
        alone = clone(task.learner).fit(NARROW[task.fold.train], y[task.fold.train])
        assert values(outcome.learner, NARROW) == pytest.approx(values(alone, NARROW), abs=0.02)


def test_a_start_from_the_last_c_saves_steps():
    (_, cold), *_ = outcomes_of([SVC(C=1.01, gamma=0.003)], WIDE)
    (_, warm), *_ = outcomes_of([SVC(C=C, gamma=0.003) for C in (1.01, 1)], WIDE)
    assert warm.learner.n_iter_.sum() < cold.learner.n_iter_.sum()


@pytest.mark.parametrize(("cache_size", "tables"), [(None, 1), (0.05, 0)])
def test_distances_are_computed_once_and_only_within_the_memory(cache_size, tables, monkeypatch):
    made, make = [], Distances.__init__
    monkeypatch.setattr(Distances, "__init__", lambda *a: made.append(1) or make(*a))
    learners = [SVC(gamma=gamma, cache_size=cache_size) for gamma in (0.001, 0.002, "scale")]
    for task, outcome in outcomes_of(learners, WIDE + 1e8):
        alone = clone(task.learner).fit(WIDE[task.fold.train], y[task.fold.train])
        assert values(outcome.learner, WIDE + 1e8) == pytest.approx(values(alone, WIDE), abs=0.01)
    assert len(made) == tables


def test_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        cross_validate(SVC(max_iter=1), NARROW, y, cv=2)


def test_a_subclass_keeps_its_own_methods():
    class Contrary(SVC):
        def predict(self, X):
            return super().predict(X) + 10

    assert cross_validate(Contrary(), NARROW, y, cv=2).mean == 0


@pytest.mark.parametrize("patience", ["enough", "too little"])
def test_small_pairs_reach_the_optimum(patience):
    path = [0.01, 1, 30] if patience == "enough" else [3e4]
    learners = [SVC(C=C, gamma=0.01, class_weight={0: 3}) for C in path]
    for task, outcome in outcomes_of(learners, NARROW, WEIGHTS):
        train, fitted = task.fold.train, outcome.learner
        alone = (
            clone(task.learner).set_params(tol=1e-8).fit(NARROW[train], y[train], WEIGHTS[train])
        )
        assert fitted.gap_ <= 1e-3
        assert fitted.objective_ == pytest.approx(alone.objective_, rel=1e-4)
        assert fitted.intercept_ == pytest.approx(alone.intercept_, rel=0.02, abs=0.02)
