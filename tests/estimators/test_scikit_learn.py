"""The estimators stand in for scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, dense, gram
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.parallel import Parallel, delayed

import widemargin
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.jit.threads import usable_cores

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def infeasible(estimator):
    reason = {"check_class_weight_classifiers": "its weights make nu infeasible"}
    return reason if isinstance(estimator, NuSVC) else {}


@parametrize_with_checks(
    [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()], expected_failed_checks=infeasible
)
def test_estimator_checks(estimator, check, monkeypatch):
    if "array_api" in check.func.__name__:  # It is skipped otherwise.
        monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    if "sample_weight_equivalence" in check.func.__name__:  # These compare seven digits.
        estimator = sklearn.clone(estimator).set_params(tol=1e-11)
        if isinstance(estimator, NuSVC):
            estimator.set_params(nu=0.1)
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_attributes_have_the_same_layouts_and_signs(name, classes, kernel, container):
    X, y = blobs(0, [20] * classes, 1.5, d=8)
    X, y = container(X + 1), y + np.linspace(0, 1, len(y)) * name.endswith("R")
    ours, theirs = (
        getattr(library, name)(kernel=kernel, tol=1e-8).fit(X, y)
        for library in (widemargin, sklearn.svm)
    )
    assert set(theirs.get_params()) <= set(ours.get_params())
    assert_array_equal(ours.support_, theirs.support_)
    for attribute in (
        "dual_coef_",
        "intercept_",
        "n_support_",
        "support_vectors_",
        "coef_",
        "offset_",
    ):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        if hasattr(ours, attribute):
            assert sp.issparse(getattr(ours, attribute)) == sp.issparse(getattr(theirs, attribute))
            assert_allclose(
                dense(getattr(ours, attribute)), dense(getattr(theirs, attribute)), atol=2e-3
            )
    method = "predict" if name.endswith("R") else "decision_function"
    off_margin = X * 0.9
    assert_allclose(
        getattr(ours, method)(off_margin), getattr(theirs, method)(off_margin), atol=2e-3
    )


@pytest.mark.parametrize("name", NAMES)
def test_precomputed_and_callable_kernels_match_the_built_in_one(name):
    X, y = blobs(1, [30, 30, 30], 1.5)
    kind, new = getattr(widemargin, name), X[::3] + 0.1
    method = "predict" if name.endswith("R") else "decision_function"
    expected = getattr(kind(gamma=1.0, tol=1e-8).fit(X, y), method)(new)
    custom = kind(kernel=gram, tol=1e-8).fit(X, y)
    assert_allclose(getattr(custom, method)(new), expected, atol=1e-5)
    precomputed = kind(kernel="precomputed", tol=1e-8).fit(gram(X, X), y)
    assert_allclose(getattr(precomputed, method)(gram(new, X)), expected, atol=1e-5)


def test_a_precomputed_kernel_is_split_on_both_axes():
    X, y = blobs(1, [30, 30], 1)
    scores = cross_val_score(SVC(kernel="precomputed"), gram(X, X), y)
    assert_array_equal(scores, cross_val_score(SVC(gamma=1.0), X, y))


def test_a_callable_kernel_takes_strings():
    def shared_letters(a, b):
        return [[len(set(p) & set(q)) for q in b] for p in a]

    model = SVC(kernel=shared_letters).fit(["abc", "bca", "cab", "xyz", "zy", "yx"], [*"aaaxxx"])
    assert model.predict(["ba", "xz"]).tolist() == ["a", "x"]


def test_feature_names_are_kept_and_checked():
    X, y = blobs(2, [20, 20], 2)
    model = SVC().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pd.DataFrame(X, columns=["b", "a"]))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_weights_are_routed_through_a_pipeline():
    X, y = blobs(3, [40, 40], 1)
    weights = 1 + 9 * y
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, SVC().set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=weights)
    assert_array_equal(pipeline[-1].support_, SVC().fit(scaler.transform(X), y, weights).support_)


@pytest.mark.parametrize(
    "wrapper",
    [
        CalibratedClassifierCV(SVC()),
        BaggingClassifier(SVC(probability=True), random_state=0),
        GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 10]}, n_jobs=-1),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_meta_estimators(wrapper):
    X, y = blobs(4, [30, 30, 30], 4)
    assert wrapper.fit(X, y).score(X, y) > 0.97


def test_a_joblib_worker_takes_only_its_share_of_the_cores():
    assert Parallel(n_jobs=-1)(delayed(usable_cores)() for _ in range(2)) == [1, 1]


@pytest.mark.parametrize("name", NAMES)
def test_warm_start_saves_work_and_keeps_the_answer(name):
    X, y = blobs(5, [150, 150], 1)
    model = getattr(widemargin, name)(warm_start=True).fit(X, y)
    cold_steps, objective = np.sum(model.n_iter_), model.objective_
    assert np.sum(model.fit(X, y).n_iter_) < cold_steps / 10
    assert model.objective_ == pytest.approx(objective, rel=1e-4)
    other = blobs(6, [60, 80, 50], 1)
    assert model.fit(*other).objective_ == pytest.approx(
        sklearn.clone(model).fit(*other).objective_, rel=1e-3
    )


def test_a_pickled_model_predicts_identically():
    X, y = blobs(7, [30, 30, 30], 1)
    model = SVC(probability=True).fit(X, y)
    expected = model.predict_proba(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)


@pytest.mark.parametrize("name", NAMES)
def test_takes_the_parameters_of_its_namesake(name):
    X, y = blobs(8, [30, 30], 4)
    theirs = getattr(sklearn.svm, name)().fit(X, y)
    ours = getattr(widemargin, name)(**theirs.get_params()).fit(X, y)
    assert np.isclose(ours.predict(X), theirs.predict(X), atol=0.01).mean() > 0.9
    assert not hasattr(ours, "predict_proba")
    assert ours.model_.sigmoids is None
