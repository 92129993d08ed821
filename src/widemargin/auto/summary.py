"""What a tuned model remembers of how it was made, and where predictions differ from the truth.

scikit-learn's metrics would take a second to load.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.tables.names import by_value, canonical, listed, respellings
from widemargin.tables.schema import Column

_IMBALANCED = 3  # the commonest class over the rarest


@dataclass(frozen=True)
class Summary:
    rows: int
    settings: dict[str, float]
    """The values that the search chose. A regressor's are for its standardised target."""
    candidates: int
    searched_rows: int
    metric: str
    folds: int
    score: float | None
    """The mean over folds that the search never saw. None if there were no folds."""
    spread: float | None
    """The standard deviation over those folds."""
    baseline: float | None
    """The score on the same folds of always giving the commonest class, or the mean."""
    class_counts: tuple[int, ...] = ()
    target: str | None = None
    target_place: int | None = None
    """Its position from 0 in the training file, by which a file without a header is matched."""
    target_column: Column | None = None
    """How its cells were written there."""
    positive: bool | int | float | str | None = None
    """Of two classes, the one that `f1`, `precision` and `recall` speak of."""

    @property
    def imbalanced(self) -> bool:
        counts = self.class_counts
        return bool(counts) and max(counts) >= _IMBALANCED * min(counts)


class RegressionErrors(NamedTuple):
    r2: float
    """NaN if the true values are all the same."""
    rmse: float
    mae: float

    @classmethod
    def of(cls, truth: Array, predicted: Array) -> RegressionErrors:
        squared, absolute = np.mean((truth - predicted) ** 2), np.mean(abs(truth - predicted))
        r2 = 1 - squared / truth.var() if np.ptp(truth) else np.nan
        return cls(float(r2), float(np.sqrt(squared)), float(absolute))


class ClassScores(NamedTuple):
    """A share of no rows is None."""

    name: str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    mistaken_for: str | None


@dataclass(frozen=True)
class Confusion:
    names: list[str]
    counts: Array
    """A line for each actual class, and a column for each predicted one."""

    @classmethod
    def of(
        cls, truth: Array, predicted: Array, classes: Array, names: list[str], source: str
    ) -> Confusion:
        """Count rows. `names` are the classes as they are shown, and `source` is for messages."""
        actual = places_among(truth.tolist(), classes)
        if unknown := sorted(set(truth[actual < 0].tolist())):
            raise ValueError(
                f"{source} has labels that the model does not know: {listed(unknown)}. "
                f"Its classes are {listed(names)}."
            )
        order, counts = np.argsort(classes), np.zeros((len(names), len(names)), int)
        np.add.at(counts, (actual, order[classes.searchsorted(predicted, sorter=order)]), 1)
        return cls(names, counts)

    @property
    def by_class(self) -> list[ClassScores]:
        right, wrong = self.counts.diagonal(), self.counts - np.diag(self.counts.diagonal())
        rows, calls = self.counts.sum(axis=1), self.counts.sum(axis=0)
        return [
            ClassScores(
                name,
                int(rows[k]),
                _share(right[k], calls[k]),
                _share(right[k], rows[k]),
                _share(2 * right[k], rows[k] + calls[k]),
                self.names[wrong[k].argmax()] if wrong[k].any() else None,
            )
            for k, name in enumerate(self.names)
        ]


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def places_among(words: Sequence[Any], classes: Array) -> Array:
    """Give each label's position in `classes`, or −1."""
    known = {str(label): k for k, label in enumerate(classes.tolist())}
    words = list(map(str, words))
    meant = respellings(words, known, (canonical, _in_any_case, by_value))
    return np.array([known.get(meant.get(word, word), -1) for word in words], int)


def _in_any_case(word: str) -> str:
    return word.casefold() if len(word) > 2 else word  # AA and Aa are two genotypes.
