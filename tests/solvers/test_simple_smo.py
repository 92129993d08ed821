import numpy as np
import pytest
from oracle import blobs
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC
from widemargin.solvers import SimpleSMO
from widemargin.solvers.textbook.simple_smo import sweep

X, Y = blobs(0, [60, 60], 1.0)


def test_the_objective_keeps_its_half():
    # α = (½, ½) and w = 1, so ½‖w‖² − Σα = −½. Without the half it would be 0.
    model = SVC(kernel="linear", solver="simple-smo", random_state=0).fit([[-1], [1]], [0, 1])
    assert model.history_["objective"][-2:] == pytest.approx([-0.5, -0.5])


def test_the_intercept_is_added():
    model = SVC(kernel="linear", solver="simple-smo", random_state=0).fit([[3], [5]], [0, 1])
    assert model.intercept_ == pytest.approx([-4])
    assert model.decision_function([[3], [4], [5]]) == pytest.approx([-1, 0, 1])


@pytest.mark.parametrize(
    ("C", "b"),
    [([9.0, 0.25], 1 + 0.5 * 3), ([0.25, 9.0], -1 + 0.5 * 5), ([0.25, 0.25], 2.0)],
    ids=["first candidate", "second candidate", "their mean"],
)
def test_the_running_intercept_puts_the_free_row_on_the_margin(C, b):
    x, y, alpha = np.array([3.0, 5.0]), np.array([1.0, -1.0]), np.zeros(2)
    errors, partners = -y, np.array([1, 1])  # Only the first row takes a step.
    assert sweep(np.outer(x, x), y, np.array(C), alpha, errors, 0.0, partners, 1e-3) == (1, b)
    assert alpha.tolist() == [0.25, 0.25]  # so w = −½
    assert errors == pytest.approx(-0.5 * x + b - y)


def test_it_records_each_sweep_and_stops_after_ten_idle_ones():
    model = SVC(solver="simple-smo", random_state=0).fit(X, Y)
    objective = model.history_["objective"]
    assert len(objective) == model.n_iter_[0]
    assert (np.diff(objective) <= 1e-10).all()
    assert len(set(objective[-11:-1])) == 1
    assert objective[-12] > objective[-11]


def test_the_default_limit_is_5000_sweeps():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(C=1e9, kernel="linear", solver=SimpleSMO(random_state=0)).fit(X, Y)
    assert model.n_iter_.tolist() == [5000]


def test_it_refuses_a_matrix_that_does_not_fit():
    with pytest.raises(ValueError, match=r"0\.1099 MB here.*raise cache_size"):
        SVC(solver="simple-smo", cache_size=0.1).fit(X, Y)
