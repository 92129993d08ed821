import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, AutoSVC, AutoSVR, NuSVC, cross_validate
from widemargin.auto import search as auto_search
from widemargin.auto.encoding import Encoding

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
X, Y = PENGUINS.drop(columns="species"), PENGUINS["species"]
FIXED = {"C": 1.0, "gamma": 0.1}


@pytest.fixture(scope="module")
def model():
    return AutoSVC().fit(X[::2], Y[::2])


def waves(count=200):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-2, 2, (count, 2))
    return rows, np.sin(2 * rows[:, 0]) + rows[:, 1] + 0.05 * rng.normal(size=count)


def test_learns_a_raw_table(model):
    assert model.score(X[1::2], Y[1::2]) > 0.97
    assert set(model.best_params_) == {"C", "gamma"}
    assert model.summary_.baseline == pytest.approx(152 / 344, abs=0.01)
    assert np.mean(model.validation_.predictions == Y[::2]) == pytest.approx(model.cv_score_, 0.01)
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_finds_columns_by_name(model):
    shuffled = X[X.columns[::-1]].assign(extra=1)
    assert_array_equal(model.decision_function(shuffled), model.decision_function(X))
    assert_array_equal(model.decision_function(X.to_numpy()), model.decision_function(X))
    with pytest.raises(ValueError, match=r"lacks the columns 'island', 'sex'"):
        model.predict(X.drop(columns=["island", "sex"]))


def test_copes_with_new_categories_and_blank_columns(model):
    with pytest.warns(UserWarning, match="'island', training never saw 'Elsewhere'"):
        assert np.mean(model.predict(X.assign(island="Elsewhere", year=None)) == Y) > 0.9


@pytest.mark.parametrize("dtype", ["Float64", object, str])
def test_a_column_means_the_same_in_any_dtype(model, dtype):
    other = X.astype({"body_mass_g": dtype, "sex": "category"})
    assert_allclose(model.decision_function(other), model.decision_function(X))


def test_pickles_and_refits_the_same(model):
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(X[::2], Y[::2])):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_each_fold_learns_its_own_encoding(monkeypatch):
    sizes, learnt = [], Encoding.learnt
    monkeypatch.setattr(
        Encoding, "learnt", lambda rows, *rest: sizes.append(len(rows)) or learnt(rows, *rest)
    )
    AutoSVC(**FIXED, cv=4).fit(X, Y)
    assert sizes[-5:] == [258] * 4 + [344]


def test_the_score_comes_from_folds_that_the_search_never_saw(monkeypatch):
    calls = []
    monkeypatch.setattr(
        auto_search,
        "cross_validate",
        lambda *a, **k: calls.append(k["cv"]) or cross_validate(*a, **k),
    )
    rows, y = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % 2
    fitted = AutoSVC(probability=False, budget=8).fit(rows, y)
    searched = {tuple(test) for _, test in fitted.search_.cv}
    assert not searched & {tuple(test) for _, test in calls[0]}
    by_hand = make_pipeline(StandardScaler(), SVC(**fitted.best_params_))
    assert fitted.cv_score_ == pytest.approx(cross_val_score(by_hand, rows, y, cv=calls[0]).mean())


def test_searches_on_a_sample_and_refits_on_all():
    fitted = AutoSVC(search_rows=90, budget=3).fit(X, Y)
    assert fitted.summary_.searched_rows < 100
    assert fitted.machine_.shape_fit_[0] == len(fitted.validation_.predictions) == 344


@pytest.mark.parametrize("sizes", [(30, 30, 2, 1), (30, 1), (2, 2)])
def test_rare_classes_do_not_break_the_folds(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(0).normal(size=(len(y), 2)) + 20 * y[:, None]
    fitted = AutoSVC(budget=8).fit(rows, y)
    assert fitted.classes_.tolist() == list(range(len(sizes)))
    if sizes[-1] == 1:  # No fold can know the class of the row that it holds out.
        assert fitted.validation_.predictions[-1] != y[-1]
        assert 0.9 < fitted.cv_score_ < 1


@pytest.mark.parametrize("metric", ["f1", "roc_auc", "neg_log_loss"])
def test_named_metrics_take_text_labels(metric):
    y = np.where(Y == "Chinstrap", "yes", "no")
    summary = AutoSVC(metric=metric, budget=6).fit(X, y).summary_
    assert (summary.metric, summary.imbalanced) == (metric, True)
    assert summary.score > summary.baseline + 0.3


def test_class_weights_reach_the_folds_by_label():
    rows, codes = make_classification(200, class_sep=0.3, random_state=0)
    fitted = AutoSVC(**FIXED, class_weight={"b": 50}).fit(rows, np.array(["a", "b"])[codes])
    assert np.mean(fitted.validation_.predictions == "b") > 0.9


def test_sparse_input_stays_sparse():
    rows, y = make_classification(150, 8, class_sep=2, random_state=0)
    rows = sp.csr_array(np.where(abs(rows) > 1, rows, 0) * 10.0 ** np.arange(8))
    fitted = AutoSVC(budget=8).fit(rows, y)
    assert sp.issparse(fitted.machine_.support_vectors_)
    assert fitted.cv_score_ > 0.9
    assert_array_equal(fitted.predict(rows.toarray()), fitted.predict(rows))


def test_fixed_settings_are_not_searched():
    assert set(AutoSVC(C=2, budget=4).fit(X, Y).best_params_) == {"gamma"}
    assert AutoSVC(machine=SVC(C=2), kernel="linear").fit(X, Y).search_ is None
    assert isinstance(AutoSVC(nu=0.1, gamma=0.1).fit(X, Y).machine_, NuSVC)


def test_regression_is_the_same_in_any_unit():
    rows, y = waves()
    plain = AutoSVR(C=4, gamma=0.5, epsilon=0.05).fit(rows, y)
    dollars = clone(plain).fit(rows * [1e-6, 1e6], 1e5 * y + 1e9)
    assert plain.cv_score_ > 0.98
    assert_allclose(
        (dollars.predict(rows * [1e-6, 1e6]) - 1e9) / 1e5, plain.predict(rows), atol=5e-3
    )


def test_weighting_finds_the_column_that_matters():
    rows = np.random.default_rng(0).uniform(-2, 2, (400, 6))
    y = np.sin(2 * rows[:, 0])
    tuned, plain = (
        AutoSVR(weighting=weighting, budget=30, cv=0).fit(rows[:120], y[:120])
        for weighting in (None, 0)
    )
    assert tuned.score(rows[120:], y[120:]) > plain.score(rows[120:], y[120:]) + 0.1
    assert tuned.preparation_.encoding.scales.argmin() == 0
    again = AutoSVR(**tuned.best_params_, cv=0).fit(rows[:120], y[:120])
    assert_array_equal(again.predict(rows), tuned.predict(rows))


def test_weights_are_learnt_inside_each_fold(monkeypatch):
    sizes, weights = [], auto_search.relevance_weights
    monkeypatch.setattr(
        auto_search,
        "relevance_weights",
        lambda rows, *rest: sizes.append(len(rows)) or weights(rows, *rest),
    )
    AutoSVR(**FIXED, epsilon=0.1, weighting=1, cv=4).fit(*waves())
    assert sizes[-5:] == [150] * 4 + [200]


def test_a_fixed_gamma_keeps_plain_standardised_columns():
    rows, y = waves()
    fitted = AutoSVR(gamma=0.5, budget=3, cv=0).fit(rows, y)
    assert_allclose(fitted.preparation_.encoding.scales, rows.std(axis=0))


def test_weighting_copes_with_a_constant_target():
    rows, y = waves()
    assert_allclose(AutoSVR(**FIXED, epsilon=0.1, weighting=1).fit(rows, 0 * y).predict(rows), 0)


@pytest.mark.parametrize("settings", [{"weighting": 2}, {"weighting": 1, "scale": False}])
def test_refuses_a_weighting_that_cannot_apply(settings):
    with pytest.raises(ValueError, match="weighting"):
        AutoSVR(**settings).fit(*waves())


def test_errors_are_scored_in_the_unit_of_the_target():
    rows, y = waves()
    fitted = AutoSVR(metric="neg_mean_absolute_error", budget=8).fit(rows, 1000 * y)
    expected = mean_absolute_error(1000 * y, fitted.validation_.predictions)
    assert fitted.cv_score_ == pytest.approx(-expected)


def test_dates_count_days_in_any_form():
    days = pd.date_range("2020-01-01", periods=60)
    fitted = AutoSVR(kernel="linear", C=10, epsilon=0.001).fit(
        pd.DataFrame({"on": days}), range(60)
    )
    for cells in (days, days.strftime("%Y-%m-%d"), days.tz_localize("UTC").as_unit("s")):
        assert_allclose(fitted.predict(pd.DataFrame({"on": cells})), range(60), atol=0.1)


@pytest.mark.parametrize(
    ("settings", "rows", "y", "message"),
    [
        ({"drop": "yaer"}, X, Y, "'yaer': there is no such column"),
        ({"metric": "best"}, X, Y, "Unknown metric"),
        ({"cv": 1}, X, Y, "2 or more"),
        ({"search_rows": 0}, X, Y, "search_rows"),
        ({"C": -1}, X, Y, "C must be"),
        ({}, X.assign(year=np.r_[np.inf, 1:344] / 2), Y, "'year' holds infinity"),
        ({}, X, Y.where(Y.index != 7), "no value in row 7"),
        ({}, X[:50], Y[:50], "only one class, 'Adelie'"),
        ({}, X, Y[:50], "inconsistent"),
        ({}, X[:2], Y[:2], "at least 4 rows"),
        ({}, X[["year", "year"]], Y, "More than one column"),
    ],
)
def test_bad_input_names_the_cause(settings, rows, y, message):
    with pytest.raises(ValueError, match=message):
        AutoSVC(**settings).fit(rows, y)
