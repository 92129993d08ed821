import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import widemargin as wm
from widemargin.libsvm.ranges import read_ranges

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
