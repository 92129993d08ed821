"""The columns that a model uses, and their names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin.schema.columns import Column


def used(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.set_aside is None]


def name_of(label: object) -> str:
    return str(label).strip()


def names_of(labels: Any) -> set[str]:
    """Accept one column's label, or several."""
    return {name_of(label) for label in ([labels] if np.isscalar(labels) else labels)}
