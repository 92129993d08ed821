import numpy as np
import pytest
import scipy.sparse as sp

from widemargin import load, save
from widemargin.files.atomic import replacing

START = "svm_type c_svc\nkernel_type rbf\ngamma 1\n"


def test_a_loaded_model_takes_rows_of_another_width(tmp_path):
    rest = "nr_class 2\ntotal_sv 1\nrho 0\nlabel 1 -1\nnr_sv 1 0\nSV\n1 2:1\n"
    (tmp_path / "m").write_text(START + rest)
    fitted = load(tmp_path / "m")
    assert fitted.decision_function([[0, 1, 2]]) == pytest.approx([np.exp(-4)])
    assert fitted.decision_function(sp.csr_array([[2]])) == pytest.approx([np.exp(-5)])


def test_a_model_of_one_class_survives_json(tmp_path):
    (tmp_path / "m").write_text(START + "nr_class 1\ntotal_sv 0\nrho\nlabel 3\nnr_sv 0\nSV\n")
    save(load(tmp_path / "m"), tmp_path / "m.json")
    assert load(tmp_path / "m.json").predict([[1.0]]).tolist() == [3]


def test_standard_output_is_written_and_not_replaced(capfd):
    print("before")
    with replacing("/dev/stdout") as stream:
        stream.write(b"rows\n")
    print("after")
    assert capfd.readouterr().out == "before\nrows\nafter\n"
