"""LIBSVM text through the command line."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import widemargin as wm

RNG = np.random.default_rng(0)
X = np.round(RNG.normal(size=(80, 4)), 2)
Y = X[:, 1] - X[:, 2] + 0.123
FIXED = "--C 4 --gamma 0.25 --epsilon 0.1 --folds 0"


def write(name, rows, first=1, y=Y):
    dump_svmlight_file(rows, y, name, zero_based=not first)


def predicted(run, arguments):
    return np.array(run(f"predict {arguments}").lines[1:], float)


@pytest.mark.parametrize("first", [0, 1])
def test_a_test_file_is_read_with_the_base_of_the_training_file(run, first):
    write("train", X, first)
    write("test", new := X * [0, 1, 1, 0], first)  # It shows neither its base nor its width.
    run(f"train train -o m.json {FIXED}")
    assert predicted(run, "m.json test") == pytest.approx(wm.load("m.json").predict(new))


def test_refuses_index_0_for_a_model_that_counts_from_1(run):
    write("train", X)
    write("test", X, first=0)
    run(f"train train -o m.json {FIXED}")
    assert "line 1: this has index 0" in run("predict m.json test").err
    assert run("predict m.json test --first-index 0").lines == run("predict m.json train").lines


def test_index_0_may_be_a_feature_that_training_never_saw(run):
    write("train", X * [0, 1, 1, 1], first=0)
    write("test", X, first=0)
    run(f"train train -o m.json {FIXED}")
    assert "means the same in both files, give --first-index 1" in run("predict m.json test").err
    assert run("predict m.json test --first-index 1").lines == run("predict m.json train").lines


def test_asks_where_neither_the_model_nor_the_file_shows_the_base(run):
    wm.save(model := wm.SVR().fit(X, Y), "m.json")
    for first in (0, 1):
        write("test", X, first)
        assert predicted(run, "m.json test") == pytest.approx(model.predict(X))
    write("test", X * [0, 1, 1, 0])
    assert "--first-index" in run("predict m.json test").err


@pytest.mark.parametrize("first", [0, 1])
def test_only_the_last_chunk_may_show_the_base(run, small_chunks, first):
    wm.save(model := wm.SVR().fit(X, Y), "m.json")
    write("test", rows := np.vstack([X[:-1] * [0, 1, 1, 0], X[-1]]), first)
    assert predicted(run, "m.json test") == pytest.approx(model.predict(rows))
    assert run("plot m.json test -o p.png").status == 0


def test_a_late_fault_is_named_by_its_line_before_any_output(run, small_chunks):
    wm.save(wm.SVR().fit(X, Y), "m.json")
    Path("test").write_text("1 4:1\n" + "# no rows here\n" * 50 + "1 4:x\n")
    result = run("predict m.json test")
    assert (result.status, result.out) == (1, "")
    assert "line 52" in result.err


def test_an_unseen_index_counts_as_in_libsvm(run):
    write("train", X)
    write("test", wider := np.column_stack([X, X[:, 0]]))
    run(f"train train -o m.json {FIXED} --no-scale --tol 1e-8")
    padded = wm.SVR(C=4, gamma=0.25, tol=1e-8).fit(wider * [1, 1, 1, 1, 0], Y)
    assert predicted(run, "m.json test") == pytest.approx(padded.predict(wider), abs=1e-5)
    run(f"train train -o m.json {FIXED}")
    assert run("predict m.json test").lines == run("predict m.json train").lines


def test_labels_are_numbers_however_they_are_spelt(run):
    Path("train").write_text("".join(f"+1.0 1:{k + 9}\n-1.0 1:-{k + 9}\n" for k in range(6)))
    Path("test").write_text("1 1:10\n-1 1:-10\n")
    run("train train -o m.json --budget 3")
    assert run("predict m.json test").lines == ["prediction", "1", "-1"]
    assert run("evaluate m.json test --json").json["confusion"] == [[1, 0], [0, 1]]


@pytest.mark.parametrize("index", [2_000_000_000, 9_000_000_000])
def test_refuses_an_index_in_the_billions(run, index):
    Path("train").write_text(f"1 1:1\n2 1:2\n1 1:3 {index}:1\n2 1:4\n")
    result = run("train train -o m.json --budget 3")
    assert result.status == 1
    assert "line 3" in result.err


@pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's programs")
def test_an_export_predicts_the_same_in_libsvm(run):
    write("train", X * [1, 100, 0.01, 1], y=np.digitize(Y, [-1, 1]))
    run("train train -o m.json --C 4 --gamma 0.25")
    result = run("export m.json --format libsvm -o m")
    assert "svm-scale -r m.range" in result.err
    assert "-b 1" in result.err
    Path("scaled").write_bytes(subprocess.check_output(["svm-scale", "-r", "m.range", "train"]))
    subprocess.run(["svm-predict", "-q", "-b", "1", "scaled", "m", "out"], check=True)
    ours = predicted(run, "m.json train").tolist()
    assert np.loadtxt("out", skiprows=1)[:, 0].tolist() == ours
    assert predicted(run, "m scaled").tolist() == ours


@pytest.mark.parametrize("model", ["m.json", "m.libsvm"])
def test_a_spare_column_of_a_table_may_be_index_0_or_the_target(run, model):
    write("train", rows := X * [0, 1, 1, 1], first=0)
    run(f"train train -o m.json --no-scale {FIXED}")
    run("export m.json --format libsvm -o m.libsvm")
    right = pytest.approx(predicted(run, f"{model} train"))
    tables = {"from-0": rows, "labelled-0": np.c_[rows, Y], "labelled-1": np.c_[rows[:, 1:], Y]}
    for name, table in tables.items():
        np.savetxt(name, table, delimiter=",")
        assert "--first-index 0" in run(f"predict {model} {name}").err
        assert predicted(run, f"{model} {name} --first-index {name[-1]}") == right
    assert "--first-index 0" in run(f"evaluate {model} labelled-0").err
    assert run(f"evaluate {model} labelled-0 --first-index 0 --json").json["score"] > 0.9
    assert run(f"evaluate {model} labelled-1 --json").json["score"] > 0.9
