"""Linear models in JSON files and ONNX graphs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import blobs

from widemargin import LinearSVC, LinearSVR, OneVsOne, Tuned, load, save

SAMPLE = Path(__file__).parent / "version-2" / "linear-svc.json"
X, Y = blobs(0, [20, 20, 20], 1.5, d=3)
X, WORDS = X.astype(np.float32).astype(float), np.array(["ash", "007", "élm"])[Y]
CALIBRATED = {"probability": True, "random_state": 0}
KINDS = {
    "two": lambda: LinearSVC(fit_intercept=False).fit(X, Y == 1),
    "two, calibrated": lambda: LinearSVC(**CALIBRATED).fit(X, Y % 2),
    "three": lambda: LinearSVC(multi_class="crammer_singer", class_weight={0: 2}).fit(X, Y),
    "three, calibrated": lambda: LinearSVC(**CALIBRATED).fit(X, WORDS),
    "sparse": lambda: LinearSVC("l1", C=0.05).fit(X, WORDS).sparsify(),
    "regression": lambda: LinearSVR(epsilon=0.1).fit(X, X[:, 0] + Y),
}
METHODS = {
    "prediction": "predict",
    "decision": "decision_function",
    "probabilities": "predict_proba",
}


def answers(model):
    return {key: getattr(model, name)(X) for key, name in METHODS.items() if hasattr(model, name)}


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_back_the_same_estimator(kind, tmp_path):
    save(model := KINDS[kind](), tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    assert (loaded.get_params(), loaded.gap_) == (model.get_params(), model.gap_)
    assert (type(loaded.coef_), loaded.coef_.shape) == (type(model.coef_), model.coef_.shape)
    np.testing.assert_equal(answers(loaded), answers(model))


@pytest.mark.parametrize("model", [OneVsOne(LinearSVC()), Tuned(LinearSVC(), {"C": [1, 2]})])
def test_inside_another_learner(model, tmp_path):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    save(model.fit(table, WORDS), tmp_path / "m.json")
    assert_array_equal(
        load(tmp_path / "m.json").decision_function(table), model.decision_function(table)
    )


def test_the_sample_file_means_what_the_manual_says():
    saved, model = json.loads(SAMPLE.read_bytes())["learner"]["model"], load(SAMPLE)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    values = X @ np.array(saved["vectors"]["rows"]).T + saved["intercepts"]
    slopes, offsets = np.array(saved["sigmoids"]).T
    shares = 1 / (1 + np.exp(slopes * values + offsets))
    assert_allclose(model.decision_function(table), values)
    assert_allclose(model.predict_proba(table), shares / shares.sum(axis=1, keepdims=True))
    assert model.score(table, WORDS) > 0.8


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("n_features", 4, "wrong shape"),
        ("intercepts", [0.0], "number of intercepts"),
        ("intercepts", [0.0, 1e308, 0.0], "overflow"),
        ("sigmoids", [[-1.0, 0.0]], "sigmoids"),
        ("classes", {"dtype": "str", "values": ["a"]}, "one class"),
    ],
)
def test_a_damaged_file_is_refused(field, value, message, tmp_path):
    document = json.loads(SAMPLE.read_bytes())
    document["learner"]["model"][field] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"m.json is damaged.*{message}"):
        load(tmp_path / "m.json")


def test_libsvm_has_no_such_model(tmp_path):
    with pytest.raises(ValueError, match="only weights"):
        save(KINDS["two"](), tmp_path / "m", format="libsvm")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_gives_the_same_answers(kind, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    save(model := KINDS[kind](), tmp_path / "m.onnx", format="onnx")
    onnx.checker.check_model(content := (tmp_path / "m.onnx").read_bytes(), full_check=True)
    session, expected = runtime.InferenceSession(content), answers(model)
    assert {port.name for port in session.get_outputs()} == set(expected)
    for name, values in expected.items():
        (found,) = session.run([name], {"X": X.astype(np.float32)})
        if values.dtype.kind == "f":
            assert_allclose(found, values, rtol=1e-6, strict=False)
        else:
            assert found.tolist() == values.tolist()
