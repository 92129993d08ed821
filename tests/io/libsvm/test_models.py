import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.io.libsvm.models import is_libsvm_model, model_blocks, read_model
from widemargin.tables.libsvm.data import read_libsvm

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=(200, 3))
Y = RANDOM.integers(0, 4, len(X))

# The outputs are x1, x2 and x3, for the pairs (7, 2), (7, 5) and (2, 5).
THREE = b"""svm_type c_svc
kernel_type linear
nr_class 3
total_sv 3
rho 0 0 0
label 7 2 5
nr_sv 2 1 0
SV
1 0 1:1
0 1 2:1
0 1 3:1
"""
BELL = b"svm_type nu_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n1 2:1 \n"


def write_model(model):
    return b"".join(model_blocks(model))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "2.5 * rbf", "precomputed"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, OneClassSVM, SVR, NuSVR])
def test_what_is_written_reads_back_equal(kind, kernel):
    rows, new = (X @ X.T, NEW @ X.T) if kernel == "precomputed" else (X, NEW)
    labels = np.digitize(X[:, 0], [-0.4, 0.4])
    model = kind(kernel=kernel).fit(rows, labels).model_
    loaded = read_model(content := write_model(model), "m")
    assert is_libsvm_model(content)
    assert loaded.values(new) == pytest.approx(model.values(new), abs=1e-12)
    assert write_model(loaded) == content


@pytest.mark.parametrize("order", [[3, 2, 1, 0], [2, 0, 3, 1], [0, 1, 3, 2]])
def test_classes_come_back_sorted(order):
    model = SVC(probability=True, random_state=0).fit(X + Y[:, None], Y).model_
    loaded = read_model(write_model(model.reordered(np.array(order))), "m")
    assert loaded.listing.tolist() == order
    for part in ("classes", "counts", "vectors", "coefficients", "intercepts", "sigmoids"):
        assert np.array_equal(getattr(loaded, part), getattr(model, part))


def test_ties_and_zeros_go_as_in_libsvm():
    model = pickle.loads(pickle.dumps(read_model(THREE, "m")))
    rows = np.array([[1.0, -1, 1], [-1, 1, -1], [0, 0, 0], [0, 1, 1]])
    assert model.classes.tolist() == [2, 5, 7]
    assert model.predict(rows).tolist() == [7, 7, 5, 2]
    assert write_model(model).split() == THREE.replace(b"1:1", b"1:1 3:0").split()


def test_columns_that_the_file_does_not_mention():
    model = read_model(BELL, "m")
    assert model.predict(np.array([[0.0, 1, 2]])) == pytest.approx([np.exp(-4)])
    assert model.predict(sp.csr_array([[2.0]])) == pytest.approx([np.exp(-5)])
    with pytest.raises(ValueError, match="1 features, but the model uses 2"):
        model.predict(np.array([[2.0]]))


@pytest.mark.parametrize("vector", [b"2:1", b"0:0 2:1"])
@pytest.mark.parametrize(("row", "distance"), [(b"2:1", 0), (b"0:2", 5), (b"0:1 2:1 9:1", 2)])
def test_model_and_data_agree_on_indices(vector, row, distance):
    model = read_model(write_model(read_model(BELL.replace(b"2:1", vector), "m")), "m")
    rows = read_libsvm(b"0 " + row, "d").rows_from(model.first_index, model.n_features)
    assert model.predict(rows) == pytest.approx([np.exp(-distance)])


def test_a_huge_index_costs_nothing():
    model = read_model(BELL.replace(b"2:1", b"2:1 2000000000:1"), "m")
    rows = read_libsvm(b"0 2:1\n0 2000000000:3", "d").rows_from(1, model.n_features)
    assert model.predict(rows) == pytest.approx(np.exp([-1, -5]))


def test_the_width_survives_an_empty_last_column():
    model = SVC().fit(np.column_stack([X, np.zeros(len(X))]), Y).model_
    assert read_model(write_model(model), "m").n_features == 4


@pytest.mark.parametrize("kernel", [b"linear", b"rbf\ngamma 1"])
def test_models_without_vectors(kernel):
    start = b"svm_type %b\nkernel_type " + kernel + b"\ntotal_sv 0\n"
    one = start % b"c_svc" + b"nr_class 1\nrho\nlabel 4\nnr_sv 0\nSV\n"
    assert read_model(write_model(read_model(one, "m")), "m").predict(NEW[:2]).tolist() == [4, 4]
    flat = start % b"epsilon_svr" + b"nr_class 2\nrho -3\nSV\n"
    assert read_model(flat, "m").predict(NEW[:2]).tolist() == [3, 3]
    empty = start % b"one_class" + b"nr_class 2\nrho inf\nSV\n"
    assert read_model(empty, "m").predict(NEW[:2]).tolist() == [-1, -1]


@pytest.mark.parametrize(
    "encode",
    [lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.strip().encode("utf-16")],
)
def test_reads_a_model_saved_on_windows(encode):
    content = encode(THREE.decode())
    assert is_libsvm_model(content)
    assert write_model(read_model(content, "m")) == write_model(read_model(THREE, "m"))


@pytest.mark.parametrize(
    "classes", [["a", "b"], ["1", "1.0"], [0.5, 1], [0, 2**31], np.array([1, 2], "datetime64[ns]")]
)
def test_refuses_classes_that_it_cannot_hold(classes):
    with pytest.raises(ValueError, match="distinct 32-bit integers"):
        write_model(replace(SVC().fit(X, Y % 2).model_, classes=np.array(classes)))


@pytest.mark.parametrize("kernel", ["laplacian", "rbf + linear", lambda a, b: a @ b.T])
def test_refuses_kernels_that_it_cannot_hold(kernel):
    with pytest.raises(ValueError, match="cannot hold the kernel"):
        write_model(SVC(kernel=kernel).fit(X, Y).model_)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"c_svc", b"svc", "line 1: svm_type must be one of"),
        (b"linear", b"rbf", "no line gamma"),
        (b"rho 0 0 0", b"rho 0 0", "line 5: rho must be 3 finite"),
        (b"rho 0 0 0", b"rho 0 nan 0", "line 5: rho must be 3 finite"),
        (b"7 2 5", b"7 2 7", "line 6: the labels must differ"),
        (b"2 1 0", b"4 -1 0", "line 7: nr_sv must be counts"),
        (b"SV\n", b"probA 1 1 1\nSV\n", "no line probB"),
        (b"SV\n", b"", "line 8: a LIBSVM model does not have '1' here"),
        (b"0 1 2:1", b"0 2:1", "line 10: a row must start with 2 numbers"),
        (b"0 1 3:1\n", b"", "2 support vectors, but promises 3"),
        (b"0 1 3:1\n", b"0 1 ", "cut short"),
    ],
)
def test_names_the_damage(old, new, message):
    with pytest.raises(ValueError, match=message):
        read_model(THREE.replace(old, new), "m")


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(
    st.sampled_from(
        [THREE, BELL, THREE.replace(b"linear", b"precomputed").replace(b" 1:", b" 0:")]
    ),
    st.integers(0, len(THREE)),
    st.sampled_from([0, 1, 2, 10, 1000]),
    st.binary(max_size=3) | st.text("0123456789-.e: \n", max_size=4).map(str.encode),
)
def test_a_cut_or_altered_file_gives_an_error_or_a_valid_model(content, place, cut, noise):
    try:
        model = read_model(content[:place] + noise + content[place + cut :], "m.model")
    except ValueError as error:
        message = str(error)
    else:
        message = "m.model"
        assert np.isfinite(model.predict(sp.eye_array(2, model.n_features, format="csr"))).all()
    assert message.startswith("m.model")


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_blocks_may_end_on_any_line(kernel, monkeypatch):
    whole = write_model(SVC(kernel=kernel).fit(X @ X.T, Y).model_)
    monkeypatch.setattr("widemargin.io.libsvm.models._BLOCK", 1)
    monkeypatch.setattr("widemargin.io.libsvm.models._CHARACTERS", 1)
    assert write_model(read_model(whole, "m")) == whole
    with pytest.raises(ValueError, match="line 11: a row must start"):
        read_model(THREE.replace(b"0 1 3:1", b"0 3:1"), "m")
