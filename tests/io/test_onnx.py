from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.auto.targets import with_target_scaling
from widemargin.io.onnx import Scaling, write_onnx

onnx = pytest.importorskip("onnx")

RANDOM = np.random.default_rng(0)
X, NEW = (RANDOM.normal(size=(rows, 4)).astype(np.float32).astype(float) for rows in (90, 400))
NOISE = RANDOM.integers(0, 4, len(X))
TARGET = X[:, 0] - X[:, 1] ** 2
KERNELS = [
    "linear",
    "rbf",
    "poly",
    "sigmoid(0.05, -0.5)",
    "laplacian",
    "0.5 * rbf(0.3) + linear * laplacian(0.1) + laplacian",
]


def run(model, rows, scaling=None, dtype=np.float32):
    content = write_onnx(model, scaling)
    onnx.checker.check_model(content, full_check=True)
    session = pytest.importorskip("onnxruntime").InferenceSession(content)
    assert [port.name for port in session.get_inputs()] == ["X"]
    names = [port.name for port in session.get_outputs()]
    assert names[0] == "prediction"
    return dict(zip(names, session.run(None, {"X": rows.astype(dtype)}), strict=True))


def close(values):
    return pytest.approx(values, rel=2e-7, abs=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("probability", [False, True])
def test_classifiers(kernel, classes, probability):
    labels = (np.digitize(X[:, 0] + NOISE / 3, [0, 0.5, 1])) * classes // 4
    fitted = SVC(kernel=kernel, probability=probability, random_state=0).fit(X, labels)
    outputs = run(fitted.model_, NEW)
    assert outputs["prediction"].tolist() == fitted.predict(NEW).tolist()
    assert outputs["decision"] == close(fitted.decision_function(NEW))
    assert ("probabilities" in outputs) == probability
    if probability:
        assert outputs["probabilities"] == close(fitted.predict_proba(NEW))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", [SVR, NuSVR, OneClassSVM])
def test_regressors_and_one_class_models(kernel, kind):
    fitted = kind(kernel=kernel).fit(X, TARGET)
    outputs = run(fitted.model_, NEW)
    assert outputs["prediction"] == close(fitted.predict(NEW))
    if kind is OneClassSVM:
        assert outputs["decision"] == close(fitted.decision_function(NEW))


def test_each_rule_for_tied_votes():
    ours = NuSVC().fit(X, NOISE).model_
    first = replace(ours, break_ties=False)
    models = [ours, first, replace(first, listing=np.array([2, 0, 3, 1]))]
    answers = [model.predict(NEW).tolist() for model in models]
    assert answers[0] != answers[1] != answers[2]
    assert [run(model, NEW)["prediction"].tolist() for model in models] == answers


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["café", "tea"]),
        np.array(["a", "b"], object),
        np.array([3, 2**40], object),
        np.array([False, True]),
        np.array([-1.0, 1.0]),
        np.array([1, 7], np.int8),
        np.array([1, 7], np.uint8),
    ],
)
def test_labels_keep_their_values(classes):
    model = replace(SVC().fit(X, X[:, 0] > 0).model_, classes=classes)
    assert run(model, NEW)["prediction"].tolist() == model.predict(NEW).tolist()


def test_sparse_precomputed_and_empty_models():
    sparse = SVC().fit(sp.csr_matrix(X * (X > 0)), NOISE)
    assert run(sparse.model_, NEW)["decision"] == close(sparse.decision_function(NEW))
    given, rows = SVC(kernel="precomputed").fit(X @ X.T, NOISE), (NEW @ X.T).astype(np.float32)
    assert run(given.model_, rows)["decision"] == close(given.decision_function(rows.astype(float)))
    constant = SVR().fit(X, np.full(len(X), 7.0))
    assert run(constant.model_, NEW)["prediction"] == close(np.full(len(NEW), 7.0))


def test_scaling_and_blanks():
    scaling = Scaling(
        np.array([1.0, -2, 30]), np.array([2.0, 1, 5]), np.full(3, 9.0), np.array([1])
    )
    rows = NEW[:, :3].copy()
    rows[::3, 1] = np.nan
    filled = (np.nan_to_num(rows, nan=9) - scaling.offsets) / scaling.scales
    fitted = SVR(gamma=0.01).fit(X, TARGET)
    expected = 100 + 3 * fitted.predict(np.column_stack([filled, np.isnan(rows[:, 1])]))
    model = with_target_scaling(fitted.model_, 100, 3)
    assert run(model, rows, scaling)["prediction"] == close(expected)


def test_a_column_that_float32_would_blur_makes_the_input_float64():
    offsets = np.array([1.7e9, 0, 0, 0])
    raw, scaled = (SVR(gamma=0.3).fit(rows, TARGET) for rows in (X + offsets, X))
    outputs = run(raw.model_, NEW + offsets, dtype=np.float64)
    assert outputs["prediction"] == close(raw.predict(NEW + offsets))
    outputs = run(scaled.model_, NEW + offsets, Scaling(offsets, np.ones(4)), np.float64)
    assert outputs["prediction"] == close(scaled.predict(NEW + offsets - offsets))


def test_refuses_what_it_cannot_hold():
    with pytest.raises(ValueError, match="cannot be exported"):
        write_onnx(SVC(kernel=lambda a, b: a @ b.T).fit(X, NOISE).model_)
    model = SVC().fit(X, NOISE).model_
    wide = sp.csr_array((len(model.support), 10**7))
    with pytest.raises(ValueError, match="over 2 GB"):
        write_onnx(replace(model, vectors=wide, n_features=10**7))
