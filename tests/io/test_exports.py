import errno
import os

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import widemargin as wm
from widemargin.io.libsvm.ranges import read_ranges

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(60, 4)) * [1, 0, 100, 0.01] + [0, 5, 1000, 0]
Y = 500 + 30 * np.sin(ROWS[:, 0]) + ROWS[:, 2] / 10
NEW = ROWS[:10] * 1.01  # Its constant column has changed, which must not matter.
BLANKS = np.where(np.arange(240).reshape(60, 4) == 2, np.nan, ROWS)
CASES = {
    "dense": (ROWS, {}),
    "blanks": (BLANKS, {}),
    "sparse": (sp.csr_array(ROWS), {}),
    "unscaled": (ROWS, {"scale": False}),
    "described": (ROWS, {"kernel": "rbf()"}),
}


def trained(case):
    rows, settings = CASES[case]
    return wm.AutoSVR(C=10, gamma=0.2, epsilon=0.1, cv=0, **settings).fit(rows, Y)


@pytest.mark.parametrize("case", CASES)
def test_libsvm_model_and_range_file_predict_the_same(case, tmp_path):
    with pytest.warns(UserWarning, match=r"svm-scale -r .*m\.range"):
        wm.save(model := trained(case), tmp_path / "m", "libsvm")
    ranges = read_ranges((tmp_path / "m.range").read_bytes(), "m.range")
    scaled = ranges.scaled_rows(sp.csr_array(np.pad(NEW, ((0, 0), (1, 0)))))[:, 1:]
    assert_allclose(wm.load(tmp_path / "m").model_.predict(scaled), model.predict(NEW), rtol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_onnx_takes_the_raw_columns(case, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    wm.save(model := trained(case), tmp_path / "m.onnx", "onnx")
    rows = (BLANKS if case == "blanks" else NEW).astype(np.float32)
    got = runtime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": rows})[0]
    assert_allclose(got, model.predict(rows), rtol=1e-6)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.filterwarnings("ignore:It takes")
@pytest.mark.parametrize("scaled", [True, False])
@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_full_disk_at_any_step_leaves_the_old_export(call, scaled, tmp_path, monkeypatch):
    wm.save(trained("sparse"), tmp_path / "m", "libsvm")
    before, real = contents(tmp_path), getattr(os, call)
    model, calls, failing = trained("dense") if scaled else wm.SVR().fit(ROWS, Y), 0, 0

    def fail(*arguments):
        nonlocal calls
        if (calls := calls + 1) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, call, fail)
    while contents(tmp_path) == before:
        calls, failing = 0, failing + 1
        try:
            wm.save(model, tmp_path / "m", "libsvm")
        except OSError:
            assert contents(tmp_path) == before
    assert failing > 1
    assert contents(tmp_path).keys() == ({"m", "m.range"} if scaled else {"m"})
    assert not contents(tmp_path).items() & before.items()


def test_a_range_file_of_no_earlier_export_is_kept(tmp_path):
    (tmp_path / "m.range").write_text("x\n-1 1\n1 0 5\n")
    wm.save(wm.SVR().fit(ROWS, Y), tmp_path / "m", "libsvm")
    assert contents(tmp_path).keys() == {"m", "m.range"}
