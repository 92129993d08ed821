import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import tracemalloc
import unicodedata
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest

from widemargin.cli.app import message_of
from widemargin.tables.options import ReadOptions, TableError
from widemargin.tables.reading import read_chunks, read_table

HEADER = ["city", "day", "amount", "units", "label"]
KINDS = {"city": "text", "day": "date", "amount": "number", "units": "number", "label": "text"}
WORDS = {"city": object, "label": object}


def clean():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "city": rng.choice(["Köln", "Zürich", "São Paulo", "Besançon, Doubs"], 40),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 360, 40), "D"),
            "amount": rng.uniform(-500, 30000, 40).round(2),
            "units": rng.integers(10, 9000, 40).astype(float),
            "label": rng.choice(["yes", "no"], 40),
        }
    )


def german(value, form):
    return format(value, form).translate(str.maketrans(".,", ",."))


def rows(day="%Y-%m-%d", amount="{:.2f}".format, units="{:.0f}".format, header=HEADER):
    body = [
        [r.city, r.day.strftime(day), amount(r.amount), units(r.units), r.label]
        for r in clean().itertuples()
    ]
    return [header, *body] if header else body


def text(table=None, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(table or rows())
    return stream.getvalue()


def zipped(content, names=("data.csv",)):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(list(row))
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def stored():
    return [HEADER, *clean().itertuples(index=False)]


def arff():
    head = "% Sales\n@RELATION sales\n@attribute 'city' string\n@attribute day date\n"
    head += "@attribute amount real\n@attribute units integer\n@attribute label {yes, no}\n@data\n"
    return head + text(rows(header=None), quotechar="'")


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(file):
    return lambda content, **options: read_table(file(content), ReadOptions(**options))


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame.astype(WORDS), clean(), check_dtype=False, check_exact=True)


SAVED = {
    "plain": text,
    "tabs": lambda: text(delimiter="\t"),
    "bars": lambda: text(delimiter="|"),
    "spaces": lambda: text(delimiter=" ").replace(" 20", "   20"),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "padded": lambda: text([[f"  {cell}\xa0" for cell in row] for row in rows()]),
    "padded quotes": lambda: text(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "decimal commas": lambda: text(rows(amount=lambda v: german(v, ".2f")), delimiter=";"),
    "quoted decimal commas": lambda: text(rows(amount=lambda v: german(v, ".2f"))),
    "thousands commas": lambda: text(rows(amount="{:,.2f}".format, units="{:,.0f}".format)),
    "thousands points": lambda: text(
        rows(amount=lambda v: german(v, ",.2f"), units=lambda v: german(v, ",.0f")), delimiter=";"
    ),
    "thousands spaces": lambda: text(rows(units=lambda v: f"{v:,.0f}".replace(",", "\u202f"))),
    "currency": lambda: text(rows(amount=lambda v: f"${v:,.2f}" if v > 0 else f"(${-v:.2f})")),
    "minus at the end": lambda: text(rows(amount=lambda v: f"{abs(v):.2f}" + "-" * (v < 0))),
    "units in cells": lambda: text(rows(amount="{:,.2f} m² ".format, units="{:.0f}kg".format)),
    "percent": lambda: text(rows(units=lambda v: f"{100 * v:.0f}%")),
    "exponents": lambda: text(rows(amount="{:.8E}".format)),
    "day first": lambda: text(rows(day="%d/%m/%Y")),
    "month first": lambda: text(rows(day="%m/%d/%y")),
    "dotted dates": lambda: text(rows(day="%d.%m.%Y 00:00")),
    "month names": lambda: text(rows(day="%d %b %Y")),
    "no separators": lambda: text(rows(day="%d%b%Y")),
    "month name first": lambda: text(rows(day="%b-%d-%Y")),
    "japanese dates": lambda: text(rows(day="%Y年%m月%d日")),
    "crlf": lambda: text(lineterminator="\r\n"),
    "cr": lambda: text(lineterminator="\r"),
    "byte-order mark": lambda: text().encode("utf-8-sig"),
    "utf-16": lambda: text(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": lambda: text().encode("utf-16-le"),
    "windows": lambda: text().encode("cp1252"),
    "separate accents": lambda: unicodedata.normalize("NFD", text()),
    "title": lambda: "Sales, by city\n\n" + text(),
    "padded title": lambda: "Sales,,,,\n,,,,\n" + text(),
    "export details": lambda: "Exported,2024-05-06,12,,\nBy,Finance,,,\n" + text(),
    "group names": lambda: "where,when,sold,sold,\n" + text(),
    "units": lambda: text([HEADER, ["", "", "EUR", "-", ""], *rows(header=None)]),
    "separator hint": lambda: "sep=;\n" + text(delimiter=";"),
    "code fence": lambda: f"```csv\n{text()}```\n",
    "empty rows": lambda: text().replace("\n", "\n  \n", 5) + ",,,,\n\n",
    "trailing delimiters": lambda: text().replace("\n", ",\n"),
    "delimiter after the header": lambda: text().replace("\n", ",\n", 1),
    "delimiter after each row": lambda: text().replace("\n", ",\n").replace(",\n", "\n", 1),
    "slips": lambda: text().replace("yes", "Yes.", 1).replace(",no", ",ｎｏ", 1),
    "gzip": lambda: gzip.compress(text().encode("cp1252")),
    "bzip2": lambda: bz2.compress(text().encode()),
    "xz": lambda: lzma.compress(text().encode()),
    "zip": lambda: zipped(text(), ["data.csv", "__MACOSX/._data.csv"]),
    "workbook": lambda: workbook(notes=[["Read me"]], data=stored(), empty=[]),
    "offset sheet": lambda: workbook(data=[["Sales"], [], *([None, *row] for row in stored())]),
    "text in a sheet": lambda: workbook(data=rows(amount=lambda v: german(v, ",.2f"))),
    "parquet": lambda: clean().set_axis(range(0, 800, 20)[::-1]).to_parquet(),
    "arff": arff,
    "arff with cr": lambda: arff().replace("\n", "\r"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(way, file):
    path = file(SAVED[way]())
    table = read_table(path)
    assert_clean(table.frame)
    assert (table.kinds, table.left_out) == (KINDS, [])

    assert_clean(pd.concat(chunk.frame for chunk in read_chunks(path, table.schema)))


def test_standard_input_may_be_compressed(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text().encode()))))
    assert_clean(read_table("-").frame)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Город", "Нижний Новгород", "Москва"]),
        ("cp932", ["都道府県", "東京都", "さいたま"]),
        ("gb18030", ["城市", "北京市", "上海市"]),
        ("cp1252", ["Größe", "small", "large"]),
    ],
)
def test_reads_windows_code_pages(read, encoding, words):
    content = "{},n\n".format(*words) + "{1},1\n{2},2\n".format(*words) * 20
    assert read(content.encode(encoding)).frame[words[0]].tolist() == words[1:] * 20


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("utf-8", "Zürich"),
        ("cp1252", "Zürich"),
        ("cp1251", "Нижний Новгород"),
        ("cp932", "東京都です"),
        ("big5", "臺北市政府"),
    ],
)
def test_the_first_accent_may_come_late(read, encoding, word):
    content = "city,n\n" + "Oslo,1\n" * 40_000 + f"{word},2\n" * 3
    assert read(content.encode(encoding)).frame["city"].iloc[-1] == word


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        (text(rows(header=None)), [f"column {n}" for n in range(1, 6)], 40),
        ("about 8,1.5,7,2\n" + "9,2.5,3,1\n" * 30, [f"column {n}" for n in range(1, 5)], 31),
        ("unknown,x\n" * 3 + "9,x\n2,y\n" * 15, ["column 1", "column 2"], 33),
        ("0,1,2\n" + "9,2.5,3\n" * 30, ["0", "1", "2"], 30),
        ("id,2019,2020,2021\n" + "x,5,2,7\n" * 30, ["id", "2019", "2020", "2021"], 30),
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"], 2),
        ("red,big\nblue,small\n" * 9, ["column 1", "column 2"], 18),
        ("Rows,3\n\nname,size\na,1\nb,2\nc,3\n", ["name", "size"], 3),
        ("# x y\n1 2\n3 4\n5 6\n7 8\n", ["x", "y"], 4),
        ("x y\n" + "".join(f"r{n} 5 {n}\n" for n in range(12)), ["column 1", "x", "y"], 12),
        (",a,a\n0,1,2\n1,3,4\n", ["column 1", "a", "a (2)"], 2),
        ("n,query\n1,x\n2," + "a=b" * 99 + " c\n", ["n", "query"], 2),
        ("n,tags\n" + "1,a;b\n" * 30, ["n", "tags"], 30),
        ("city\nNew York\nOslo\nSão Paulo\n", ["city"], 3),
    ],
)
def test_finds_the_header(read, content, names, count):
    table = read(content)
    assert (table.names, len(table.frame), table.left_out) == (names, count, [])


def test_a_line_may_be_longer_than_the_csv_module_allows_a_field_to_be(read):
    line = ",".join(["0." + "123456789" * 12] * 1300) + "\n"
    assert read(line * 3).frame.shape == (3, 1300)


@pytest.mark.parametrize(
    ("content", "flag", "options", "first"),
    [
        ("a;b\n1,234;x\n2,500;y\n", "--decimal", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n2.500;y\n", "--decimal", {"decimal": ","}, 1234),
        ("a\tb\n1.250\tx\n980\ty\n", "--decimal", {"decimal": "."}, 1.25),
        ("a,b\n01/02/2024,x\n", "--dates", {"dates": "day-first"}, pd.Timestamp("2024-02-01")),
        ("a,b\n01/02/2024,x\n", "--dates", {"dates": "month-first"}, pd.Timestamp("2024-01-02")),
        ("450,720,class\n" + "1,2,x\n3,4,y\n" * 15, "--no-header", {"header": True}, 1),
        ("450,720,class\n" + "1,2,x\n3,4,y\n" * 15, "--header", {"header": False}, 450),
        ("text,spam\n" + "a b,spam\nc d,ham\n" * 15, "--header", {"header": True}, "a b"),
        ("n,2020,spam\n" + "1,2,spam\n3,4,ham\n" * 15, "--header", {"header": True}, 1),
        (workbook(a=stored(), b=stored()[:20]), "--sheet", {"sheet": "2"}, clean().city[0]),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, content, flag, options, first):
    with pytest.raises(TableError, match=f"{next(iter(options))}=") as caught:
        read(content)
    assert "--" not in str(caught.value)
    assert flag in message_of(caught.value)
    assert read(content, **options).frame.iloc[0, 0] == first


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n,,\n", {}, "is empty"),
        ("a,b,c\n", {}, "a header and no rows"),
        ("a,b\n" + "1,5,2,5\n" * 3, {}, "line 2 has 4 fields, not 2"),
        (gzip.compress(text().encode(), mtime=0)[:-30], {}, "damaged or cut short"),
        (zipped("a").replace(b"\x14\x03\x14\0", b"\x14\x03\x7d\0"), {}, "zip file version"),
        (zipped("a", ["one.csv", "two.csv"]), {}, "'one.csv', 'two.csv'"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, {}, "a workbook or Parquet"),
        (text().encode("cp1252"), {"encoding": "utf-8"}, "Give encoding="),
        (text(), {"encoding": "klingon"}, "'klingon' is unknown"),
        (text(), {"delimiter": ";;"}, "one character"),
        (text(), {"format": "xlsx"}, "as a workbook"),
        (text(), {"format": "parquet"}, "Parquet magic bytes"),
        (text(), {"format": "arff"}, "no @attribute"),
        (workbook(Sales=stored()), {"sheet": "Sails"}, "Did you mean 'Sales'"),
    ],
    ids=range(15),
)
def test_a_bad_file_gets_a_message(read, content, options, message):
    with pytest.raises(TableError, match=message):
        read(content, **options)


def test_options_override_what_the_file_suggests(read):
    table = read(
        "a:b\n1:2\nx:y\n-999:NA\n", delimiter=":", skip_lines=2, header=True, missing="-999"
    )
    assert table.frame["x"].isna().all()
    assert table.frame["y"].tolist() == ["NA"]


def test_malformed_rows_are_left_out_by_line(read):
    lines = ["a,b,c", "1,2,x", "", "3,4", '5,6,"two', 'lines"', "7,8,x,9", '9,"10,x', "11,12,x"]
    table = read("\n".join([*lines, "a,b,c", '13,14,"x"', "15,16,x", "Total,50,", "Source: us"]))
    assert table.frame["a"].tolist() == [1, 5, 11, 13, 15]
    assert table.lines.tolist() == [2, 5, 9, 11, 12]
    assert table.left_out == [
        (4, "has 2 fields, not 3"),
        (7, "has 4 fields, not 3"),
        (8, "has 2 fields, not 3"),
        (10, "repeats the header"),
        (13, "is a row of totals"),
        (14, "has 1 field, not 3"),
    ]


def test_a_row_of_blanks_between_others_keeps_its_place(read):
    table = read("a,b\n1,2\n,\n\n3,4\n,\n")
    np.testing.assert_array_equal(table.frame["b"], [2, np.nan, 4])


def test_every_digit_of_a_number_is_kept(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    for extra in ("12345678901234567890123", "nan"):
        got = column(read, [*map(repr, values.tolist()), extra]).frame["x"]
        np.testing.assert_array_equal(got, [*values, float(extra)])


def column(read, cells):
    return read(text([["id", "x"], *enumerate(cells)]))


@pytest.mark.parametrize("blank", ["", " ", "?", "NA", "n/a", "null", "None", "-", "#DIV/0!"])
def test_numbers_with_blanks_stay_numbers(read, blank):
    table = column(read, [1.5, blank, blank, 4])
    np.testing.assert_array_equal(table.frame["x"], [1.5, np.nan, np.nan, 4])
    assert len(table.account) == 1


@pytest.mark.parametrize("stray", ["about 3", "inf", "unknown", "1_000"])
def test_a_stray_word_among_numbers_is_missing_and_reported(read, stray):
    table = column(read, [*range(20), *[stray] * 5])
    np.testing.assert_array_equal(table.frame["x"], [*range(20), *[np.nan] * 5])
    assert f"{stray!r} (line 22, 23, 24, 25, 26)" in table.account[-1]


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "4", "more"] * 9,
        ["0"] * 99 + ["A", "A"],
        ["2020_01"] * 9,
        ["5 kg", "300 g"] * 9,
        ["12A", "14A"] * 9,
        ["1st", "2nd", "3rd"] * 9,
        ["a"] * 30 + ["A"],
        ["None"],
        ["0.5-10", "1.5-20"] * 9,
    ],
)
def test_words_that_are_values_stay_text(read, cells):
    assert column(read, cells).frame["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", "7", " 1.0 ", ""], ["007", "7", "1.0", None]),
        (["None", "Mild", "?", "NA"], ["None", "Mild", None, None]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
        (["yes"] * 10 + ["Yes."], ["yes"] * 11),
    ],
)
def test_labels_come_back_as_typed(read, cells, labels):
    assert column(read, cells).labels("x").tolist() == labels


def test_stored_whole_numbers_are_labels_without_a_point(read):
    assert read(workbook(s=[["a", "y"], [0.5, 3]])).labels("y").tolist() == ["3"]
    assert read(pd.DataFrame({"y": [3, None]}).to_parquet()).labels("y").tolist() == ["3", None]


def test_sparse_arff_and_its_declared_categories(read):
    head = "@relation r\n@attribute a numeric\n@attribute 'b c' {1,2}\n@attribute d string\n@data\n"
    table = read(head + "{0 2.5, 2 'it\\'s, so'}\n{1 2, 2 ?}\n")
    assert table.frame.astype(object).fillna("").to_numpy().tolist() == [
        [2.5, "1", "it's, so"],
        [0, "2", ""],
    ]


@pytest.mark.parametrize("pack", [bytes, lzma.compress])
def test_libsvm_text_stays_sparse(read, pack):
    data = read(pack(b"# made by hand\n-1\n+1 1:0.5 3:2 # note\n"))
    assert data.rows.toarray().tolist() == [[0, 0, 0, 0], [0, 0.5, 0, 2]]
    assert data.labels.tolist() == [-1, 1]


def test_a_column_is_found_by_name_or_position(read):
    table = read("Body Mass ,2,species\n1,2,x\n")
    assert [table.find(key) for key in ("body_mass", "2", "3", 1)] == [
        "Body Mass", "2", "species", "Body Mass",
    ]  # fmt: skip
    with pytest.raises(TableError, match=r"no column 'speceis'\. Did you mean 'species'"):
        table.find("speceis")
    with pytest.raises(TableError, match="count from 1 to 3"):
        table.find("0")


def test_chunks_have_the_names_and_kinds_of_training(file):
    path = file("Extra,ZIP,Day,Body Mass\n01/02/2024,007,45292,\n")
    (chunk,) = read_chunks(path, {"body_mass": "number", "zip": "text", "day": "date"})
    assert chunk.frame.astype(object).fillna(-1).to_numpy().tolist() == [
        [-1, "007", pd.Timestamp("2024-01-01")]
    ]


def test_known_names_give_a_header_of_numbers_away(file):
    (chunk,) = read_chunks(file("450,720\n1,2\n"), {"720": "number", "450": "number"})
    assert chunk.frame.to_numpy().tolist() == [[2, 1]]


def test_chunks_name_what_is_missing_or_of_the_wrong_kind(file):
    path = file("weigth,size\n1,big\n2,small\n")
    with pytest.raises(TableError, match=r"lacks the column 'weight'\. Did you mean 'weigth'"):
        list(read_chunks(path, {"weight": "number", "size": "text"}))
    with pytest.raises(TableError, match="should hold numbers, not 'big', 'small'"):
        list(read_chunks(path, {"size": "number"}))


def test_without_a_header_the_target_may_be_absent(file):
    kinds = {"column 2": "number", "column 3": "number"}
    trained = {"trained_on": ["column 1", *kinds], "target": "column 1"}
    for content in ("9,5,6\n", "5,6\n"):
        assert next(read_chunks(file(content), kinds, **trained)).frame.iloc[0].tolist() == [5, 6]
    with pytest.raises(TableError, match="no header and 4 columns"):
        next(read_chunks(file("1,9,5,6\n"), kinds, **trained))


def test_a_named_model_takes_columns_by_position_only_when_told(file):
    kinds = {"a": "number", "b": "number"}
    with pytest.raises(TableError, match="header=False"):
        next(read_chunks(file("5,6\n"), kinds, trained_on=["a", "b"]))
    chunks = read_chunks(file("5,6\n"), kinds, ReadOptions(header=False), trained_on=["a", "b"])
    assert next(chunks).frame["b"].tolist() == [6]


def test_what_the_first_chunk_shows_holds_for_the_rest(file):
    path = file("n;day\n0,5;31/01/2024\n" + "1,250;01/02/2024\n" * 150_000 + "short\n")
    *_, last = chunks = list(read_chunks(path, {"n": "number", "day": "date"}, chunk_cells=100))
    assert len(chunks) > 1
    assert last.frame.iloc[0].tolist() == [1.25, pd.Timestamp("2024-02-01")]
    assert last.account == []
    assert sum(len(chunk.lines) + len(chunk.left_out) for chunk in chunks) == 150_002


@pytest.mark.parametrize("line", ["1.5," + "word" * 10, "1 " + "7:0.123456789 #" * 3])
def test_chunks_take_no_more_memory_for_a_longer_file(file, line, monkeypatch):
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 1)  # Each thread reads a little ahead.

    def peak(count):
        path = file(f"{line}\n" * count)
        tracemalloc.start()
        for _ in read_chunks(path, None, chunk_cells=50_000):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # Libraries load now.
    assert peak(500_000) < 1.4 * peak(200_000)


def test_rows_that_span_lines_keep_their_numbers_all_through_a_file(read):
    notes = ["two\nlines" if k % 7 == 0 else "one" for k in range(1000)]
    table = read(text([["n", "note"], *enumerate(notes)]))
    assert table.frame["note"].tolist() == notes
    assert table.lines.tolist() == [2 + k + (k + 6) // 7 for k in range(1000)]


def test_a_long_column_keeps_every_number_and_blank(read):
    values = np.arange(30_000) / 8
    values[[0, 5000, 5001, -1]] = np.nan
    table = column(read, ["" if np.isnan(value) else value for value in values])
    np.testing.assert_array_equal(table.frame["x"], values)


def test_a_stored_number_in_a_sheet_is_never_a_thousand(read):
    table = read(workbook(s=[["a", "b"], [1.234, "0,5"], ["2,5", "1.234"]]))
    assert table.frame.to_numpy().tolist() == [[1.234, 0.5], [2.5, 1234]]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["12:05 am", "2 PM", "14:05:30.5"], [300, 50400, 50730.5]),
        (["59:30", "1:02:03"], [3570, 3723]),
        (["-1 days +23:00:00", "1 day, 0:00:01", "-0:30"], [-3600, 86401, -1800]),
    ],
)
def test_times_and_durations_are_seconds(read, cells, seconds):
    assert column(read, cells).frame["x"].tolist() == seconds


def test_faults_are_named_by_line_wherever_blocks_end(read):
    plain, spanning = f"1,{'x' * 500}\n", f'2,"{"y" * 500}\n\nz"\n'
    table = read("a,b\n" + plain * 5000 + "short\n" + spanning * 5000 + "3,4,5\n" + plain * 5000)
    assert table.left_out == [(5002, "has 1 field, not 2"), (20003, "has 3 fields, not 2")]
    assert table.lines.tolist() == [*range(2, 5002), *range(5003, 20003, 3), *range(20004, 25004)]
    assert table.frame["b"].nunique() == 2


@pytest.mark.parametrize("way", ["plain", "arff", "parquet", "bzip2", "zip", "workbook"])
def test_a_damaged_file_gives_a_table_or_a_message(read, way):
    rng, content = np.random.default_rng(0), SAVED[way]()
    content = content.encode() if isinstance(content, str) else content
    for _ in range(25):
        at, scrap = rng.integers(len(content)), rng.choice([b'"', b"\n", b"\xff", b"{", b",,"])
        with suppress(TableError):
            table = read(content[:at] + scrap + content[at + rng.integers(9) :])
            assert len(table.frame) == len(table.lines) > 0


def test_the_options_load_no_heavy_library():
    code = "import sys, widemargin.tables.options; print({'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_rare_spelling_is_no_slip_where_case_tells_values_apart(read):
    genes = ["AA"] * 80 + ["Aa"] * 18 + ["aa"] * 2
    table = read("x,gene\n" + "".join(f"{k},{gene}\n" for k, gene in enumerate(genes)))
    assert table.frame["gene"].tolist() == table.labels("gene").tolist() == genes


def test_a_short_row_is_not_a_comment_for_starting_with_an_order_number(read):
    table = read("order,x,y\n#1001,1,a\n#1002,2\n# checked\n#1003,3,b\n#1004,4,a\n")
    assert table.left_out == [(3, "has 2 fields, not 3")]


def with_a_note(cell):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=stored())))
    book["data"][cell] = "check this"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_a_note_far_to_the_right_hides_no_header(read):
    table = read(with_a_note("Z3"))
    assert table.names == [*HEADER, "column 26"]
    assert table.frame["amount"].tolist() == clean()["amount"].tolist()
    assert read(text([[*row, *[""] * 20] for row in rows()])).names == HEADER


def test_refuses_a_sheet_that_one_far_cell_makes_huge(read):
    with pytest.raises(TableError, match="Cell limit exceeded"):
        read(with_a_note("XFD1048576"))


def test_a_column_without_a_name_is_found_again_past_an_empty_one(file):
    path = file("a,,b,,c\n" + "".join(f"{k},,{k % 3},{k * 2},{k % 2}\n" for k in range(20)))
    table = read_table(path)
    (chunk,) = read_chunks(path, table.kinds)
    assert chunk.frame.equals(table.frame)
    assert table.frame["column 4"].tolist() == list(range(0, 40, 2))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2024-03-01 12:00:00 (UTC+2)", pd.Timestamp("2024-03-01 10:00")),
        ("2024-03-01 12:00 PM GMT-3", pd.Timestamp("2024-03-01 15:00")),
        ("Fri Mar  1 12:00:00 2024", pd.Timestamp("2024-03-01 12:00")),
        ("Fri Mar 01 12:00:00 +0200 2024", pd.Timestamp("2024-03-01 10:00")),
        ("14h05", 50_700),
        ("14:05:00Z", 50_700),
    ],
)
def test_other_spellings_of_a_time(file, cell, value):
    assert read_table(file(f"at,n\n{cell},1\n{cell},2\n")).frame["at"].tolist() == [value] * 2
