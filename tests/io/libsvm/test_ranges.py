import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.io.libsvm.ranges import Ranges, range_file, read_ranges, write_ranges

FILE = b"y\n0 1\n-3 5\nx\n-1 1\n1 0 4\n3 -0.5 2.5\n"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
SPANS = st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2).filter(
    lambda s: s[0] < s[1]
)


def test_scales_as_the_file_says():
    ranges = read_ranges(FILE.replace(b"\n", b"\r\n"), "r")
    rows = ranges.scaled_rows(sp.csr_array([[0, 2, 9, 0, 9], [0, 8, 0, 2.5, 0]]))
    assert rows.toarray() == pytest.approx(np.array([[0, 0, 0, -2 / 3], [0, 3, 0, 1]]))
    assert ranges.scaled_labels(np.array([-3.0, 1])).tolist() == [0, 0.5]


@SEEDED
@given(
    SPANS, st.dictionaries(st.integers(0, 2**31 - 2), SPANS), st.none() | st.tuples(SPANS, SPANS)
)
def test_what_is_written_reads_back_equal(limits, features, labels):
    indices = sorted(features)
    lows, highs = np.reshape([features[index] for index in indices], (-1, 2)).T
    back = read_ranges(write_ranges(Ranges(limits, np.array(indices), lows, highs, labels)), "r")
    assert (back.limits, back.labels) == (limits, labels)
    assert dict(zip(back.indices, zip(back.lows, back.highs, strict=True), strict=True)) == features


@SEEDED
@given(st.integers(0, len(FILE)), st.sampled_from([0, 1, 99]), st.text("019-.exy \n", max_size=3))
def test_a_cut_or_altered_file_gives_an_error_or_valid_ranges(place, cut, noise):
    try:
        ranges = read_ranges(FILE[:place] + noise.encode() + FILE[place + cut :], "r")
    except ValueError as error:
        message = str(error)
    else:
        message = "r, line"
        ranges.scaled_rows(sp.eye_array(5, format="csr")).check_format(full_check=True)
    assert message.startswith("r, line")


def test_refuses_a_scaling_that_svm_scale_would_not_restore():
    with pytest.raises(ValueError, match="index 0"):
        range_file(np.zeros(2), np.ones(2), np.arange(2))
    with pytest.raises(ValueError, match="varies too little"):
        range_file(np.array([1e20]), np.ones(1))
