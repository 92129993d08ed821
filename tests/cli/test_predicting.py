import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import widemargin as wm

QUICK = "--C 10 --gamma 1 --epsilon 0.1 --folds 0"


def train_on_labels(run, *labels):
    lines = [f"{k % len(labels) + k / 1000},{labels[k % len(labels)]}" for k in range(60)]
    Path("t.csv").write_text("\n".join(["x,y", *lines, ""]))
    return run("train t.csv -o m.json --C 10 --gamma 5")


def test_predicts_as_the_library_does(run):
    assert run("predict penguins.json penguins.csv --proba -o out.csv").out == ""
    got, table, model = (
        pd.read_csv("out.csv"),
        pd.read_csv("penguins.csv"),
        wm.load("penguins.json"),
    )
    assert list(got.columns[:2]) == ["prediction", "probability_Adelie"]
    assert got["prediction"].tolist() == model.predict(table).tolist()
    assert got.iloc[:, 1:].to_numpy() == pytest.approx(model.predict_proba(table))


def test_matches_columns_by_name_and_reads_standard_input(run, monkeypatch):
    table = pd.read_csv("penguins.csv").iloc[:, :0:-1].assign(extra="x")
    text = table.to_csv(sep=";", decimal=",", index=False)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
    assert run("predict penguins.json -").lines == run("predict penguins.json penguins.csv").lines


def test_names_new_categories_and_goes_on(run):
    Path("t.csv").write_text(Path("penguins.csv").read_text().replace("Dream", "Anvers"))
    result = run("predict penguins.json t.csv")
    assert len(result.lines) == 345
    assert "In 'island', training never saw 'Anvers'" in result.err


def test_reads_a_slip_as_the_category_that_training_knew(run):
    Path("t.csv").write_text(Path("penguins.csv").read_text().replace("Dream", "dream."))
    result = run("predict penguins.json t.csv --proba")
    assert result.lines == run("predict penguins.json penguins.csv --proba").lines
    assert "took 'dream.' for 'Dream'" in result.err


def test_names_a_missing_column_and_keeps_the_old_output(run):
    pd.read_csv("penguins.csv").drop(columns="sex").to_csv("t.csv", index=False)
    Path("out.csv").write_text("old")
    assert "lacks the column 'sex'" in run("predict penguins.json t.csv -o out.csv").err
    assert Path("out.csv").read_text() == "old"


def test_gives_a_row_for_each_input_row_across_chunks(run, small_chunks):
    expected = run("predict penguins.json penguins.csv").lines
    header, *rows = Path("penguins.csv").read_text().splitlines()
    rows, expected = rows * 100, [expected[0], *expected[1:] * 100]
    rows[20000], expected[20001] = "Adelie,Dream", '""'
    Path("t.csv").write_text("\n".join([header, *rows]))
    result = run("predict penguins.json t.csv")
    assert result.lines == expected
    assert "line 20002" in result.err


def test_a_file_without_a_header_may_lack_the_target(run):
    table = pd.read_csv("penguins.csv")
    table.to_csv("t.csv", header=False, index=False)
    table.iloc[:, 1:].to_csv("new.csv", header=False, index=False)
    run("train t.csv --target 1 -o m.json --C 1 --gamma 0.1")
    assert run("predict m.json new.csv").lines == run("predict penguins.json penguins.csv").lines


def test_assumes_no_decimal_point_after_training_on_commas(run):
    table = pd.DataFrame({"x": np.arange(1, 2000, 40.5), "kind": "a"}).assign(y=lambda t: t["x"])
    table.to_csv("t.csv", decimal=",", index=False)
    run(f"train t.csv -o m.json {QUICK}")
    Path("new.csv").write_text("x,kind\n1.250,a\n")
    assert "--decimal" in run("predict m.json new.csv").err
    expected = wm.load("m.json").predict(pd.DataFrame({"x": [1250]}))[0]
    assert float(run("predict m.json new.csv --decimal ,").lines[1]) == pytest.approx(expected)


def test_remembers_the_words_for_no_value(run):
    pd.read_csv("penguins.csv").to_csv("t.csv", index=False, na_rep="-999")
    run("train t.csv --target species -o m.json --C 1 --gamma 0.1 --missing=-999")
    expected = run("predict penguins.json penguins.csv --proba").lines
    assert run("predict m.json t.csv --proba").lines == expected


@pytest.mark.parametrize(
    "labels", [("007", "7", "None"), ("-1", "+1"), ("1.50", "2.50"), ("3", "10")]
)
def test_labels_come_back_as_typed(run, labels):
    train_on_labels(run, *labels)
    assert run("predict m.json t.csv").lines[1 : len(labels) + 1] == list(labels)
    assert run("evaluate m.json t.csv --json").json["score"] == 1


def test_text_from_the_data_stays_text(run):
    trained = train_on_labels(run, "=1+1", "[red]\x1b[2Jx")
    assert run("predict m.json t.csv").lines[1] == "'=1+1"
    for result in (trained, run("evaluate m.json t.csv"), run("inspect m.json")):
        assert r"[red]\x1b[2Jx" in result.out
        assert "\x1b" not in result.out + result.err


def test_evaluates_a_classifier_as_scikit_learn_does(run):
    table = pd.read_csv("penguins.csv").dropna()
    run("train penguins.csv --target island -o m.json --C 1 --gamma 0.1")
    table.to_csv("t.csv", index=False)
    facts = run("evaluate m.json t.csv --json").json
    pair = table["island"], wm.load("m.json").predict(table)
    assert facts["score"] == pytest.approx(metrics.accuracy_score(*pair))
    assert facts["confusion"] == metrics.confusion_matrix(*pair).tolist()
    figures = [
        [row[k] for row in facts["per_class"]] for k in ("precision", "recall", "f1", "rows")
    ]
    assert np.array(figures) == pytest.approx(
        np.array(metrics.precision_recall_fscore_support(*pair, average=None))
    )


def test_evaluates_a_regression_as_scikit_learn_does(run):
    run(f"train penguins.csv --target body_mass_g -o m.json {QUICK}")
    facts = run("evaluate m.json penguins.csv --json").json
    table = pd.read_csv("penguins.csv").dropna(subset="body_mass_g")
    pair = table["body_mass_g"], wm.load("m.json").predict(table)
    scorers = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert [facts[k] for k in ("score", "rmse", "mae")] == pytest.approx(
        [f(*pair) for f in scorers]
    )
    assert facts["rows"] == 342
    assert "has no probabilities" in run("predict m.json penguins.csv --proba").err


@pytest.mark.parametrize(
    ("classes", "labels"),
    [
        (["APAC", "EU", "NA"], ["NA", "NA", "APAC"]),
        (["APAC", "EU", "NA"], ["NA"]),
        (["AA", "Aa"], ["AA"] * 20 + ["Aa"]),
    ],
)
def test_evaluate_takes_the_classes_from_the_model(run, classes, labels):
    train_on_labels(run, *classes)
    Path("new.csv").write_text("x,y\n" + "".join(f"{classes.index(y)},{y}\n" for y in labels))
    facts = run("evaluate m.json new.csv --json").json
    assert facts["confusion"] == np.diag([labels.count(name) for name in classes]).tolist()


def test_evaluate_takes_na_for_a_blank_if_it_is_no_class(run):
    train_on_labels(run, "EU", "Asia")
    Path("new.csv").write_text("x,y\n0,EU\n1,NA\n")
    facts = run("evaluate m.json new.csv --json").json
    assert facts["left_out"] == [{"line": 3, "reason": "has no target"}]


def test_a_known_category_is_no_blank(run):
    X = pd.DataFrame({"region": pd.Categorical(["EU", "NA", None] * 9), "size": [1, 2] * 13 + [1]})
    wm.save(wm.AutoSVC(C=10, gamma=1).fit(X, list("abc") * 9), "m.json")
    X.to_csv("t.csv", index=False)
    assert run("predict m.json t.csv").lines[1:] == list("abc") * 9


def test_a_model_without_names_takes_a_long_table_in_chunks(run, small_chunks):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    wm.save(model := wm.SVC().fit(X[:50], X[:50, 0] > 0), "m.json")
    pd.DataFrame(X).assign(y=X[:, 0] > 0).to_csv("t.csv", header=False, index=False)
    result = run("evaluate m.json t.csv --json")
    assert (result.json["rows"], result.json["score"]) == (5000, model.score(X, X[:, 0] > 0))
    assert result.err.count("Taking the last column") == 1


def test_evaluate_names_unknown_labels(run):
    Path("t.csv").write_text(Path("penguins.csv").read_text().replace("Gentoo", "Gentoo."))
    result = run("evaluate penguins.json t.csv")
    assert (result.status, result.out) == (1, "")
    assert "does not know: 'Gentoo.'" in result.err


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("wrap", [lambda svc: svc, wm.OneVsOne, wm.OneVsRest])
def test_uses_models_that_were_trained_in_python(run, wrap, named):
    table = pd.read_csv("penguins.csv").dropna()[["bill_length_mm", "bill_depth_mm", "species"]]
    X = table.iloc[:, :2] if named else table.iloc[:, :2].to_numpy()
    wm.save(model := wrap(wm.SVC(gamma=0.1, probability=True)).fit(X, table["species"]), "m.json")
    table.to_csv("t.csv", index=False)
    got = pd.read_csv(io.StringIO(run("predict m.json t.csv --proba").out))
    assert got["prediction"].tolist() == model.predict(X).tolist()
    score = run("evaluate m.json t.csv --target species --json").json["score"]
    assert score == pytest.approx(model.score(X, table["species"]))
    assert run("inspect m.json --json").json["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    table.iloc[3, 0] = np.nan
    table.to_csv("t.csv", index=False)
    assert "Line 5 of t.csv has no value" in run("predict m.json t.csv").err


def test_plots(run):
    assert run("plot penguins.json penguins.csv -o p.svg --column island --column year").status == 0
    assert 'id="support"' in Path("p.svg").read_text("utf-8")
    assert "must end in" in run("plot penguins.json penguins.csv -o p.txt").err
