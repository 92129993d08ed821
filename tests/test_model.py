import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs, gram

from widemargin import SVC


@pytest.mark.parametrize("classes", [2, 3])
def test_screening_in_float32_changes_no_class(classes):
    X, y = blobs(0, [200] * classes, 1)
    model = SVC(C=1000, gamma=0.5).fit(X, y)
    # Bisect between rows of different classes, to well inside float32's rounding.
    low, high = X[:200], X[-200:]
    for _ in range(30):
        middle = (low + high) / 2
        same = (exact_classes(model, middle) == exact_classes(model, low))[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    points = np.r_[low, high]
    assert_array_equal(model.predict(points), exact_classes(model, points))


def exact_classes(model, X):
    values = model.decision_function(X)
    return values > 0 if values.ndim == 1 else values.argmax(axis=1)


def test_long_input_is_float64_accurate_across_chunks():
    X, y = blobs(1, [40, 40], 1, d=300)
    model, new = SVC(gamma=0.003).fit(X, y), blobs(2, [9000], 0, d=300)[0]
    expected = gram(new, model.support_vectors_, gamma=0.003) @ model.dual_coef_[0]
    assert_allclose(model.decision_function(new), expected + model.intercept_, atol=1e-12)
    new[8000, 5] = np.nan
    with pytest.raises(ValueError, match="row 8000"):
        model.predict(new)


def test_a_row_beyond_float32_gets_the_intercept():
    X, y = blobs(3, [300, 200], 1)
    model = SVC(gamma=0.5).fit(X, y)
    far = np.r_[X, [[1e40, -1e40]]]
    assert model.decision_function(far)[-1] == pytest.approx(model.intercept_[0])
    assert_array_equal(model.predict(far), model.decision_function(far) > 0)
