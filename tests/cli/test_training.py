import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin.cli.training import guessed_task

QUICK = "--C 1 --gamma 0.1"


def test_trains_tunes_and_says_what_it_did(run):
    facts = run("train penguins.csv --target 1 -o m.json --json").json
    assert (facts["task"], facts["rows"], facts["metric"]) == ("classification", 344, "accuracy")
    assert facts["score"] > 0.97 > 0.5 > facts["baseline"]
    assert facts["columns"]["island"] == "category"
    table = pd.read_csv("penguins.csv")
    assert wm.load("m.json").score(table, table["species"]) > 0.98
    assert run("inspect m.json --json").json["score"] == facts["score"]
    assert f"accuracy {facts['score']:.4f}" in run("inspect m.json").out


def test_writes_a_report(run):
    assert run("train penguins.csv --target sex -o m.json --report r.html --budget 6").status == 0
    page = Path("r.html").read_text("utf-8")
    assert "bill_depth_mm" in page
    assert "has no target" in page


def test_cv_saves_nothing(run):
    facts = run(f"cv penguins.csv --target body_mass_g {QUICK} --epsilon 0.1 --json").json
    assert (facts["task"], facts["rows"], facts["folds"]) == ("regression", 342, 10)
    assert facts["score"] > 0.8
    assert [row["line"] for row in facts["left_out"]] == [5, 273]
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize(
    ("flags", "formulation", "least"),
    [
        ("--target species --class-weight balanced --metric f1_macro", "c-svc", 0.95),
        ("--target species --formulation nu-svc", "nu-svc", 0.95),
        ("--target species --kernel poly", "c-svc", 0.95),
        ("--target sex --kernel linear --solver interior-point --C 1", "c-svc", 0.85),
        ("--target body_mass_g", "epsilon-svr", 0.8),
        ("--target body_mass_g --nu 0.4", "nu-svr", 0.8),
        ("--task novelty", "one-class", 0.8),
    ],
)
def test_every_formulation_trains_and_evaluates(run, flags, formulation, least):
    budget = "" if formulation == "one-class" else "--budget 6"
    facts = run(f"train penguins.csv -o m.json --json {budget} {flags}").json
    assert facts["formulation"] == formulation
    assert facts["score"] > least
    assert run("evaluate m.json penguins.csv --json").json["score"] > least


def test_takes_a_kernel_description(run):
    command = "train penguins.csv --target species -o m.json --C 1 --json --kernel"
    facts = run(command, "0.5 * rbf(sigma=2) + linear").json
    assert facts["kernel"] == "0.5 * rbf(gamma=0.125) + linear()"
    assert facts["candidates"] == 0


def test_fixed_and_unscaled_is_the_plain_estimator(run):
    table = pd.read_csv("penguins.csv").dropna()[["bill_length_mm", "bill_depth_mm", "sex", "year"]]
    table.to_csv("t.csv", index=False)
    flags = "--no-scale --no-probability --drop year --folds 0"
    assert run(f"train t.csv --target sex -o m.json {QUICK} {flags} --json").json["score"] is None
    X = table.iloc[:, :2]
    plain = wm.SVC(C=1, gamma=0.1).fit(X, table["sex"])
    assert wm.load("m.json").decision_function(table) == pytest.approx(plain.decision_function(X))


def test_spreads_over_a_cluster_and_saves_an_ordinary_model(run):
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", **settings) as cluster:
        command = "train penguins.csv --target species -o m.json --budget 3 --json --scheduler"
        assert run(command, cluster.scheduler_address).json["score"] > 0.95
    assert run("evaluate m.json penguins.csv --json").json["score"] > 0.95


@pytest.mark.parametrize(
    ("numbers", "task"),
    [
        (np.arange(90) % 3, "classification"),
        (np.arange(520) % 26, "classification"),
        (np.arange(90) % 2 + 0.5, "classification"),
        (np.arange(90) % 3 / 2, "regression"),
        (np.arange(8), "regression"),
        (np.random.default_rng(0).poisson(10, 2000), "regression"),
    ],
)
def test_guesses_the_task(numbers, task):
    assert guessed_task(numbers, lambda: np.sin(numbers[:, None] ** 2)) == task


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target speceis", "Did you mean 'species'?"),
        ("--target species --drop iland", "Did you mean 'island'?"),
        ("--target species --drop species", "is the target"),
        ("--target species --task regression", "'species' holds 'Adelie'"),
        ("--target species --kernel rfb", "known kernels"),
        ("--target species --solver fast", "Unknown solver"),
        ("--target species --metric best", "Unknown metric"),
        ("--target species --gamma wide", "gamma must be"),
        ("--target species --C -1", "C must be"),
        ("--target species --epsilon 1", "--epsilon does not apply"),
        ("--target species --nu 0.2 --C 1", "no setting 'C'"),
        ("--target species --formulation nu-svr --task classification", "is for regression"),
        ("--target species --report m.json", "Two outputs"),
        ("--target species --report nowhere/r.html", "nowhere/r.html: No such file"),
    ],
)
def test_a_mistake_gets_one_message_and_no_model(run, flags, message):
    result = run(f"train penguins.csv -o m.json {flags}")
    assert (result.status, result.out, result.err.count("error:")) == (1, "", 1)
    assert message in result.err.splitlines()[-1]
    assert not Path("m.json").exists()


def test_refuses_a_target_that_names_its_rows(run):
    Path("t.csv").write_text("x,name\n" + "".join(f"{k % 7},n{k}\n" for k in range(50)))
    assert "50 different values in 50 rows" in run("train t.csv -o m.json").err


def test_checks_the_output_before_reading(run):
    assert "nowhere/m.json" in run("train absent.csv -o nowhere/m.json").err


@pytest.mark.parametrize(
    "command",
    [
        "train penguins.csv -o ./penguins.csv",
        "train penguins.csv -o m.json --report link.png",
        "predict penguins.json penguins.csv -o penguins.json",
        "predict penguins.json - -o penguins.csv",
        "export penguins.json --format onnx -o penguins.json",
        "plot penguins.json penguins.csv -o link.png",
    ],
)
def test_no_command_overwrites_its_input(run, monkeypatch, command):
    os.link("penguins.csv", "link.png")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with Path("penguins.csv").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "is also an input" in run(command).err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
