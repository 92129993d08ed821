"""The columns that a model uses, and their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin.tables.schema.columns import Column


def used(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.set_aside is None]


def name_of(label: object) -> str:
    return str(label).strip()


def names_of(labels: Any) -> set[str]:
    """Accept one column's label, or several."""
    return {name_of(label) for label in ([labels] if np.isscalar(labels) else labels)}


def require_width(width: int, expected: int) -> None:
    if width != expected:
        raise ValueError(
            f"X has {width} features, but the model is expecting {expected} features as input."
        )


def as_table(X: Any) -> Any:
    """Give something with rows and columns. Lists keep their numbers beside their text."""
    table = X if hasattr(X, "shape") else np.array(X, object)
    if len(table.shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but has the shape {table.shape}. Reshape your data."
        )
    return table
