"""What each column of a table is."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from widemargin.tables.cells import tidy

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    missing: int = 0
    distinct: int = 0
    set_aside: str | None = None
    """Why the model does not use it: constant, empty, identifier, free text or dropped."""
    levels: tuple[str, ...] = ()
    """The categories that the model tells apart."""


def used(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.set_aside is None]


def name_of(label: object) -> str:
    return str(label).strip()


def names_of(labels: Any) -> set[str]:
    """Accept one column's label, or several."""
    return {name_of(label) for label in ([labels] if np.isscalar(labels) else labels)}


def level_of(cell: object) -> str:
    """Spell a category, so that 1 and 1.0 are the same one: a blank turns integers into floats."""
    whole = isinstance(cell, Real) and not isinstance(cell, bool) and cell % 1 == 0
    return str(int(cell)) if whole else tidy(str(cell))  # type: ignore[call-overload]
