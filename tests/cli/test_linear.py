"""The commands that open a model file take a linear one."""

from pathlib import Path

import pandas as pd
import pytest
from oracle import blobs
from sklearn.datasets import dump_svmlight_file

from widemargin import LinearSVC, LinearSVR, OneVsOne, save

X, Y = blobs(0, [20, 20, 20], 3, d=3)
TABLE = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.mark.parametrize("model", [LinearSVC(), LinearSVR(), OneVsOne(LinearSVC())], ids=repr)
def test_predict_evaluate_and_plot(run, model):
    TABLE.assign(y=Y)[["y", "c", "b", "a"]].to_csv("rows.csv", index=False)
    save(model.fit(TABLE, Y), "m.json")
    predicted = [float(line) for line in run("predict m.json rows.csv").lines[1:]]
    assert predicted == pytest.approx(model.predict(TABLE), rel=1e-5)
    assert run("evaluate m.json rows.csv --target y --json").json["rows"] == 60
    assert run("inspect m.json --json").json["support_vectors"] == 0
    assert run("plot m.json rows.csv -o m.png").status == 0
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")


def test_an_index_that_training_never_saw_has_no_weight(run):
    save(model := LinearSVC(probability=True, random_state=0).fit(X[:, :2], Y), "m.json")
    dump_svmlight_file(X, Y, "rows.txt", zero_based=True)
    lines = run("predict m.json rows.txt --proba").lines[1:]
    assert [int(line.split(",")[0]) for line in lines] == model.predict(X[:, :2]).tolist()


def test_inspect_and_export(run):
    save(LinearSVC("l1").fit(TABLE, Y), "m.json")
    text = run("inspect m.json").out
    for words in ("linear-svc", "3 weight vectors of 3 features", "penalty = l1", "Duality gap"):
        assert words in text
    assert "only weights" in run("export m.json --format libsvm -o m.model").err
    pytest.importorskip("onnx")
    assert run("export m.json --format onnx -o m.onnx").status == 0
