import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from widemargin.optimize import GradientDescent, StochasticGradientDescent

TRUTH = np.array([2.0, -3.0, 0.5])
X = np.random.default_rng(0).normal(size=(200, 3))
TABLE = np.column_stack([X, X @ TRUTH])
BOTH = pytest.mark.parametrize("kind", [GradientDescent, StochasticGradientDescent])


def least_squares(theta, rows):
    rows = rows.toarray() if sp.issparse(rows) else np.asarray(rows)
    return rows[:, :-1].T @ (rows[:, :-1] @ theta - rows[:, -1]) / len(rows)


@BOTH
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.DataFrame, sp.coo_array])
def test_fits_a_line(kind, form):
    start = np.zeros(3)
    found = kind(rate=0.1, iterations=300).minimize(least_squares, start, form(TABLE))
    assert found.x == pytest.approx(TRUTH, abs=1e-6)
    assert len(found.history) == 300
    assert not start.any()


def test_each_step_is_the_rate_times_the_gradient():
    found = GradientDescent(0.25, 3).minimize(lambda x, _: 2 * x, [8])
    assert found.x.tolist() == [1.0]
    assert found.history == [4.0, 2.0, 1.0]


def test_momentum_crosses_a_long_valley():
    def distance(momentum):
        descent = GradientDescent(1.0, 400, momentum)
        return abs(descent.minimize(lambda x, _: x * [1, 1e-3], [1, 1]).x).max()

    assert distance(0.0) == pytest.approx(0.999**400)
    assert distance(0.99) < 1e-3


@BOTH
def test_projection_keeps_to_the_allowed_set(kind):
    found = kind().minimize(
        lambda x, _: x - TRUTH, np.zeros(3), TABLE, project=lambda x, _: np.clip(x, -1, 1)
    )
    assert found.x == pytest.approx([1, -1, 0.5])


def test_until_ends_the_run():
    found = GradientDescent(0.5).minimize(lambda x, _: x, 1.0, until=lambda x: x < 0.2)
    assert (found.x, len(found.history)) == (0.125, 3)


def test_batches_cover_each_pass_and_reach_the_projection():
    def batches(seed):
        seen, told = [], []
        StochasticGradientDescent(0.1, 6, batch_size=4, random_state=seed).minimize(
            lambda x, rows: seen.append(rows) or x,
            1.0,
            list(range(12)),
            project=lambda x, rows: told.append(rows) or x,
        )
        assert seen == told
        return seen

    first, second = np.reshape(batches(0), (2, 12)).tolist()
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second
    assert batches(0) == batches(0) != batches(1)


def test_a_tuple_of_data_is_batched_in_step():
    found = StochasticGradientDescent(random_state=0).minimize(
        lambda theta, rows: least_squares(theta, np.column_stack(rows)), [0, 0, 0], (X, X @ TRUTH)
    )
    assert found.x == pytest.approx(TRUTH)


@BOTH
@pytest.mark.parametrize("rate", [2.001, 2.5, 1e200])
def test_divergence_names_the_rate(kind, rate):
    with pytest.raises(ValueError, match="rate=" + f"{rate:g}".replace("+", ".")):
        kind(rate, 100).minimize(lambda x, _: x, [1.0], TABLE)


def test_growing_steps_that_settle_are_not_divergence():
    away_from_a_peak = GradientDescent(0.7, 200).minimize(lambda x, _: x**3 - x, 1e-12)
    assert away_from_a_peak.x == pytest.approx(1)
    assert GradientDescent(1.9).minimize(lambda x, _: x - 1e12, 0).x == pytest.approx(1e12)


@pytest.mark.parametrize(
    "settings",
    [{"rate": 0}, {"rate": np.nan}, {"iterations": 1.5}, {"momentum": 1}, {"batch_size": 0}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        StochasticGradientDescent(**settings)


@pytest.mark.parametrize("data", [None, [], (X, X[:5])])
def test_batches_need_rows(data):
    with pytest.raises(ValueError, match="rows to draw from"):
        StochasticGradientDescent().minimize(lambda x, _: x, 1.0, data)


def test_a_bad_gradient_is_named():
    with pytest.raises(ValueError, match=r"shape \(2, 1\)"):
        GradientDescent().minimize(lambda x, _: x[:, None], [1, 2])
    with pytest.raises(ValueError, match="check the gradient"):
        GradientDescent().minimize(lambda x, _: x * np.nan, [1, 2])
