"""Find the support vector machine inside a tuned model or a pipeline."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, densified
from widemargin.multiclass import class_pairs


@dataclass(frozen=True)
class Parts:
    """The last estimator in a model, and the steps that prepare rows for it."""

    machine: Any
    steps: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Any, steps: tuple[Any, ...] = ()) -> "Parts":
        if hasattr(model, "best_estimator_"):
            return cls.of(model.best_estimator_, steps)
        if hasattr(model, "steps"):
            return cls.of(model[-1], (*steps, model[:-1]) if len(model) > 1 else steps)
        return cls(model, steps)

    def prepared(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def are_support_vectors(self, rows: Any) -> Array:
        """Match rows by value: `support_` would mislead on any but the training rows, in order."""
        vectors = getattr(self.machine, "support_vectors_", None)
        if vectors is None or not np.shape(vectors)[0]:
            return np.zeros(rows.shape[0], bool)
        return np.isin(_fingerprints(self.prepared(rows)), _fingerprints(vectors))

    def leads(self, rows: Any) -> Array | None:
        """Give each class's least decision value against another class, a line for each class."""
        if not hasattr(self.machine, "decision_function_shape"):
            return None
        pairwise = copy.copy(self.machine)
        pairwise.decision_function_shape = "ovo"
        values, count = pairwise.decision_function(self.prepared(rows)), len(pairwise.classes_)
        leads = np.full((count, len(values)), np.inf)
        for (first, second), value in zip(class_pairs(count), values.T, strict=True):
            leads[first], leads[second] = (
                np.minimum(leads[first], value),
                np.minimum(leads[second], -value),
            )
        return leads


def _fingerprints(rows: Any) -> Array:
    """Reduce each row to a random projection, rounded so that the order of the sum is forgotten."""
    rows = rows.to_numpy(float) if hasattr(rows, "to_numpy") else rows
    projected = densified(rows @ np.random.default_rng(0).uniform(1, 2, rows.shape[1]))
    fraction, exponent = np.frexp(projected)
    return np.ldexp(fraction.round(11), exponent)
