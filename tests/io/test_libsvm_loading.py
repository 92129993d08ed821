import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_digits

from widemargin import SVC, load, save
from widemargin.cli.libsvm.train import main as train
from widemargin.io.atomic import replacing

START = "svm_type c_svc\nkernel_type rbf\ngamma 1\n"
ONE_VECTOR = "nr_class 2\ntotal_sv 1\nrho 0\nlabel 1 -1\nnr_sv 1 0\nSV\n"


def test_a_loaded_model_takes_rows_of_another_width(tmp_path):
    (tmp_path / "m").write_text(START + ONE_VECTOR + "1 2:1\n")
    assert load(tmp_path / "m").decision_function(sp.csr_array([[2]])) == pytest.approx(np.exp(-5))
    for first, distance in ((0, 2), (1, 4)):
        save(load(tmp_path / "m", first_index=first), tmp_path / "m.json")
        values = load(tmp_path / "m.json").decision_function([[0, 1, 2]])
        assert values == pytest.approx([np.exp(-distance)])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_asks_for_the_first_index_where_the_file_does_not_show_it(layout, tmp_path):
    X, y = load_digits(return_X_y=True)  # Column 0 is empty.
    data, model, again = (str(tmp_path / name) for name in ("data", "m", "m.json"))
    dump_svmlight_file(X, y, data)
    assert train(["-q", "-g", "0.001", data, model]) == 0
    save(load(model), again)
    for path in (model, again):
        with pytest.raises(ValueError, match=r"load\(path, first_index=0\)"):
            load(path).score(layout(X), y)
        assert load(path, first_index=0).score(layout(X), y) > 0.998
        assert load(path).score(layout(X[:, 1:]), y) > 0.998


@pytest.mark.parametrize("zero_based", [False, True])
def test_our_trainer_keeps_end_indices_that_no_support_vector_has(zero_based, tmp_path):
    X, y = np.array([[0, -1, 0], [0, 1, 0], [1, 9, 1.0]]), [0, 1, 1]
    data, model = str(tmp_path / "data"), str(tmp_path / "m")
    dump_svmlight_file(X, y, data, zero_based=zero_based)
    assert train(["-q", "-t", "0", data, model]) == 0
    assert load(model).decision_function(X) == pytest.approx([-1, 1, 9])


def test_a_sparse_model_takes_a_first_index(tmp_path):
    (tmp_path / "m").write_text(START + ONE_VECTOR + "1 99:1\n")
    row = sp.eye_array(100, format="csr")[[99]]
    assert load(tmp_path / "m", first_index=0).decision_function(row) == pytest.approx([1])


def test_refuses_a_first_index_that_cannot_be_right(tmp_path):
    (tmp_path / "m").write_text(START + ONE_VECTOR + "1 0:1\n")
    save(SVC().fit([[0], [1]], [0, 1]), tmp_path / "m.json")
    for name, first, message in (
        ("m", 1, "has index 0"),
        ("m", 2, "0 or 1"),
        ("m.json", 0, "not a"),
    ):
        with pytest.raises(ValueError, match=message):
            load(tmp_path / name, first_index=first)


@pytest.mark.parametrize(("old", "new"), [("SV\n1", "SV\n1e308"), ("rho 0", "rho 1e308")])
def test_refuses_a_model_that_would_overflow(old, new, tmp_path):
    (tmp_path / "m").write_text((START + ONE_VECTOR + "1 1:1\n").replace(old, new))
    with pytest.raises(ValueError, match=r"m is damaged.*overflow"):
        load(tmp_path / "m")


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
