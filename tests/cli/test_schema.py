"""What `train` decides about a table, and that `predict` and `evaluate` keep to it."""

import json
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import widemargin as wm

FIXED = "-C 10 --gamma 0.3 --no-probability"
ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=120).round(3)
ODD = np.where(ROWS % 2, "yes", "no")
EASY = pd.DataFrame({"a": (ROWS % 2 * 4 - 2 + NOISE[::-1] / 4).round(2), "b": NOISE, "y": ODD})
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS * 3, "D")
HALF = np.where(DAYS.month <= 6, "early", "late")
ARFF = "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute y {yes,no}\n@data\n"


def write(name, data):
    if isinstance(data, str | bytes):
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    else:
        pd.DataFrame(data).to_csv(name, index=False)


@pytest.fixture
def train(run):
    def train(data, flags=""):
        write("t", data)
        return run(f"train t -o m.json --json {FIXED} {flags}").json

    return train


@pytest.fixture
def predict(run):
    def predict(data, flags=""):
        write("new", data)
        return run(f"predict m.json new {flags}").lines[1:]

    return predict


def lines(table, separator=",", end=lambda row: ""):
    rows = pd.DataFrame(table).to_numpy()
    return "".join(f"{separator.join(map(str, row))}{end(k)}\n" for k, row in enumerate(rows))


def arff(attribute, cells, y, classes=None):
    classes = classes or ",".join(sorted(set(map(str, y))))
    head = f"@relation r\n@attribute x {attribute}\n@attribute y {{{classes}}}\n@data\n"
    return head + lines({"x": cells, "y": y})


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for state, table in sheets:
        sheet = book.create_sheet()
        sheet.sheet_state = state
        for row in [list(table), *table.to_numpy().tolist()]:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save("book.xlsx")
    return Path("book.xlsx").read_bytes()


CLOCK = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS * 12 + 5, "min")
LOW = np.where(ROWS < 60, "low", "high")
REGION = np.resize(["EU", "APAC", "NA", ""], 120)
COLUMNS = {
    "times of day": (CLOCK.strftime("%H:%M"), LOW, "number"),
    "with seconds": (CLOCK.strftime("%H:%M:%S"), LOW, "number"),
    "am and pm": (CLOCK.strftime("%I:%M %p"), LOW, "number"),
    "durations": (pd.to_timedelta(ROWS * 2001, "s"), LOW, "number"),
    "long hours": ([f"{k}:30:00" for k in ROWS], LOW, "number"),
    "below a limit": ([f"<0.{k % 4 + 2}" if k < 20 else k / 40 for k in ROWS], LOW, "number"),
    "above a limit": ([f"> {k // 4} mg" if k > 99 else f"{k / 4} mg" for k in ROWS], LOW, "number"),
    "bands": (np.resize(["<50", ">=50"], 120), ODD, "category"),
    "a top band": (np.resize(["1", "2", "3", ">3"], 120), ODD, "category"),
    "postcodes": ([f"{2100 + 7 * (k % 24):05}" for k in ROWS], ODD, "category"),
    "a few padded": ([f"{9990 + 7 * (k % 24):05}" for k in ROWS], ODD, "category"),
    "padded amounts": ([f"{k * 7:06}" for k in ROWS], LOW, "number"),
    "NA among codes": (REGION, REGION == "NA", "category"),
    "NA beside blanks": (np.resize(["Europe", "Asia", "NA", ""], 120), REGION == "NA", "category"),
    "spaced dates": (DAYS.strftime("%d. %m. %Y"), HALF, "date"),
    "spaced, year first": (DAYS.strftime("%Y. %m. %d."), HALF, "date"),
    "weekdays": (DAYS.strftime("%a, %d %b %Y 10:00:00 GMT"), HALF, "date"),
    "long accounts": (10**18 + ROWS % 4, ROWS % 4 < 2, "category"),
    "longer accounts": ([str(10**24 + k % 4) for k in ROWS.tolist()], ROWS % 4 < 2, "category"),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_a_column_is_used_as_what_it_is(train, predict, case):
    cells, y, kind = COLUMNS[case]
    facts = train(table := pd.DataFrame({"x": cells, "noise": NOISE, "y": y}))
    assert facts["columns"]["x"] == kind
    assert facts["score"] > 0.9
    assert predict(table[:3]) == list(map(str, y[:3]))


SHOPS, FIRSTS = (
    (100 + ROWS % 20).astype(str),
    pd.date_range("2024", periods=12, freq="MS")[ROWS % 12],
)
ORANGE = "a\tb\ty\ncontinuous\tcontinuous\tdiscrete\n\t\tclass\n" + lines(EASY, "\t")
FILES = {
    "arff comments": lambda: ARFF + lines(EASY, end=lambda k: " % it's, ok" * (k % 3 == 0)),
    "arff weights": lambda: ARFF + lines(EASY, end=lambda k: ",{2}" * (k % 3 == 0)),
    "arff both": lambda: ARFF + lines(EASY, " ", end=lambda k: ", {0.5}% ok"),
    "arff tabs": lambda: ARFF + lines(EASY, "\t"),
    "arff sparse": lambda: ARFF + "".join(f"{{0 {a},2 {y}}}, {{2}}\n" for a, _, y in EASY.values),
    "arff strings": lambda: arff("string", [f"'{shop}'" for shop in SHOPS], ODD),
    "arff dates": lambda: arff('date "dd/MM/yyyy"', FIRSTS.strftime("%d/%m/%Y"), FIRSTS.month > 6),
    "arff times": lambda: arff("date HH:mm", CLOCK.strftime("%H:%M"), LOW),
    "arff months first": lambda: arff(
        "date 'M.d.yy'", FIRSTS.strftime("%m.%d.%y"), FIRSTS.month > 6
    ),
    "arff compact": lambda: arff("DATE yyyyddMM", FIRSTS.strftime("%Y%d%m"), FIRSTS.month > 6),
    "parquet strings": lambda: pd.DataFrame({"x": SHOPS, "y": ODD}).to_parquet(),
    "parquet categories": lambda: pd.DataFrame({"x": pd.Categorical(SHOPS), "y": ODD}).to_parquet(),
    "parquet numbered": lambda: pd.DataFrame(
        {"x": pd.Categorical(ROWS % 20), "y": ODD}
    ).to_parquet(),
    "parquet times": lambda: pd.DataFrame({"x": CLOCK.time, "y": LOW}).to_parquet(),
    "parquet accounts": lambda: pd.DataFrame({"x": 10**18 + ROWS % 4, "y": ODD}).to_parquet(),
    "a hidden sheet": lambda: workbook(
        ("hidden", pd.concat([EASY[["a", "b"]]] * 9)), ("visible", EASY)
    ),
    "times in a sheet": lambda: workbook(("visible", pd.DataFrame({"x": CLOCK.time, "y": LOW}))),
    "named after a class": lambda: "length,yes\n" + lines(EASY[["a", "y"]]),
    "a tab at the end": lambda: "a b y\t\n" + lines(EASY, " ", lambda _: "\t"),
    "orange": lambda: ORANGE,
    "orange in short": lambda: "y\ta\tb\nyes no\tc\tc\nclass\t\tm\n" + lines(EASY[[*"yab"]], "\t"),
    "orange with no roles": lambda: ORANGE.replace("class", ""),
}


@pytest.mark.parametrize("case", FILES)
def test_every_row_of_a_file_is_read(train, predict, case):
    facts = train(content := FILES[case]())
    assert (facts["rows"], len(facts["classes"])) == (120, 2)
    assert facts["score"] > 0.9
    assert len(predict(content)) == 120


def test_a_declared_class_is_no_blank(train):
    y = np.array(["low", "high", "NA"])[ROWS % 3]
    assert train(arff("real", ROWS % 3 + NOISE / 9, y))["class_counts"] == [40] * 3


@pytest.mark.parametrize("header", ["y,a,at\n", ""])
def test_a_time_of_day_does_not_make_libsvm_text(train, header):
    table = {"y": ROWS % 2, "a": EASY["a"], "at": DAYS.strftime("%Y-%m-%d 10:00")}
    assert train(header + lines(table), "--target 1")["rows"] == 120


def test_libsvm_text_needs_labels_only_to_train_and_evaluate(run, train, predict):
    train("".join(f"{int(y == 'yes')} 1:{a} 2:{b}\n" for a, b, y in EASY.values))
    assert predict("1:2.05 2:-0.3\n# next\n 1:-2\n0 1:2\n") == ["1", "0", "1"]
    assert [row["line"] for row in run("evaluate m.json new --json").json["left_out"]] == [1, 3]
    assert "line 1: a row to train on must start with its label" in run("cv new").err


@pytest.mark.parametrize(
    "save",
    [
        lambda table: table.to_csv(),
        lambda table: table[:100].to_csv(),
        lambda table: table.reset_index().to_csv(index=False),
        lambda table: table.rename_axis("Unnamed: 0").to_csv(),
        lambda table: table.to_csv(header=False),
        lambda table: table.reset_index(names="")[["x", "", "y"]].to_csv(index=False),
    ],
)
def test_a_shuffled_index_is_no_feature(train, save):
    facts = train(save(pd.DataFrame({"x": NOISE, "y": LOW}).sample(frac=1, random_state=0)))
    assert [*facts["set_aside"].values()] == ["identifier"]
    assert facts["score"] < 0.7


@pytest.mark.parametrize("form", ["%m.%d.%Y", "%d/%m/%Y", "%m-%d-%y", "%m/%d/%Y %H:%M"])
def test_the_order_of_dates_holds(train, predict, form):
    train({"day": DAYS.strftime(form), "y": HALF})
    new = pd.DataFrame({"day": pd.to_datetime(["2024-02-11", "2024-11-02"]).strftime(form)})
    assert predict(new) == wm.load("m.json").predict(new).tolist() == ["early", "late"]


def test_a_file_in_the_other_order_is_refused_until_told(run, train, predict):
    train({"day": DAYS.strftime("%d/%m/%Y"), "y": HALF})
    assert predict({"day": DAYS.strftime("%m/%d/%Y")}, "--dates month-first")[-1] == "late"
    assert "is not day-first, as in training. Give --dates" in run("predict m.json new").err


def test_each_column_has_its_own_order(train):
    ordered = DAYS[np.argsort(NOISE)].strftime("%d/%m/%Y")
    assert (
        train({"ordered": ordered, "shipped": DAYS.strftime("%m/%d/%Y"), "y": HALF})["score"] > 0.9
    )


@pytest.mark.parametrize(
    "forms", [("%d/%m/%y", "%d/%m/%Y"), ("%d-%b-%y", "%F"), ("%F", "%d %b %y")]
)
@pytest.mark.parametrize("first", [1940, 1965])
def test_two_digit_years_keep_their_century(train, predict, forms, first):
    born = pd.to_datetime([f"{first + k // 2}-06-25" for k in ROWS])
    train({"born": born.strftime(forms[0]), "age": 2024.5 - born.year}, "--epsilon 0.01")
    ages = predict({"born": born[[8, 40, 100]].strftime(forms[1])})
    assert np.array(ages, float) == pytest.approx(2024.5 - born.year[[8, 40, 100]], abs=1)


@pytest.mark.parametrize("zone", ["GMT+0200", "UTC+2", "UTC +02:00", "+02", "GMT+0200 (EET)"])
def test_an_offset_is_ahead_of_utc(train, predict, zone):
    train(
        {"at": CLOCK.strftime("%F %TZ"), "hour": CLOCK.hour + CLOCK.minute / 60}, "--epsilon 0.01"
    )
    hours = predict({"at": [f"2024-01-01 {hour}:00:00 {zone}" for hour in (12, 16)]})
    assert np.array(hours, float) == pytest.approx([10, 14], abs=0.2)


@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["2", "3", "4", "5more"], ["2.0", "3.0", "4.0"]),
        (["01", "02", "03", "XX"], ["1", "2", "3.0"]),
        (["0.50", "1.0", "true", "XX"], ["0.5", "1", "TRUE"]),
    ],
)
def test_a_category_is_found_however_it_is_spelt(train, predict, levels, new):
    train({"kind": np.resize(levels, 120), "noise": NOISE, "y": np.resize([*"abcd"], 120)})
    assert predict({"kind": new, "noise": 0}) == [*"abc"]
    with warnings.catch_warnings(action="ignore"):
        assert wm.load("m.json").predict(pd.read_csv("new")).tolist() == [*"abc"]


def test_the_decimal_mark_unit_and_blanks_hold(run, train, predict):
    cells = [f"{k / 8} kg".replace(".", ",") for k in ROWS[:-5]] + ["-999"] * 5
    train({"x": cells, "y": np.r_[ROWS[:-5] / 8, [20] * 5]}, "--epsilon 0.01 --missing=-999")
    new = {"x": ["1,250 kg", "1,250", "-999.0", "1250 g"]}
    assert np.array(predict(new), float) == pytest.approx([1.25, 1.25, 20, 20], abs=0.3)
    said = "In 'x', took as missing what is not a number, in 1 row: '1250 g'"
    assert f"{said} (line 5)" in run("predict m.json new").err
    with pytest.warns(UserWarning, match=said):
        assert wm.load("m.json").predict(new).tolist() == [*map(float, predict(new))]
    assert "decimal comma; unit 'kg'; no value: '-999'" in run("inspect m.json").out
    assert run("inspect m.json --json").json["schema"]["x"]["decimal"] == ","


def test_a_file_may_prove_its_own_marks(train, predict):
    train({"a": NOISE, "n": ROWS * 20, "y": LOW})
    expected = predict({"a": [0.5, 0.25, 1.5], "n": [1250, 2250, 20]})
    assert predict("a;n\n0,5;1.250\n0,25;2.250\n1,5;20\n") == expected
    assert predict("a;n\n0.5;1,250\n0.25;2,250\n1.5;20\n") == expected


def test_misfits_are_counted_over_all_chunks(run, train, small_chunks):
    train({"x": NOISE, "kind": ODD, "y": ODD})
    write("new", "x,kind,pad\n" + f"1,no,{'.' * 500}\nsoon,maybe,\n" * 5000)
    said = run("predict m.json new").err
    assert said.count("5,000 rows") == 2


def test_a_target_is_read_as_in_training(run, train):
    train({"x": ROWS + NOISE, "y": [f"{k / 8}".replace(".", ",") for k in ROWS]}, "--epsilon 0.01")
    write("new", {"x": [9, 81], "y": ["1,125", "10,125"]})
    assert run("evaluate m.json new --json").json["score"] > 0.99


@pytest.mark.parametrize("words", [("False", "True"), ("No", "Yes")])
def test_truth_is_one_class_in_any_case(run, train, words):
    y = [(str, str.upper, str.lower)[k % 3](words[k % 2]) for k in ROWS]
    assert len(train(EASY.assign(y=y))["classes"]) == 2
    train(EASY.assign(y=np.resize(words, 120)))
    write("new", EASY.assign(y=np.char.upper(np.resize(words, 120))))
    assert run("evaluate m.json new --json").json["score"] == 1


@pytest.mark.parametrize(
    ("y", "x", "task"),
    [
        (18 + np.arange(288) % 48, lambda y, noise: y + 3 * noise, "regression"),
        (18 + np.arange(288) % 48, lambda y, noise: noise, "regression"),
        (np.arange(288) % 24, lambda y, noise: 2 * noise - y, "regression"),
        (np.arange(288) % 24, lambda y, noise: y + noise / 20, "classification"),
        (100 + np.arange(288) % 24, lambda y, noise: np.sin(y**2) + noise / 9, "classification"),
    ],
)
def test_whole_numbers_are_a_quantity_where_neighbours_are_alike(train, y, x, task):
    table = {"x": x(y, np.random.default_rng(0).normal(size=288)), "y": y}
    assert train(table, "--folds 0 --budget 1")["task"] == task


WEAK = pd.DataFrame({"x": NOISE + (ROWS % 5 == 0), "y": (ROWS % 5 == 0).astype(int)})


@pytest.mark.parametrize("labels", [("-1", "+1"), ("good", "bad"), ("false", "true"), ("2", "1")])
def test_f1_speaks_of_the_positive_class(run, train, labels):
    expected = train(WEAK, "--metric f1")["score"]
    facts = train(WEAK.assign(y=np.array(labels)[WEAK["y"]]), "--metric f1")
    assert (facts["score"], str(facts["positive"])) == (expected, labels[1])
    assert f"Positive {labels[1]}" in " ".join(run("inspect m.json").out.split())
    other = run(f"cv t {FIXED} --metric f1 --json --positive {labels[0]}").json
    assert other["score"] > 0.8 > expected


def test_an_error_between_classes_is_in_their_unit(run, train):
    table, flags = pd.DataFrame({"x": ROWS % 3 + NOISE / 2}), "--metric neg_mean_absolute_error"
    small, large = (train(table.assign(y=k * (ROWS % 3 + 1)), flags)["score"] for k in (1, 10))
    assert large == pytest.approx(10 * small) != 0
    assert "'neg_mean_absolute_error' needs" in run(f"cv penguins.csv --target 1 {flags}").err


def test_type_overrules_the_guess(run, train, predict):
    table = {"zip": SHOPS, "on": DAYS.strftime("%Y%m%d"), "n": [f"{k % 9:02}" for k in ROWS]}
    flags = "--type ZIP=category --type 2=date --type n=number"
    facts = train(table | {"y": ODD}, flags)
    assert facts["columns"] == {"zip": "category", "on": "date", "n": "number"}
    assert wm.load("m.json").types == facts["columns"]
    assert train({"zip": SHOPS, "y": ODD}, "--type zip=text")["score"] == 1
    assert train(WEAK, "--type y=number --epsilon 0.1")["task"] == "regression"
    assert train({"x": NOISE, "y": ROWS % 12 / 2}, "--type y=category")["task"] == "classification"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--type iland=category", "Did you mean 'island'?"),
        ("--type island", "COLUMN=KIND"),
        ("--type island=place", "'number', 'category', 'date', 'text'"),
        ("--type island=number", "should hold numbers, not 'Torgersen'"),
        ("--target sex --positive man", "'man' is not one of 'female', 'male'"),
        ("--target species --positive Adelie", "needs two classes"),
        ("--target body_mass_g --positive 1", "--positive does not apply"),
    ],
)
def test_a_wrong_type_or_class_is_named(run, flags, message):
    assert message in run(f"cv penguins.csv {flags}").err


def test_version_1_keeps_what_it_knew_of_its_training_file(run, predict):
    old = json.loads((Path(__file__).parents[1] / "io/version-1/auto-svr.json").read_bytes())
    write("m.json", json.dumps(old))
    expected = predict({"a": [None], "b": [1.25], "side": "left", "on": "2020-01-20"})
    old["learner"]["summary"] |= {"missing": "-9, none", "decimal_commas": True}
    write("m.json", json.dumps(old))
    assert predict({"a": ["-9"], "b": ["1,250"], "side": "left", "on": "20/01/20"}) == expected
