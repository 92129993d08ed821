"""What reading a file gives."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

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

    def labels(self, name: str) -> np.ndarray:
        """Return a column as it was typed, less padding and rare slips, with None for no value."""
        codes, words = distinct(self.cells[name])
        slips = respellings(codes, ["" if word in self.missing else word for word in words])
        words = [slips.get(word, word) for word in words]
        others = set(words) - self.missing
        # Among codes such as EU and APAC, NA is one more code.
        coded = all(word.isupper() for word in others) and any(
            re.fullmatch("[A-Z]{2}", word) for word in others - {"NO", "OK"}
        )
        missing = self.missing - {"NA"} if coded else self.missing
        return np.array([None if word in missing else word for word in words], dtype=object)[codes]
