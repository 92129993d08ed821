import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from widemargin.tables.libsvm.data import LineError, read_libsvm

CLEAN = "+1 1:0.5 3:-2\n-1 2:1e3\n2.50\n"
ROWS = [[0, 0.5, 0, -2], [0, 0, 1000, 0], [0, 0, 0, 0]]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
FINITE = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (CLEAN.encode(), [1, 2, 3]),
        (CLEAN.rstrip().encode(), [1, 2, 3]),
        (CLEAN.replace("\n", "\r\n").encode(), [1, 2, 3]),
        (CLEAN.replace("\n", "\r").encode(), [1, 2, 3]),
        (CLEAN.replace(" ", " \t ").replace("\n", " \n").encode(), [1, 2, 3]),
        (CLEAN.encode("utf-8-sig"), [1, 2, 3]),
        (CLEAN.encode("utf-16"), [1, 2, 3]),
        (b"# caf\xe9\n\n+1 qid:7 1:.5 3:-2.# 9:9\n  -1 qid:8 2:1E+3 # x\n#\n2.50\n\n", [3, 4, 6]),
    ],
)
def test_reads_files_as_people_save_them(content, lines):
    data = read_libsvm(content, "f")
    assert data.rows.toarray().tolist() == ROWS
    assert data.labels.tolist() == [1, -1, 2.5]
    assert data.typed_labels == ["+1", "-1", "2.50"]
    assert data.lines.tolist() == lines


def test_an_index_means_one_column_whatever_else_the_file_holds():
    with_zero, without = (read_libsvm(text, "f").rows for text in (b"1 0:4 2:7", b"1 2:7"))
    assert with_zero.toarray().tolist() == [[4, 0, 7]]
    assert without.toarray().tolist() == [[0, 0, 7]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 3 4", "index:value.*'3'"),
        ("1,0 2:1", "label.*'1,0'"),
        ("cat 2:1", "label.*'cat'"),
        ("2:1 3:1", "label.*'2:1'"),
        ("1 2:1 2:1", "must rise"),
        ("1 3:1 2:1", "must rise"),
        ("1 -1:1", "from 0 up"),
        ("1 1:", "'1:'"),
        ("1 1:.", "'1:.'"),
        ("1 1:1e", "'1:1e'"),
        ("1 1:1,5", "'1:1,5'"),
        ("1 1:1.2.3", "'1:1.2.3'"),
        ("1 1:nan", "finite"),
        ("1 1:1e999", "below 1.8e308"),
        ("1 " + "9" * 30 + ":1", "at most 2147483646"),
    ],
)
def test_names_the_line_and_the_cause(row, cause):
    with pytest.raises(LineError, match=f"f.txt, line 3: .*{cause}") as caught:
        read_libsvm(f"1 1:1\r\n\r\n{row}\r\n1 1:1".encode(), "f.txt")
    assert pickle.loads(pickle.dumps(caught.value)).line == 3


@pytest.mark.parametrize("content", [b"", b"\n\n", b"# nothing\n"])
def test_refuses_a_file_without_rows(content):
    with pytest.raises(ValueError, match="no rows"):
        read_libsvm(content, "f")


def test_every_number_is_the_nearest_float():
    random = np.random.default_rng(0)
    numbers = random.normal(size=4000) * 10.0 ** random.integers(-320, 307, 4000)
    numbers = [*numbers.tolist(), *random.normal(size=4000).tolist()]
    words = [form % x for x in numbers for form in ("%r", "%g", "%.16g", "%.18e", "%.25f")]
    halfway = [(Decimal(x) + Decimal(np.nextafter(x, 0))) / 2 for x in numbers]
    words += [f"{x:.{digits}e}" for x in halfway for digits in (17, 18, 27)]
    words += ["9007199254740993", "9007199254740993.0000001", "0e999", "1e-999", "1e23", "00.10"]
    labels = read_libsvm("\n".join(words).encode(), "f").labels
    assert labels.tolist() == [float(word) for word in words]


@SEEDED
@given(st.lists(st.tuples(FINITE, st.dictionaries(st.integers(0, 2**31 - 2), FINITE)), min_size=1))
def test_what_is_written_reads_back_equal(table):
    pairs = [sorted(row.items()) for _, row in table]
    lines = (
        " ".join([repr(label), *(f"{index}:{value!r}" for index, value in row)])
        for (label, _), row in zip(table, pairs, strict=True)
    )
    data = read_libsvm("\n".join(lines).encode(), "f")
    assert data.labels.tolist() == [label for label, _ in table]
    assert np.diff(data.rows.indptr).tolist() == [len(row) for row in pairs]
    assert list(zip(data.rows.indices, data.rows.data, strict=True)) == [
        p for r in pairs for p in r
    ]


@SEEDED
@given(st.binary() | st.text("0123456789.:e+- \n\r\t#qid").map(str.encode), st.integers(0, 30))
def test_an_altered_file_gives_an_error_or_valid_rows(noise, place):
    try:
        data = read_libsvm(CLEAN.encode()[:place] + noise + CLEAN.encode()[place + 1 :], "f")
    except ValueError as error:
        message = str(error)
    else:
        message = "f"
        data.rows.check_format(full_check=True)
        assert np.isfinite(data.rows.data).all()
        assert data.labels.tolist() == [float(word) for word in data.typed_labels]
    assert message.startswith("f")
