from pathlib import Path

import numpy as np
import pytest

from widemargin import SVR
from widemargin.auto.targets import with_target_scaling
from widemargin.io.libsvm.models import model_blocks
from widemargin.io.libsvm.ranges import range_file
from widemargin.io.onnx import Scaling
from widemargin.tables.libsvm.data import read_libsvm


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.75", "-y 0 10"])
@pytest.mark.parametrize("data", ["real", "counts"])
def test_writes_libsvms_bytes(ours, theirs, flags, data):
    Path("counts").write_text("+1 1:2 2:5 4:0\n0.1 2:5 3:1\n-1 1:4 2:5 9:3\n")
    assert ours(f"scale {flags} -s a {data}").out == theirs(f"scale {flags} -s b {data}").out
    assert Path("a").read_text() == Path("b").read_text()
    restored = ours("scale -l 0.5 -r b real.t")
    assert restored.out == theirs("scale -l 0.5 -r a real.t").out
    assert "feature index 5 " in restored.err


def test_keeps_index_0_and_the_values_after_qid(ours):
    Path("data").write_text("# note\n1 qid:1 0:2 1:1\n2 qid:1 0:4\n3 1:2\n")
    Path("new").write_text("1 0:8\n")
    assert ours("scale -s range data").out == "1 \n2 0:1 1:-1 \n3 0:-1 1:1 \n"
    assert ours("scale -r range new").out == "1 0:3 1:-1 \n"


def test_an_exported_model_predicts_the_same_behind_libsvms_programs(theirs):
    train, test = (read_libsvm(Path(name).read_bytes(), name) for name in ("real", "real.t"))
    scaling = Scaling(np.array([1.0, -2, 0, 0]), np.array([2.0, 1, 0.5, 3]))
    X, new = ((d.rows.toarray()[:, 1:5] - scaling.offsets) / scaling.scales for d in (train, test))
    fitted = SVR().fit(X, train.labels)
    Path("m").write_bytes(b"".join(model_blocks(with_target_scaling(fitted.model_, 10, 2))))
    Path("range").write_bytes(range_file(scaling.offsets, scaling.scales))
    Path("scaled").write_text(theirs("scale -r range real.t").out)
    theirs("predict scaled m out")
    assert np.loadtxt("out") == pytest.approx(10 + 2 * fitted.predict(new), abs=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "missing"),
        ("-l 1 two", "must be below"),
        ("-y 1 0 two", "must be below"),
        ("-s a -r b two", "cannot be used together"),
        ("-r absent two", "can't open file absent"),
        ("-r two two", "the letter x"),
        ("-s two two", "is also an input"),
        ("two scaled", "> scaled"),
    ],
)
def test_mistakes_exit_with_1(ours, line, message):
    outcome = ours(f"scale {line}")
    assert outcome.status == 1
    assert message in outcome.err
