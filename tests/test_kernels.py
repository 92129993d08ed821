import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import blobs, gram, true_gap
from sklearn.base import clone
from sklearn.metrics import pairwise

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save
from widemargin.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Sigmoid, parse

X, Y = blobs(0, [45, 35], 1.5, d=3)
A, B = X[:7], X[-5:]
ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def cauchy(a, b):
    return 1 / (1 - np.log(gram(a, b)))


@dataclass(frozen=True)
class Cauchy(Kernel):
    def evaluate(self, a, b):
        return cauchy(a, b)


BUILT_IN = {
    Linear(): pairwise.linear_kernel,
    RBF(): pairwise.rbf_kernel,
    RBF(sigma=0.5): lambda a, b: pairwise.rbf_kernel(a, b, gamma=2),
    Polynomial(): pairwise.polynomial_kernel,
    Polynomial(2, 0.5, 3): lambda a, b: pairwise.polynomial_kernel(a, b, 2, 0.5, 3),
    Sigmoid(): pairwise.sigmoid_kernel,
    Sigmoid(0.01, -0.1): lambda a, b: pairwise.sigmoid_kernel(a, b, 0.01, -0.1),
    Laplacian(): pairwise.laplacian_kernel,
    0.5 * RBF(1) + Linear(): lambda a, b: 0.5 * gram(a, b) + a @ b.T,
    Laplacian(1) * (RBF(1) + Linear()) * 2: lambda a, b: (
        2 * gram(a, b, "laplacian") * (gram(a, b) + a @ b.T)
    ),
}
OWN = {
    cauchy: cauchy,
    Cauchy(): cauchy,
    2 * Cauchy() + Linear(): lambda a, b: 2 * cauchy(a, b) + a @ b.T,
    cauchy * RBF(1) + cauchy: lambda a, b: cauchy(a, b) * (gram(a, b) + 1),
}


def outputs(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sp.csr_matrix, sp.coo_array])
@pytest.mark.parametrize("kernel", BUILT_IN, ids=str)
def test_values_follow_scikit_learn(kernel, form):
    expected = BUILT_IN[kernel](A, B)
    assert kernel(form(A), form(B)) == pytest.approx(expected)
    assert kernel(form(A), B) == pytest.approx(expected)


def test_small_integers_do_not_wrap():
    pixels = np.array([[200, 0], [0, 200]], np.uint8)
    assert Linear()(pixels, pixels).tolist() == [[40000, 0], [0, 40000]]


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_rbf_keeps_its_digits_far_from_the_origin(form):
    times = form([[0.0], [1.7e9], [1.7e9 + 1]])
    expected = [[1, 0, 0], [0, 1, np.exp(-1)], [0, np.exp(-1), 1]]
    assert RBF(1)(times, times) == pytest.approx(np.array(expected))


def test_laplacian_reads_only_the_sparse_columns_in_use():
    rows = sp.csr_array(([1.0, 2.0], ([0, 1], [5, 10**7 - 1])), (2, 10**7))
    assert Laplacian(1)(rows, rows)[0] == pytest.approx([1, np.exp(-3)])


def test_a_sparse_result_is_multiplied_entry_by_entry():
    kernel, rows = RBF(1) * (lambda a, b: a @ b.T), sp.csr_matrix(A)
    assert (kernel * kernel.right)(rows, rows) == pytest.approx(gram(A, A) * (A @ A.T) ** 2)


def test_kernels_compose_as_numbers_do():
    assert sum([RBF(1), Linear()]) == RBF(1) + Linear() != RBF(1) * Linear()
    assert np.float32(2) * RBF(1) == RBF(1) * 2 == parse("2 * RBF(gamma=1)")


POSITIVE = st.floats(1e-300, 1e300)
KERNELS = st.recursive(
    st.builds(Linear)
    | st.builds(RBF, POSITIVE | st.none())
    | st.builds(Laplacian, POSITIVE)
    | st.builds(Sigmoid, POSITIVE, st.floats(-9, 9))
    | st.builds(Polynomial, st.integers(0, 9), POSITIVE, st.floats(-9, 9)),
    lambda part: (
        st.builds(Kernel.__add__, part, part) | st.builds(Kernel.__mul__, part, part | POSITIVE)
    ),
    max_leaves=8,
)


@given(KERNELS)
@settings(derandomize=True, database=None, deadline=None)
def test_a_description_rebuilds_its_kernel(kernel):
    assert parse(str(kernel)) == kernel


def test_the_largest_kernel_can_be_read_back():
    kernel = term = Polynomial(1000, 1.2345678901234567e-100, -1.2345678901234567e-100)
    for _ in range(127):
        kernel = term + kernel
    assert parse(str(kernel)) == kernel
    with pytest.raises(ValueError, match="at most 128"):
        2 * kernel


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rfb", "known kernels are linear, poly"),
        ("print('ran')", "'print' is unknown"),
        ("rbf.gamma", "only kernels, numbers"),
        ("rbf - linear", "only kernels, numbers"),
        ("-1 * rbf", "must be positive"),
        ("rbf(sigma=0)", "must be positive"),
        ("rbf(1, sigma=1)", "not both"),
        ("rbf(gama=1)", "gama"),
        ("poly(2.5)", "whole number"),
        ("2", "it is a number"),
        ("rbf(", "never closed"),
        ("", "Cannot read"),
        pytest.param("-" * 15_000 + "1", "Cannot read", id="deep"),
        pytest.param("rbf + " * 10**4, "longer than", id="long"),
    ],
)
def test_a_bad_description_says_why(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse(text)


def test_misuse_says_why():
    with pytest.raises(ValueError, match="1 and 3 columns"):
        RBF()(A[:, :1], B)
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        RBF()(A[0], B)
    with pytest.raises(TypeError, match=r"Write Linear\(\)"):
        RBF() + Linear
    with pytest.raises(TypeError, match="Subclass Kernel"):
        type("Affine", (Linear,), {})
    with pytest.raises(ValueError, match="should return a matrix of shape"):
        SVC(kernel=lambda a, b: np.ones((2, 2))).fit(X, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("index", range(len(BUILT_IN | OWN)))
def test_every_kernel_trains_predicts_and_is_kept(index, estimator, tmp_path):
    kernel, formula = list((BUILT_IN | OWN).items())[index]
    if (kernel, estimator) == (Sigmoid(), NuSVC):
        kernel, formula = "sigmoid(0.1, 0)", lambda a, b: np.tanh(0.1 * a @ b.T)
    model = clone(estimator(kernel=kernel)).fit(X, Y)
    assert true_gap(model, X, Y, kernel=formula) <= model.tol
    expected = formula(B, X[model.support_]) @ model.dual_coef_[0] + model.intercept_
    assert outputs(model, B) == pytest.approx(expected)

    path = tmp_path / "model.json"
    if kernel in OWN:
        with pytest.raises(ValueError, match=r"has no description.*pickle"):
            save(model, path)
        assert not path.exists()
        restored = pickle.loads(pickle.dumps(model))
    else:
        save(model, path)
        restored = load(path)
    assert outputs(restored, B) == pytest.approx(expected)
    assert outputs(clone(restored).fit(X, Y), B) == pytest.approx(expected)


def test_a_subclass_of_a_built_in_kernel_keeps_its_own_formula():
    class Doubled(RBF):
        def evaluate(self, a, b):
            return 2 * super().evaluate(a, b)

    model = SVC(kernel=Doubled(1)).fit(X, Y)
    assert true_gap(model, X, Y, kernel=lambda a, b: 2 * gram(a, b)) <= model.tol


@pytest.mark.parametrize("solver", ["auto", "simple-smo", "gd", "sgd"])
def test_a_kernel_on_strings(solver):
    def shared_letters(a, b):
        return [[len(set(p) & set(q)) for q in b] for p in a]

    words = ["abba", "cab", "bad", "xyz", "zoo", "oxy"]
    model = SVC(kernel=shared_letters, solver=solver, random_state=0).fit(words, [0, 0, 0, 1, 1, 1])
    assert model.predict(["dab", "ooz"]).tolist() == [0, 1]


def test_a_users_kernel_is_never_asked_for_the_whole_matrix():
    rows, labels = blobs(0, [1500, 1500], 2.5)
    sizes = []

    def counted(a, b):
        sizes.append(len(a) * len(b))
        return gram(a, b)

    model = SVC(kernel=counted, cache_size=4).fit(rows, labels)
    assert max(sizes) < len(rows) ** 2 / 4
    assert model.objective_ == pytest.approx(SVC(gamma=1).fit(rows, labels).objective_, rel=1e-5)
