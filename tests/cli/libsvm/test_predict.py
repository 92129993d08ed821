from pathlib import Path

import numpy as np
import pytest

from widemargin import load, save
from widemargin.io.libsvm.models import read_model
from widemargin.tables.libsvm.data import expanded, read_libsvm
from widemargin.tables.libsvm.printer import exact_lines


def agree(ours, theirs, flags, data):
    """Both programs predict with the model `m`, and print and write the same."""
    mine, reference = ours(f"predict {flags} {data} m a"), theirs(f"predict {flags} {data} m b")
    assert mine == reference
    assert mine.status == 0
    if "regression" in mine.out:
        assert np.loadtxt("a") == pytest.approx(np.loadtxt("b"), abs=1e-11)
    else:
        assert Path("a").read_text() == Path("b").read_text()


@pytest.mark.parametrize("trainer", ["ours", "theirs"])
@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize(("form", "data"), [*enumerate(["four", "four", "two", "real", "real"])])
def test_models_travel_both_ways(ours, theirs, trainer, kernel, form, data):
    data += ".k" * (kernel == 4)
    train = {"ours": ours, "theirs": theirs}[trainer]
    assert train(f"train -s {form} -t {kernel} -g 0.1 -r 0.2 -n 0.75 {data} m").status == 0
    agree(ours, theirs, "", f"{data}.t")
    model = read_model(Path("m").read_bytes(), "m")
    table = read_libsvm(Path(f"{data}.t").read_bytes(), "t")
    predictions = model.predict(table.rows_from(model.first_index, model.n_features))
    assert predictions == pytest.approx(np.loadtxt("b"), abs=1e-11)


@pytest.mark.parametrize("trainer", ["ours", "theirs"])
@pytest.mark.parametrize("line", ["two", "four", "-s 1 four", "-s 3 real"])
def test_probabilities_have_libsvms_digits(ours, theirs, trainer, line):
    {"ours": ours, "theirs": theirs}[trainer](f"train -b 1 {line} m")
    for flags in ("-b 0", "-b 1"):
        agree(ours, theirs, flags, f"{line.split()[-1]}.t")


def test_probabilities_in_many_parts(ours, theirs, monkeypatch):
    monkeypatch.setattr("widemargin.cli.libsvm.predict._CHUNK", 40)
    theirs("train -b 1 four m")
    agree(ours, theirs, "-b 1", "four.t")


def test_tied_votes_go_to_the_class_listed_first(ours, theirs):
    theirs("train -c 100 four m")
    rows = read_libsvm(Path("four.t").read_bytes(), "t").rows[:, 1:5]
    Path("narrow").write_bytes(
        exact_lines(np.zeros((rows.shape[0], 1)), expanded(rows, np.arange(1, 5)))
    )
    agree(ours, theirs, "", "narrow")
    save(load("m"), "m.json")
    fitted, expected = load("m.json"), np.loadtxt("b").tolist()
    assert fitted.classes_.tolist() == [-2, 4, 7, 30]
    assert fitted.predict(rows).tolist() == expected
    assert fitted.model_.reordered(np.arange(4)).predict(rows).tolist() != expected


def test_narrower_and_zero_based_test_files(ours, theirs):
    ours("train -s 3 real m")
    for rows in ("1 1:1\n2\n", "1 0:1 2:1\n2 0:3\n"):
        Path("odd").write_text(rows)
        agree(ours, theirs, "", "odd")


def test_a_long_label_keeps_its_digits(ours):
    Path("long").write_text("1234567 1:1\n1234568 1:-1\n")
    ours("train -b 1 long m")
    assert ours("predict -q -b 1 long m out") == (0, "", "")
    assert np.loadtxt("out", skiprows=1)[:, 0].tolist() == [1234567, 1234568]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("two m", "missing"),
        ("-b 1 two m out", "no probability estimates"),
        ("m two out", "a LIBSVM model does not have"),
        ("two m m", "is also an input"),
        ("dense m out", "Wrong input format at line 2"),
        ("two k out", "4 features, but the model uses"),
    ],
)
def test_mistakes_exit_with_1_and_keep_the_old_output(ours, line, message):
    ours("train two m"), ours("train -t 4 two.k k")
    Path("out").write_text("old"), Path("dense").write_text("1 1:1\n1 3 4\n")
    outcome = ours(f"predict {line}")
    assert outcome.status == 1
    assert message in outcome.err
    assert Path("out").read_text() == "old"
