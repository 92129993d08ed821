"""Labels of any kind, ownership of arrays, and errors that name their cause."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from oracle import blobs
from sklearn.exceptions import NotFittedError

from widemargin import SVC, SVR, NuSVC

X, y = blobs(0, [20, 20], 4, d=12)


@pytest.mark.parametrize(
    "labels", [["b", "a"], [-5, 10**12], [True, False], [2.0, 1.0], np.array(["é", "007"], object)]
)
def test_labels_come_back_as_they_were_given(labels):
    given = np.asarray(labels)[y]
    predicted = SVC().fit(X, given).predict(X)
    assert predicted.dtype == given.dtype
    assert_array_equal(predicted, given)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_the_model_owns_its_data(kernel, container):
    data, labels = container(X), y.copy()
    model = SVC(kernel=kernel).fit(data, labels)
    assert (data != X).sum() == 0
    data *= 0
    labels[:] = 7
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "rbf + linear"])
@pytest.mark.parametrize("gamma", ["scale", 1.0])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused(kernel, gamma, container, bad, word):
    spoiled, model = X.copy(), SVC(kernel=kernel, gamma=gamma).fit(X, y)
    spoiled[13, 2] = bad
    for call in (model.predict, model.decision_function, lambda data: model.fit(data, y)):
        with pytest.raises(ValueError, match=f"{word}, first in row 13"):
            call(container(spoiled))


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (X[:0], y[:0], "0 sample"),
        (X[:, :0], y, "0 feature"),
        (X[:, 0], y, "Expected 2D"),
        (X, y[1:], "inconsistent numbers of samples: 40 and 39"),
        (X, 0 * y, "got 1 class"),
        (X, y + 0.5, "continuous"),
        (X, np.where(y, np.nan, 0), "y contains NaN"),
        (X * 1e200, y, "too large"),
    ],
)
def test_bad_data_is_refused(data, labels, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit(data, labels)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(C=0), "C must be a number above 0"),
        (SVC(C="1"), "C must be"),
        (SVC(C=np.nan), "C must be"),
        (SVC(gamma=-1), "gamma must be"),
        (SVC(gamma="big"), "gamma must be"),
        (SVC(kernel="rfb"), "known kernels are linear.*rbf"),
        (SVC(kernel=3), "kernel must be"),
        (SVC(kernel="poly", degree=2.5), "degree must be"),
        (SVC(kernel="precomputed"), "square matrix"),
        (SVC(kernel=lambda a, b: a), "should return a matrix of shape"),
        (SVC(solver="fast"), "Unknown solver.*smo"),
        (SVC(solver="interior-point"), "needs kernel='linear'"),
        (SVC(tol=0), "tol must be"),
        (SVC(max_iter=-2), "max_iter must be"),
        (SVC(cache_size=0), "cache_size must be"),
        (SVC(n_threads=0), "n_threads must be"),
        (SVC(time_limit=-1), "time_limit must be"),
        (SVC(device="tpu"), "Unknown device"),
        (SVC(class_weight={5: 2}), r"class_weight names \[5\]"),
        (SVC(decision_function_shape="all"), "decision_function_shape"),
        (NuSVC(nu=0), "nu must be"),
        (SVR(epsilon=-1), "epsilon must be"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_predicting_needs_a_fit_and_the_same_width():
    with pytest.raises(NotFittedError):
        SVC().predict(X)
    with pytest.raises(ValueError, match=r"X has 11 features.*expecting 12"):
        SVC().fit(X, y).predict(X[:, 1:])
