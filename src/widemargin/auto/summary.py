"""What a tuned model remembers of how it was made."""

from dataclasses import dataclass

from widemargin.tables.schema.columns import Column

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
