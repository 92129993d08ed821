import json
import pickle
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import widemargin as wm
from widemargin.auto.estimators import AutoOneClass
from widemargin.io.models import estimator_of
from widemargin.kernels import RBF, Linear
from widemargin.model import Model

RELEASED = Path(__file__).parent / "version-1"
CODES = np.arange(24) % 3
ROWS = np.round(np.sin(np.arange(72.0) ** 2).reshape(24, 3) + 1.5 * np.eye(3)[CODES], 2)
WORDS, HEIGHTS = np.array(["ash", "007", "élm"])[CODES], ROWS @ [10, 20, 30]
SPARSE = sp.csr_array(np.where(ROWS > 0.5, ROWS, 0))
TABLE = pd.DataFrame(
    {
        "id": [f"r{k}" for k in range(24)],
        "a": np.where(np.arange(24) == 4, np.nan, ROWS[:, 0]),
        "b": ROWS[:, 1],
        "side": np.where(ROWS[:, 2] > 0.5, "left", "right"),
        "on": pd.date_range("2020-01-01", periods=24),
    }
)
KINDS = {
    "svc": (wm.SVC(probability=True, random_state=0, class_weight={"ash": 2}), ROWS, WORDS),
    "svc-sparse": (wm.SVC(C=np.inf, kernel=0.5 * RBF(2.0) + Linear()), SPARSE, CODES),
    "svc-precomputed": (wm.SVC(kernel="precomputed"), ROWS @ ROWS.T, CODES == 0),
    "nu-svc": (wm.NuSVC(kernel="poly"), TABLE[["b"]].assign(c=ROWS[:, 2]), CODES),
    "svr": (wm.SVR(C=10), ROWS.astype(np.float32), HEIGHTS),
    "nu-svr": (wm.NuSVR(kernel="linear"), ROWS, HEIGHTS),
    "one-class": (wm.OneClassSVM(nu=0.3), ROWS, None),
    "tuned": (wm.Tuned(wm.SVC(), {"C": [1, 10]}), ROWS, WORDS),
    "one-vs-one": (wm.OneVsOne(wm.SVC(probability=True, random_state=0)), ROWS, WORDS),
    "one-vs-rest": (wm.OneVsRest(wm.Tuned(wm.SVC(), {"C": [1, 10]})), ROWS, WORDS),
    "auto-svc": (wm.AutoSVC(budget=4, keep="b", machine=wm.NuSVC(tol=1e-4)), TABLE, WORDS),
    "auto-svc-sparse": (wm.AutoSVC(budget=4), SPARSE, CODES),
    "auto-svr": (wm.AutoSVR(budget=4), TABLE, HEIGHTS),
    "auto-one-class": (AutoOneClass(nu=0.3), TABLE, None),
}


@cache
def fitted(kind):
    learner, X, y = KINDS[kind]
    return clone(learner).fit(X, y)


def answers(model, kind):
    methods = [m for m in ("predict", "decision_function", "predict_proba") if hasattr(model, m)]
    # A one-class model's own support vectors lie on its edge, where rounding picks the side.
    X = KINDS[kind][1] if kind.startswith("auto") else KINDS[kind][1] * 0.9
    return {m: getattr(model, m)(X[:8]) for m in methods[kind == "auto-one-class" :]}


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_or_pickled_model_predicts_identically(kind, tmp_path):
    wm.save(model := fitted(kind), tmp_path / "m.json")
    loaded = wm.load(tmp_path / "m.json")
    wm.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "m.json").read_bytes()
    for twin in (loaded, pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(loaded))):
        for method, values in answers(model, kind).items():
            assert_array_equal(answers(twin, kind)[method], values, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_version_1_still_predict_the_same(kind):
    """These files are never rewritten: a new format adds its own beside them."""
    expected = json.loads((RELEASED / "answers.json").read_text("utf-8"))[kind]
    got = answers(wm.load(RELEASED / f"{kind}.json"), kind)
    assert got.keys() == expected.keys()
    for method, values in got.items():
        if values.dtype.kind == "f":
            assert_allclose(values, expected[method], rtol=1e-5, atol=1e-7)
        else:
            assert values.tolist() == expected[method]


def test_a_file_of_version_2_keeps_its_schema():
    model = wm.load(RELEASED.with_name("version-2") / "auto-svc.json")
    X = {"on": ["02/11/50", "02/11/1990"], "mass": ["1,250 kg", "-9"], "at": "14:05", "zip": 2107}
    rows = model.preparation_.transform(pd.DataFrame(X))
    expected = json.loads((RELEASED.with_name("version-2") / "answers.json").read_bytes())
    assert_allclose(model.machine_.decision_function(rows), expected["auto-svc"], rtol=1e-5)
    typed = X | {"on": pd.to_datetime(["1950-11-02", "1990-11-02"]), "mass": [1.25, None]}
    assert_array_equal(model.preparation_.transform(pd.DataFrame(typed | {"at": 50700})), rows)
    assert (model.types, model.positive) == ({"zip": "category"}, "late")


def test_a_loaded_model_can_be_trained_again(tmp_path):
    wm.save(model := fitted("auto-svc"), tmp_path / "m.json")
    again = clone(wm.load(tmp_path / "m.json")).fit(TABLE, WORDS)
    assert_array_equal(again.predict_proba(TABLE), model.predict_proba(TABLE))


def test_a_file_never_says_where_to_run(tmp_path):
    document = json.loads((RELEASED / "svr.json").read_bytes())
    document["learner"]["parameters"] |= {"device": "cuda", "n_threads": 99}
    (tmp_path / "m.json").write_text(json.dumps(document))
    loaded = wm.load(tmp_path / "m.json")
    assert (loaded.device, loaded.n_threads) == ("cpu", None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_a_file_that_an_editor_saved(encoding, tmp_path):
    text = json.dumps(
        json.loads((RELEASED / "svc.json").read_bytes()), indent=2, ensure_ascii=False
    )
    (tmp_path / "m.json").write_text(text, encoding, newline="\r\n")
    assert wm.load(tmp_path / "m.json").classes_.tolist() == ["007", "ash", "élm"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"species,island\n", "not a widemargin model"),
        (pickle.dumps([1, 2]), "not a widemargin model"),
        ((RELEASED / "svc.json").read_bytes()[:-40], "damaged"),
        (b'{"format": "widemargin", "version": 3, "more": []}', "version 3, from a newer"),
        (b"[" * 1_000_000, "damaged"),
        (b'{"format": "widemargin", "version": 1, "x": ' + b'{"x": [' * 1_000_000, "damaged"),
    ],
    ids=["empty", "csv", "pickle", "cut", "newer", "nested", "nested-field"],
)
def test_refuses_what_is_not_a_model(content, message, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        wm.load(tmp_path / "m.json")


def slots(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node))[:2]:
            yield node, key
            yield from slots(node[key])


@pytest.mark.parametrize(
    "kind", ["svc", "svc-precomputed", "auto-svc", "auto-svc-sparse", "one-vs-one"]
)
def test_an_altered_file_is_refused_or_still_works(kind, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    changes = [None, -1, 0, 3, 2**30, 1e300, "", "rbf", [], [0], {}, True]
    for _ in range(250):
        document = json.loads((RELEASED / f"{kind}.json").read_bytes())
        places = list(slots(document))
        node, key = places[rng.integers(len(places))]
        if (change := rng.integers(len(changes) + 1)) < len(changes):
            node[key] = changes[change]
        else:
            del node[key]
        (tmp_path / "m.json").write_text(json.dumps(document))
        try:
            with np.errstate(all="ignore"):
                assert len(wm.load(tmp_path / "m.json").predict(KINDS[kind][1])) == 24
        except ValueError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("make", "format", "error", "message"),
    [
        (wm.SVC, "json", NotFittedError, "not fitted"),
        (lambda: fitted("svc"), "yaml", ValueError, "json, libsvm and onnx"),
        (lambda: fitted("svc"), "libsvm", ValueError, "integers"),
        (lambda: fitted("one-vs-one"), "onnx", ValueError, "several machines"),
        (lambda: fitted("auto-svr"), "libsvm", ValueError, "categories or dates in 'side', 'on'"),
        (
            lambda: wm.SVC(kernel=lambda a, b: a @ b.T).fit(ROWS, CODES),
            "json",
            ValueError,
            "pickle",
        ),
        (lambda: wm.OneVsOne(LogisticRegression()).fit(ROWS, CODES), "json", TypeError, "Logistic"),
    ],
)
def test_a_refused_save_keeps_the_old_file(make, format, error, message, tmp_path):
    (tmp_path / "m").write_text("old")
    with pytest.raises(error, match=message):
        wm.save(make(), tmp_path / "m", format)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_libsvm_model_keeps_its_order_of_classes_in_json(tmp_path):
    (tmp_path / "m").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho -1 1 -1\nlabel 7 2 5\n"
        "nr_sv 1 1 1\nSV\n0 0 1:1\n0 0 1:2\n0 0 1:3\n"
    )
    wm.save(wm.load(tmp_path / "m"), tmp_path / "m.json")
    # Each class gets one vote, and LIBSVM gives a tie to the one that it lists first.
    assert wm.load(tmp_path / "m.json").predict([[1.0]]).tolist() == [7]


@pytest.mark.parametrize("wrapper", [wm.OneVsOne, wm.OneVsRest])
def test_a_wrapper_of_regressors_loads(wrapper, tmp_path):
    fitted = wrapper(wm.SVR()).fit(ROWS, WORDS)
    wm.save(fitted, tmp_path / "model.json")
    loaded = wm.load(tmp_path / "model.json")
    assert_allclose(loaded.decision_function(ROWS), fitted.decision_function(ROWS))


@pytest.mark.parametrize("kind", ["svc", "svc-sparse", "svr", "one-vs-one", "auto-svc-sparse"])
@pytest.mark.parametrize("block", [1, 2, 7, 100])
def test_blocks_may_end_anywhere(kind, block, tmp_path, monkeypatch):
    wm.save(wm.load(RELEASED / f"{kind}.json"), tmp_path / "whole.json")
    document = json.loads(whole := (tmp_path / "whole.json").read_bytes())
    (tmp_path / "m.json").write_text(json.dumps(document, indent=1, sort_keys=True))
    monkeypatch.setattr("widemargin.io.numbers._BLOCK", block)
    wm.save(wm.load(tmp_path / "m.json"), tmp_path / "m.json")
    assert (tmp_path / "m.json").read_bytes() == whole


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = (RELEASED / "svr.json").read_bytes().strip()
    for end in range(0, len(whole), 3):
        (tmp_path / "m.json").write_bytes(whole[:end])
        with pytest.raises(ValueError, match="damaged"):
            wm.load(tmp_path / "m.json")


def peak_memory(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("format", "dtype"), [("json", np.float32), ("json", np.float64), ("libsvm", np.float64)]
)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_saving_and_loading_add_at_most_four_times_the_vectors(layout, format, dtype, tmp_path):
    wm.save(fitted("svr"), tmp_path / "m", format)  # Compiling is not counted.
    wm.load(tmp_path / "m")
    rows = np.random.default_rng(0).normal(size=(2000, 150)).astype(dtype)
    parts = np.arange(2000), np.ones((1, 2000)), np.zeros(1), np.array([2000])
    model = estimator_of(Model("epsilon_svr", RBF(1.0), 150, layout(rows), *parts))
    _, saving = peak_memory(lambda: wm.save(model, tmp_path / "m", format))
    loaded, loading = peak_memory(lambda: wm.load(tmp_path / "m"))
    size = rows.nbytes + (4 * rows.size if layout is sp.csr_array else 0)
    assert max(saving, loading) < 4 * size
    assert_array_equal(sp.csr_array(loaded.support_vectors_).toarray(), rows, strict=True)


@pytest.mark.parametrize(
    ("kind", "place", "value", "message"),
    [
        ("svc", ("coefficients", 0, 0), 1e308, "coefficients"),
        ("svc", ("intercepts", 0), -1e308, "intercepts"),
        ("svc", ("vectors", "rows", 0, 0), 1e308, "vectors"),
        ("svr", ("vectors", "rows", 0, 0), -1e39, "beyond float32"),
        ("svc-sparse", ("vectors", "values", 0), 1e200, "vectors"),
        ("svc-precomputed", ("coefficients", 0, 0), 1e308, "coefficients"),
        ("nu-svc", ("vectors", "rows", 0, 0), 1e60, "kernel overflows"),
        ("nu-svr", ("vectors", "rows", 0, 0), 1e152, "outputs overflow"),
    ],
)
def test_refuses_numbers_that_would_overflow(kind, place, value, message, tmp_path):
    document = json.loads((RELEASED / f"{kind}.json").read_bytes())
    node = document["learner"]["model"]
    for key in place[:-1]:
        node = node[key]
    node[place[-1]] = value
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=rf"m\.json is damaged.*{message}"):
        wm.load(tmp_path / "m.json")


class Contrary(wm.SVC):
    def predict(self, X):
        return 2 - super().predict(X)


class Strict(wm.SVC):
    def __init__(self, strictness=10.0):
        super().__init__(C=strictness)
        self.strictness = strictness


@pytest.mark.parametrize("format", ["json", "libsvm"])
@pytest.mark.parametrize(
    "learner",
    [Contrary(), wm.Tuned(Contrary(), {"C": [1]}), wm.AutoSVC(machine=Contrary(), budget=1)],
    ids=["alone", "tuned", "auto"],
)
def test_refuses_a_subclass_that_would_come_back_changed(learner, format, tmp_path):
    learner.fit(ROWS, CODES)
    with pytest.raises(TypeError, match="plain SVC, without its own predict"):
        wm.save(learner, tmp_path / "m", format)


def test_saves_a_subclass_that_only_sets_arguments(tmp_path):
    wm.save(model := Strict().fit(ROWS, CODES), tmp_path / "m.json")
    again = clone(wm.load(tmp_path / "m.json")).fit(ROWS, CODES)
    assert_array_equal(again.decision_function(ROWS), model.decision_function(ROWS))


@pytest.mark.parametrize("dtype", [np.dtypes.StringDType(), "timedelta64[D]", "datetime64[D]"])
def test_what_is_saved_loads_whatever_the_type_of_its_labels(dtype, tmp_path):
    wm.save(model := wm.SVC().fit(ROWS, CODES.astype(dtype)), tmp_path / "m.json")
    assert wm.load(tmp_path / "m.json").predict(ROWS).tolist() == model.predict(ROWS).tolist()
