"""What a column is, and how its cells are written. Training decides it, and a model keeps it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from widemargin.tables.options import DateOrder, Mark

# The units of times of day and durations, whose values are seconds. They differ on 14:05.
HOURS, MINUTES = CLOCKS = ("h:m[:s]", "[h:]m:s")


@dataclass(frozen=True)
class Column:
    """None stands for what training did not show. A later table must then show it itself."""

    name: str
    kind: Literal["number", "date", "category"]
    missing: int = 0
    distinct: int = 0
    set_aside: str | None = None
    """Why the model does not use it: constant, empty, identifier, free text or dropped."""
    levels: tuple[str, ...] = ()
    """The categories that the model tells apart."""
    decimal: Mark | None = None
    thousands: Mark | None = None
    unit: str | None = None
    date_order: DateOrder | None = None
    last_year: int | None = None
    """The latest year that two digits may stand for."""
    blanks: tuple[str, ...] | None = None
    """The words for no value, if they are not the usual ones."""


def used(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.set_aside is None]
