import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection
from sklearn.datasets import load_wine, make_classification, make_regression
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from widemargin import SVC, SVR, OneVsRest, Tuned, cross_validate

X, y = make_classification(120, 6, random_state=0)
FOLDS = selection.StratifiedKFold(4, shuffle=True, random_state=1)


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", make_scorer(f1_score)], ids=str)
@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(),
        KNeighborsClassifier(),
        SVC(gamma=0.2),
        make_pipeline(StandardScaler(), SVC()),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_scores_are_scikit_learns(learner, metric):
    result = cross_validate(learner, X, y, cv=FOLDS, metric=metric)
    assert result.scores == pytest.approx(
        selection.cross_val_score(learner, X, y, cv=FOLDS, scoring=metric)
    )
    assert (result.predictions == selection.cross_val_predict(learner, X, y, cv=FOLDS)).all()
    assert not hasattr(learner, "classes_")


@pytest.mark.parametrize("learner", [Ridge(), SVR(C=100, tol=1e-6)], ids=repr)
def test_regression_defaults_to_r2_on_ten_shuffled_folds(learner):
    X, y = make_regression(80, 3, noise=5, random_state=0)
    folds = selection.KFold(10, shuffle=True, random_state=0)
    result = cross_validate(learner, X, y)
    assert result.scores == pytest.approx(selection.cross_val_score(learner, X, y, cv=folds))


def test_frames_strings_and_texts():
    wine = load_wine(as_frame=True)
    labels = pd.Series(wine.target_names[wine.target], index=wine.data.index[::-1])
    result = cross_validate(make_pipeline(StandardScaler(), SVC()), wine.data, labels)
    assert result.mean > 0.95
    assert np.mean(result.predictions == labels.to_numpy()) > 0.95
    texts = ["good fine", "bad poor", "fine day", "poor day"] * 5
    words = make_pipeline(CountVectorizer(), SVC(kernel="linear"))
    assert cross_validate(words, texts, [1, 0] * 10, cv=2).mean == 1


def test_held_out_rows_never_reach_a_transformer():
    noise = np.random.default_rng(0).normal(size=(60, 2000))
    learner = make_pipeline(SelectKBest(k=10), SVC(gamma=0.1))
    assert cross_validate(learner, noise, np.arange(60) % 2, cv=5).mean < 0.7


def test_groups_stay_whole():
    groups = np.repeat(np.arange(40), 3)
    copies, labels = X[groups], np.random.default_rng(0).integers(2, size=40)[groups]
    learner = KNeighborsClassifier(1)
    assert cross_validate(learner, copies, labels, cv=4).mean > 0.9
    assert cross_validate(learner, copies, labels, cv=4, groups=groups).mean < 0.7


@pytest.mark.parametrize("metric", [None, "f1", lambda truth, found: np.mean(truth == found)])
@pytest.mark.parametrize("learner", [SVC(tol=1e-6), LogisticRegression(tol=1e-8)], ids=repr)
def test_a_weight_repeats_its_row(learner, metric):
    weights = np.random.default_rng(0).integers(3, size=len(y))
    folds, rows = np.arange(len(y)) % 3, np.repeat(np.arange(len(y)), weights)
    weighted = cross_validate(
        learner, X, y, cv=selection.PredefinedSplit(folds), metric=metric, sample_weight=weights
    )
    repeated = cross_validate(
        learner, X[rows], y[rows], cv=selection.PredefinedSplit(folds[rows]), metric=metric
    )
    assert weighted.scores == pytest.approx(repeated.scores)


@pytest.mark.parametrize("groups", [None, np.arange(120) // 4], ids=["rows", "groups"])
@pytest.mark.parametrize(
    "metric",
    [None, "f1_macro", "roc_auc", "neg_max_error", lambda model, X, y: model.score(X, y)],
    ids=["default", "f1", "auc", "unweighted", "scorer"],
)
def test_weight_0_removes_its_row(metric, groups):
    kept = np.arange(len(y)) % 3 == 0
    labels, settings = np.where(kept, y, 2), {"cv": 4, "metric": metric}
    weighted = cross_validate(SVC(), X, labels, sample_weight=kept, groups=groups, **settings)
    groups = None if groups is None else groups[kept]
    removed = cross_validate(SVC(), X[kept], y[kept], groups=groups, **settings)
    assert weighted.scores == pytest.approx(removed.scores)
    assert weighted.predictions[kept].tolist() == removed.predictions.tolist()


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_few_rows_with_weight_still_fill_the_folds():
    kept = np.arange(len(y)) % 20 == 0
    tuned = Tuned(SVC(), {"C": [0.1, 10]})
    expected = tuned.fit(X[kept], y[kept]).best_score_
    assert tuned.fit(X, y, sample_weight=kept).best_score_ == pytest.approx(expected)
    single = cross_validate(SVC(), X, y, cv=selection.LeaveOneOut(), sample_weight=kept)
    assert len(single.scores) == 6


def test_rows_of_weight_0_do_not_shape_the_default_space():
    kept, tuned = np.arange(len(y)) % 2 == 0, Tuned(SVC(), budget=5)
    expected = [trial.params for trial in tuned.fit(X[kept], y[kept]).trials_]
    tuned.fit(np.where(kept[:, None], X, 100 * X), y, sample_weight=kept)
    assert [trial.params for trial in tuned.trials_] == expected


@pytest.mark.filterwarnings("error")
def test_the_last_step_gets_rows_in_the_transformers_form():
    def shared_words(a, b):
        return np.array([[len({*p} & {*q}) for q in b] for p in a], float)

    splitting = FunctionTransformer(lambda texts: [text.split() for text in texts])
    texts, labels = ["a b", "a", "c d e", "c"] * 5, [0, 0, 1, 1] * 5
    assert (
        cross_validate(make_pipeline(splitting, SVC(kernel=shared_words)), texts, labels).mean == 1
    )
    framed = make_pipeline(StandardScaler().set_output(transform="pandas"), SVC())
    table = pd.DataFrame(X).add_prefix("x")
    expected = selection.cross_val_score(framed, table, y, cv=FOLDS, scoring="roc_auc")
    assert cross_validate(framed, table, y, cv=FOLDS, metric="roc_auc").scores == pytest.approx(
        expected
    )


def test_a_precomputed_kernel_is_cut_both_ways():
    stored = cross_validate(SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.2), y, cv=FOLDS)
    assert (stored.predictions == cross_validate(SVC(gamma=0.2), X, y, cv=FOLDS).predictions).all()


def test_a_learner_needs_only_fit_and_predict():
    class Commonest:
        def fit(self, X, y):
            self.label = np.bincount(y).argmax()

        def predict(self, X):
            return [self.label] * len(X)

    assert cross_validate(Commonest(), X[:40], [0, 0, 0, 1] * 10).mean == 0.75


def test_overlapping_splits_give_no_predictions():
    result = cross_validate(SVC(), X, y, cv=selection.ShuffleSplit(3, random_state=0))
    assert (len(result.scores), result.predictions) == (3, None)


@pytest.mark.parametrize(
    ("learner", "arguments", "message"),
    [
        (SVC(C=-1), {}, "C must be"),
        (SVC(), {"metric": "acuracy"}, "Unknown metric 'acuracy'.*accuracy"),
        (SVC(), {"cv": 1}, "n_splits=2 or more"),
        (SVC(), {"cv": []}, "at least one split"),
        (SVC(), {"sample_weight": -np.ones(120)}, "not negative"),
        (SVC, {}, "A learner is an object"),
    ],
)
def test_mistakes_are_named(learner, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cross_validate(learner, X, y, **arguments)


@pytest.mark.parametrize(
    "wrap", [lambda tuned: tuned, OneVsRest, lambda tuned: make_pipeline(StandardScaler(), tuned)]
)
def test_a_search_inside_keeps_the_groups_whole(wrap):
    # A group is six copies of a row with a random label, so only a leak can score well.
    groups, scores = np.arange(240) // 6, []
    labels = np.random.default_rng(0).integers(0, 2, 40)[groups]

    def noted(truth, predicted):
        scores.append(np.mean(truth == predicted))
        return scores[-1]

    tuned = Tuned(KNeighborsClassifier(), {"n_neighbors": [1]}, metric=noted)
    cross_validate(wrap(tuned), X[groups], labels, cv=3, groups=groups.tolist())
    assert len(scores) == 15
    assert np.mean(scores) < 0.7
