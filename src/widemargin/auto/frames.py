"""Read a frame of any library, a dict, a list of dicts or an array, as a file would be read."""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from widemargin.arrays import Array, Data, densified
from widemargin.tables.inference import RawTable
from widemargin.tables.names import listed, match, missing_columns, name_of
from widemargin.tables.options import ReadOptions, TableError
from widemargin.tables.parsing import Cells, as_cells, is_text
from widemargin.tables.reading import Table, columns_of, read_cells
from widemargin.tables.schema import Column, used

type Columns = list[tuple[Any, Any]]  # Labels and values. A label may repeat.


def labelled_columns(X: Any) -> Columns | None:
    """Give the columns of anything that names them. A Series, or a dict of values, is one row."""
    import narwhals as nw  # A table from a file has no need of it.

    if isinstance(X, pd.DataFrame):
        plain = set(X.dtypes) == {np.dtype(float)}  # A Series for each column would cost far more.
        return list(zip(X.columns, X.to_numpy().T, strict=True) if plain else X.items())
    if isinstance(X, np.ndarray) and X.dtype.names:
        return [(label, X[label]) for label in X.dtype.names]
    if isinstance(X, pa.Table | pa.RecordBatch):
        return list(zip(X.column_names, X.columns, strict=True))
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_lazyframe(X):
        frame = nw.from_native(X)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        return [(column.name, column) for column in frame.iter_columns()]
    if isinstance(X, Mapping) and X and all(map(pd.api.types.is_list_like, X.values())):
        if all(isinstance(values, Mapping) for values in X.values()):  # as `to_dict` gives
            return list(pd.DataFrame(X, dtype=object).items())
        if len({len(values) for values in X.values()}) > 1:
            raise ValueError("The columns of X differ in length.")
        return list(X.items())
    if isinstance(X, Mapping | pd.Series):
        return [(label, [value]) for label, value in X.items()]
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        labels = dict.fromkeys(label for row in X for label in row)
        return [(label, [row.get(label) for row in X]) for label in labels]
    return None


def training_table(
    X: Any, types: Mapping[Any, Any], drop: Collection[str] = ()
) -> tuple[Table, bool]:
    """Infer the schema of all columns, but for `types`. Also tell whether they have names."""
    if isinstance(X, Table):
        return X, True
    columns, named = _columns(X)
    names = [name_of(label) for label, _ in columns]
    given = columns_of({name_of(label): kind for label, kind in types.items()}, names, "X")
    _require_distinct(names, names)
    values = {name: _cells(each) for name, (_, each) in zip(names, columns, strict=True)}
    # Text that the model will not use needs no reading, and so cannot be ambiguous.
    given |= {
        name: Column(name, "category") for name in drop if name in values and is_text(values[name])
    }
    return _read(values, given, named and not _all_as_typed(list(values.values()))), named


def prediction_table(X: Any, schema: Sequence[Column], by_name: bool) -> Table:
    """Read the columns that a model uses, as its `schema` says."""
    if isinstance(X, Table):
        return X
    given = {column.name: column for column in used(schema)}
    if isinstance(X, pd.Series) and [name_of(X.name)] == [*given] and X.name not in X.index:
        X = X.to_frame()  # It is the model's only column, and not a row.
    columns, named = _columns(X)
    places = places_of([label for label, _ in columns], schema, by_name and named)
    return _read({name: _cells(columns[place][1]) for name, place in places.items()}, given, named)


def plain_rows(X: Any, schema: Sequence[Column], by_name: bool) -> Array | None:
    """Give the columns that a model uses, if `X` is a matrix of numbers and so needs no reading."""
    framed = isinstance(X, pd.DataFrame)
    dtypes = set(X.dtypes) if framed else {X.dtype} if type(X) is np.ndarray else {None}
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
    if not numeric or X.ndim != 2 or any(c.kind != "number" or c.blanks for c in used(schema)):
        return None
    places = places_of(X.columns if framed else range(X.shape[1]), schema, by_name and framed)
    rows = np.asarray(X, float).take([*places.values()], axis=1)
    return None if np.isinf(rows).any() else rows


def sparse_rows(X: Any, width: int) -> Data:
    """Give a float CSR copy with sorted, distinct columns."""
    _require_width((X := _as_matrix(X)).shape[1], width)
    matrix = sp.csr_matrix(X if sp.issparse(X) else np.asarray(X, float)).astype(float)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    return matrix


def places_of(labels: Sequence[Any], schema: Sequence[Column], by_name: bool) -> dict[str, int]:
    """Find each column that a model uses among the `labels` of a frame."""
    wanted, names = [column.name for column in used(schema)], list(map(name_of, labels))
    if not by_name:
        _require_width(len(labels), len(schema))
        names = [column.name for column in schema]
    if len(pairs := match(wanted, names)) < len(wanted):
        raise ValueError(missing_columns(wanted, names, "X"))
    _require_distinct(names, list(pairs.values()))
    places = {name: place for place, name in enumerate(names)}
    return {name: places[pairs[name]] for name in wanted}


def typed_frame(X: Any, schema: Sequence[Column], by_name: bool) -> pd.DataFrame:
    """Give a pandas copy of `X`, in which the columns that a model uses hold what it reads."""
    columns = _columns(X)[0]
    labels, table = [label for label, _ in columns], prediction_table(X, schema, by_name)
    read = {place: name for name, place in places_of(labels, schema, by_name).items()}
    values = {
        place: np.asarray(table.values[read[place]]) if place in read else _cells(each).to_pandas()
        for place, (_, each) in enumerate(columns)
    }
    return pd.DataFrame(values).set_axis(labels, axis=1)


def _columns(X: Any) -> tuple[Columns, bool]:
    if (columns := labelled_columns(X)) is not None:
        return columns, True
    return list(enumerate(np.asarray(densified(_as_matrix(X))).T)), False


def _as_matrix(X: Any) -> Any:
    """Give something with rows and columns. Lists keep their numbers beside their text."""
    matrix = X if hasattr(X, "shape") else np.array(X, object)
    if len(matrix.shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {matrix.shape}. Reshape your data."
        )
    return matrix


def _require_width(width: int, expected: int) -> None:
    if width != expected:
        raise ValueError(
            f"X has {width} features, but the model is expecting {expected} features as input."
        )


def _all_as_typed(columns: list[Cells]) -> bool:
    """Tell whether all is text, even fractions, as `csv.DictReader` and dtype=str leave it."""
    fractions = (pc.any(pc.match_substring_regex(c, r"^-?\d+\.\d+$")).as_py() for c in columns)
    return len(columns) > 1 and all(map(is_text, columns)) and any(fractions)


def _require_distinct(names: Sequence[str], wanted: Sequence[str]) -> None:
    counts = Counter(names)
    if repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise ValueError(f"More than one column has the name {listed(repeated)}.")


def _cells(values: Any) -> Cells:
    import narwhals as nw

    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pd.Categorical(values).codes
        return _cells(dtype.categories).take(pa.array(codes, mask=codes < 0)).dictionary_encode()
    if isinstance(dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if isinstance(dtype, pd.SparseDtype):
        values = np.asarray(values)
    if not isinstance(values, nw.Series) and nw.dependencies.is_polars_series(values):
        values = nw.from_native(values, series_only=True)
    if isinstance(values, nw.Series):
        unknown_to_arrow = values.dtype in (nw.Int128, nw.UInt128, nw.Object)
        values = values.to_list() if unknown_to_arrow else values.to_arrow()
    return as_cells(values)


def _read(cells: Mapping[str, Cells], given: Mapping[str, Column], typed: bool) -> Table:
    """An array holds one type for all its columns, so it is never `typed`."""
    rows = np.arange(len(next(iter(cells.values()), ())))
    try:
        table = read_cells(RawTable("X", cells, rows, ReadOptions(), ",", typed, "row"), given)
    except TableError as error:
        advice = " Convert the column first, with pandas.to_datetime or pandas.to_numeric."
        raise ValueError(error.problem + advice * bool(error.choices)) from None
    for misfits in table.misfits:
        name, infinite = misfits.column.name, {"inf", "-inf"}.intersection(misfits.words)
        if infinite and pa.types.is_floating(cells[name].type):
            raise ValueError(
                f"The column {name!r} holds infinity, first in row {misfits.lines[0]}. "
                "Replace it with a number, or leave the cell blank."
            )
    for note in table.notes + [misfits.sentence("row") for misfits in table.misfits]:
        warnings.warn(note, skip_file_prefixes=(str(Path(__file__).parents[1]),))
    return table
