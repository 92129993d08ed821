"""What reading a file gives."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from widemargin.tables.cells import MISSING
from widemargin.tables.columns import distinct, respellings
from widemargin.tables.formats import Cells, LeftOut
from widemargin.tables.names import find
from widemargin.tables.options import Kind


@dataclass(frozen=True)
class Table:
    """The rows of a file, or of one chunk of it, in order."""

    source: str
    frame: pd.DataFrame
    kinds: dict[str, Kind]
    lines: np.ndarray
    left_out: list[LeftOut]
    account: list[str]
    cells: dict[str, Cells] = field(repr=False)
    missing: frozenset[str] = field(repr=False)
    decimal_commas: bool

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    def find(self, column: str | int) -> str:
        """Return the name of the column with this name or position from 1, or suggest one."""
        return find(column, self.names, self.source)

    def labels(self, name: str, classes: Collection[str] | None = None) -> np.ndarray:
        """Return a column as it was typed, less padding and rare slips, with None for no value.

        One of a model's `classes` is never a slip or a blank, whatever the other rows hold.
        """
        codes, words = distinct(self.cells[name])
        known = set(classes or ())
        slips = respellings(codes, ["" if word in self.missing else word for word in words])
        words = [word if word in known else slips.get(word, word) for word in words]
        if classes is None and self.missing is MISSING and _are_codes(set(words) - MISSING):
            known = {"NA"}
        missing = self.missing - known
        return np.array([None if word in missing else word for word in words], dtype=object)[codes]


def _are_codes(words: set[str]) -> bool:
    """Among codes such as EU and APAC, NA is one more."""
    pairs = (re.fullmatch("[A-Z]{2}", word) for word in words - {"NO", "OK"})
    return all(word.isupper() for word in words) and any(pairs)
