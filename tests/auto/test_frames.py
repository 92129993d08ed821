import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from widemargin import AutoOneClass, AutoSVC, AutoSVR, load, save

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=120)
ODD, LATE = ROWS % 2, ROWS >= 60
DAYS = pd.Series(pd.date_range("2024-01-01", periods=120, freq="3D"))
EASY = pd.DataFrame(
    {"a": 4 * ODD + NOISE[::-1] / 4, "b": NOISE, "kind": np.resize([*"pqr"], 120), "on": DAYS}
)
FORMS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"kind": pl.Categorical}),
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow views": lambda frame: pa.table(pl.from_pandas(frame)),
    "arrow batch": pa.RecordBatch.from_pandas,
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of dicts": lambda frame: frame.to_dict(),
    "dict of series": lambda frame: frame.to_dict("series"),
    "list of dicts": lambda frame: frame.to_dict("records"),
}


def classifier(**settings):
    return AutoSVC(**{"C": 10, "gamma": 0.3, "probability": False, "cv": 3} | settings)


@pytest.fixture(scope="module")
def model():
    return classifier().fit(EASY, ODD)


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_frame_gives_the_same_model(model, form):
    X, expected = FORMS[form](EASY), model.decision_function(EASY)
    assert_array_equal(model.decision_function(X), expected)
    assert_array_equal(classifier(cv=0).fit(X, ODD).decision_function(X), expected)


def test_a_frame_that_is_all_text_reads_as_its_file_would():
    X = pd.DataFrame({"a": NOISE, "age": ROWS % 40}).astype(str)
    assert [column.kind for column in classifier().fit(X, ODD).columns_] == ["number"] * 2


def test_a_dict_or_a_series_is_one_row(model):
    for row in (EASY.iloc[1], EASY.iloc[1].to_dict() | {"tags": ["x", "y"]}):
        assert model.predict(row).tolist() == [1]
    assert model.predict([{"a": 0, "b": None, "on": None}, dict(EASY.iloc[1])]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="lacks the columns 'kind', 'on'"):
        model.predict({"a": 1, "b": 2})


SPANS, SHOPS = pd.to_timedelta(ROWS * 2001, "s"), (100 + ROWS % 20).astype(str)
DTYPES = {
    "timedelta": (SPANS, LATE, "number"),
    "arrow duration": (pd.Series(SPANS).astype("duration[ms][pyarrow]"), LATE, "number"),
    "time": ([datetime.time(k // 5, k % 60) for k in ROWS], LATE, "number"),
    "decimal": ([Decimal(k) / 8 for k in ROWS.tolist()], LATE, "number"),
    "float16": ((ROWS / 8).astype(np.float16), LATE, "number"),
    "sparse": (pd.arrays.SparseArray(ROWS / 8), LATE, "number"),
    "boolean": (pd.array([None, *LATE[1:]], "boolean"), LATE, "number"),
    "mixed": ([1.125, "?", *(ROWS[2:] / 8)], LATE, "number"),
    "date32": (DAYS.dt.date.astype("date32[pyarrow]"), LATE, "date"),
    "dates": (DAYS.dt.date, LATE, "date"),
    "dates and times": ([datetime.date(2024, 1, 1), *(DAYS[0] + SPANS[1:] / 9)], LATE, "date"),
    "zoned": (DAYS.dt.tz_localize("Asia/Tokyo").dt.as_unit("ns"), LATE, "date"),
    "period": (DAYS.dt.to_period("M"), LATE, "date"),
    "day first": (DAYS.dt.strftime("%d/%m/%Y"), LATE, "date"),
    "str": (SHOPS, ODD, "category"),
    "category": (pd.Categorical(SHOPS), ODD, "category"),
    "intervals": (pd.cut(ROWS, 4), LATE, "category"),
    "bytes": (np.resize([b"\xff", b"b"], 120), ODD, "category"),
    "lists": ([["a"] * (k % 2 + 1) for k in ROWS], ODD, "category"),
    "mixed dicts": ([{"a": (1, "x")[k % 2]} for k in ROWS], ODD, "category"),
    "long integers": (10**18 + ROWS % 4, ODD, "category"),
    "huge integers": ([10**30 + k % 4 for k in ROWS.tolist()], ODD, "category"),
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_column_of_any_dtype_is_used(dtype):
    values, y, kind = DTYPES[dtype]
    fitted = classifier().fit(X := pd.DataFrame({"x": values, "noise": NOISE}), y)
    assert (fitted.columns_[0].kind, fitted.columns_[0].set_aside) == (kind, None)
    assert fitted.cv_score_ > 0.9
    assert fitted.decision_function(X[1:2]) == pytest.approx(fitted.decision_function(X)[1])


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (pd.Series(ODD, dtype=object), int),
        (pd.Series(ODD, dtype="Int8"), int),
        (pd.Series(ODD, dtype="category"), int),
        (pd.Series(ODD, dtype="int64[pyarrow]"), int),
        (pd.Series(ODD == 1, dtype="boolean"), bool),
        (pd.Series(ODD == 1, dtype=object), bool),
        (pd.Series(ODD, dtype="Float64"), float),
        (pd.Series(ODD.astype(str), dtype="string"), str),
        (pl.Series(ODD == 1), bool),
        (pl.Series(ODD.astype(str), dtype=pl.Categorical), str),
        (pa.chunked_array([ODD]), int),
        ([datetime.date(2024, 1, 1 + k) for k in ODD], datetime.date),
    ],
)
def test_labels_come_back_in_their_own_type(y, kind, tmp_path):
    save(fitted := classifier(cv=0).fit(EASY, y), tmp_path / "m.json")
    for each in (fitted, load(tmp_path / "m.json")):
        assert {type(label) for label in each.predict(EASY).tolist()} == {kind}
        assert each.score(EASY, y) == 1


def test_what_does_not_fit_is_reported_by_column_and_count(model):
    X = EASY.astype(object)
    X.loc[:2, "a"], X.loc[3:4, "kind"], X.loc[5, "on"] = "high", "z", "soon"
    with pytest.warns(UserWarning, match="row") as caught:
        model.predict(X)
    assert [str(each.message) for each in caught] == [
        "In 'a', took as missing what is not a number, in 3 rows: 'high' (row 0, 1, 2).",
        "In 'kind', training never saw 'z': no category for 2 rows (row 3, 4).",
        "In 'on', took as missing what is not a date, in 1 row: 'soon' (row 5).",
    ]


def test_an_ambiguous_date_names_no_flag():
    with pytest.raises(ValueError, match=r"'01/02/2024'.*'on'.*pandas\.to_datetime") as caught:
        classifier().fit(EASY.assign(on=np.resize(["01/02/2024", "03/04/2024"], 120)), ODD)
    assert "--" not in str(caught.value)
    assert classifier(drop="on").fit(EASY.assign(on="01/02/2024"), ODD).cv_score_ == 1


@pytest.mark.parametrize("kind", [AutoSVC, AutoSVR, AutoOneClass])
def test_types_overrule_the_guess(kind):
    X = pd.DataFrame({"zip": ROWS % 20, "size": SHOPS, "id": ROWS})
    types = {"zip": "category", "size": "number", "id": "number"}
    fitted = kind(types=types, gamma=1, cv=0, machine=kind.machines[0](kernel="linear"))
    columns = fitted.fit(X, ODD).columns_
    assert {column.name: column.kind for column in columns if not column.set_aside} == types
    with pytest.raises(ValueError, match="Did you mean 'zip'"):
        kind(types={"zips": "category"}).fit(X, ODD)


def test_positive_chooses_the_class_that_recall_speaks_of():
    y = np.where(ROWS % 10, "good", "bad")
    for positive, score in ((None, 0), ("good", 1)):
        fitted = classifier(metric="recall", positive=positive, C=0.01).fit(EASY, y)
        assert (fitted.summary_.positive, fitted.cv_score_) == (positive or "bad", score)
        assert set(fitted.validation_.predictions) == {"good"}


@pytest.mark.parametrize("verbose", [None, True])
def test_fits_without_a_standard_error(monkeypatch, verbose):
    monkeypatch.setattr("sys.stderr", None)
    assert classifier(C=None, budget=2, verbose=verbose).fit(EASY, ODD).cv_score_ == 1


def test_fits_with_a_closed_standard_error(monkeypatch):
    (closed := io.StringIO()).close()
    monkeypatch.setattr("sys.stderr", closed)
    assert classifier(C=None, budget=2).fit(EASY, ODD).cv_score_ == 1


def test_true_is_one_class_however_it_is_spelt():
    x = np.linspace(-2, 2, 60)[:, None]
    plain = np.where(x[:, 0] > 0, "True", "False")
    y = [word.upper() if row % 3 == 0 else word for row, word in enumerate(plain.tolist())]
    model = classifier().fit(x, y)
    assert model.classes_.tolist() == ["False", "True"]
    assert model.score(x, np.strings.lower(plain)) > 0.9


def test_predicts_its_only_column_as_a_series_or_a_record_array():
    frame = pd.DataFrame({"a": [-2.5, 2.5] * 10})
    model = classifier().fit(frame, y := [0, 1] * 10)
    for rows in (frame["a"], frame.to_records(index=False)):
        assert model.predict(rows).tolist() == y


def test_a_matrix_of_numbers_predicts_as_its_cells_do():
    x = np.random.default_rng(0).normal(size=(40, 4)) * [1, 0, 1, 1]
    x[3, 2] = np.nan
    model = classifier().fit(x, x[:, 0] > 0)
    assert (model.decision_function(x) == model.decision_function(x.tolist())).all()
    with pytest.raises(ValueError, match="infinity"):
        model.predict(x + np.inf)
