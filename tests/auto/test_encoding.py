import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from widemargin.auto.encoding import UNSEEN, Encoding, SparseScaling

KINDS = np.array([False, True])
CODED = np.array([[1, 0], [2, 1], [3, 0], [np.nan, np.nan]])


def test_imputes_scales_and_marks():
    rows = Encoding.learnt(CODED, KINDS, scale=True).apply(np.vstack([CODED, [5, UNSEEN], [2, 7]]))
    unit = np.sqrt(1.5)
    expected = [
        [-unit, 0, 0, 1, 0],
        [0, 0, 0, 0, 1],
        [unit, 0, 0, 1, 0],
        [0, 1, 1, 0, 0],
        [3 * unit, 0, 0, 0, 0],
        [0, 0, 0, 0, 0],
    ]
    assert_allclose(rows, expected)


def test_without_scaling_the_numbers_stay():
    assert_array_equal(Encoding.learnt(CODED, KINDS, False).apply(CODED)[:, 0], [1, 2, 3, 2])


def test_a_rare_flag_is_not_blown_up():
    flags = (np.arange(1000) == 0).astype(float)[:, None]
    assert np.ptp(Encoding.learnt(flags, KINDS[:1], True).apply(flags)) == 2


def test_extreme_units_standardise_alike():
    column = np.array([[1.0], [2], [4]])
    for unit in (1e-200, 1e200):
        rows = Encoding.learnt(column * unit, KINDS[:1], True).apply(column * unit)
        assert_allclose(rows, (column - column.mean()) / column.std())


def test_many_categories_come_out_sparse():
    coded = np.column_stack([np.arange(500.0), np.arange(500.0)])
    rows = Encoding.learnt(coded, KINDS, True).apply(coded)
    assert sp.issparse(rows)
    assert_array_equal(rows[:, 1:].toarray(), np.eye(500))


def test_sparse_columns_get_unit_deviation_and_keep_their_zeros():
    dense = np.array([[0, 100, 5, 0], [2, 0, 5, 0], [4, 300, 5, 0.0]])
    scaling = SparseScaling.learnt(sp.csr_matrix(dense), scale=True)
    rows = scaling.apply(sp.csr_matrix(dense + np.array([0, 0, 0, 9])))
    assert_allclose(rows.toarray().std(axis=0), [1, 1, 0, 0])
    assert rows.nnz == 4


def test_weighted_words_are_left_alone():
    words = sp.random(50, 200, 0.02, "csr", rng=0)
    assert SparseScaling.learnt(words, scale=True).apply(words) is words
