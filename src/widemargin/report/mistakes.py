"""Where a model's predictions differ from the truth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from widemargin.arrays import Array
from widemargin.tables.cells import spelt
from widemargin.tables.names import listed


class ClassFigures(NamedTuple):
    name: str
    rows: int
    recall: float | None
    precision: float | None
    mistaken_for: str | None


@dataclass(frozen=True)
class Confusion:
    names: list[str]
    counts: Array
    """A line for each actual class, and a column for each predicted one."""

    @classmethod
    def of(cls, truth: Array, predicted: Array, classes: Array) -> "Confusion":
        known = pd.Index(classes.tolist(), dtype=object)
        actual, guessed = (known.get_indexer(each.astype(object)) for each in (truth, predicted))
        if unknown := pd.unique(truth[actual < 0]).tolist():
            raise ValueError(f"y has labels that the model does not know: {listed(unknown)}.")
        counts = np.zeros((len(known), len(known)), int)
        np.add.at(counts, (actual, guessed), 1)
        return cls([spelt(label) for label in known], counts)

    @property
    def by_class(self) -> list[ClassFigures]:
        right, wrong = self.counts.diagonal(), self.counts - np.diag(self.counts.diagonal())
        actual, guessed = self.counts.sum(axis=1), self.counts.sum(axis=0)
        return [
            ClassFigures(
                name,
                int(actual[k]),
                right[k] / actual[k] if actual[k] else None,
                right[k] / guessed[k] if guessed[k] else None,
                self.names[wrong[k].argmax()] if wrong[k].any() else None,
            )
            for k, name in enumerate(self.names)
        ]
