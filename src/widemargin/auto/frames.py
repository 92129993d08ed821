"""Turn a DataFrame's cells into numbers. Sparse rows never come here, so they need no pandas."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from widemargin.arrays import Array, densified
from widemargin.auto.columns import Column, Kind, level_of, name_of
from widemargin.auto.encoding import UNSEEN
from widemargin.tables.cells import MISSING
from widemargin.tables.columns import Typist
from widemargin.tables.names import listed
from widemargin.tables.options import ReadOptions

_DTYPES = {"number": "iufb", "date": "M"}


def as_frame(table: Any) -> pd.DataFrame:
    return pd.DataFrame(densified(table)).infer_objects()


def coded(frame: pd.DataFrame, columns: Sequence[Column]) -> Array:
    """Give a DataFrame's columns, found by name, as floats. A missing cell is NaN.

    A date becomes days since 1970, and a category its place among the levels, or `UNSEEN`.
    """
    places = {name_of(name): place for place, name in enumerate(frame.columns)}
    if absent := [column.name for column in columns if column.name not in places]:
        raise ValueError(f"The data lacks columns that the model needs: {listed(absent)}.")
    require_distinct(frame, {column.name for column in columns})
    frame = frame.iloc[:, [places[column.name] for column in columns]]
    frame = retyped(frame, {column.name: column.kind for column in columns})
    plain = np.array([column.kind == "number" for column in columns])
    result = np.empty(frame.shape)
    result[:, plain] = frame.iloc[:, plain].to_numpy(float, na_value=np.nan)
    for place in np.flatnonzero(~plain).tolist():
        result[:, place] = _codes(frame.iloc[:, place], columns[place])
    if len(endless := np.argwhere(np.isinf(result))):
        row, place = endless[0]
        raise ValueError(
            f"The column {columns[place].name!r} holds infinity, first at {frame.index[row]}. "
            "Replace it with a number, or leave the cell blank."
        )
    return result


def retyped(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Read text, such as numbers with "?" among them, as it would be read from a file.

    A column that is named in `kinds` becomes that kind. The dtype `category` is left as it is.
    """
    texts = {}
    for place, (label, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        kind = kinds.get(name := name_of(label))
        text = dtype.kind in "OUS" and dtype.name != "category"
        if text if kind is None else dtype.kind not in _DTYPES.get(kind, dtype.kind):
            texts[name] = place
    if not texts:
        return frame
    cells = {name: _spelt(frame.iloc[:, place]) for name, place in texts.items()}
    forced: Any = kinds
    typed, _, notes = Typist("X", ReadOptions(), ",").typed(cells, np.arange(len(frame)), forced)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    frame = frame.copy(deep=False)
    for name, place in texts.items():
        frame.isetitem(place, typed[name].to_numpy())
    return frame


def require_distinct(frame: pd.DataFrame, names: set[str] | None = None) -> None:
    known, counts = np.unique([name_of(name) for name in frame.columns], return_counts=True)
    if repeated := [name for name in known[counts > 1].tolist() if names is None or name in names]:
        raise ValueError(f"More than one column has the name {listed(repeated)}.")


def _spelt(cells: pd.Series) -> str:
    """Give cells in the table reader's form, each ended by a zero byte."""
    slots, values = cells.factorize()
    words = [*(level_of(value).replace("\0", "") + "\0" for value in values), "\0"]
    return "".join(np.array(words, object)[slots])


def _codes(cells: pd.Series, column: Column) -> Array:
    if column.kind == "date":
        instants = cells.dt.tz_convert(None) if cells.dt.tz else cells
        return (instants.to_numpy("datetime64[us]") - np.datetime64(0, "D")) / np.timedelta64(
            1, "D"
        )
    slots, values = cells.factorize()
    places = dict.fromkeys(MISSING, np.nan) | {level: k for k, level in enumerate(column.levels)}
    return np.array([*(places.get(level_of(value), UNSEEN) for value in values), np.nan])[slots]
