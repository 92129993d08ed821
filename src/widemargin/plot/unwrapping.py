"""Find the support vector machine inside a tuned model or a pipeline."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.arrays import Array, densified, is_sparse
from widemargin.multiclass import leads


@dataclass(frozen=True)
class Unwrapped:
    """The last estimator in a model, and the steps that prepare rows for it."""

    machine: Any
    steps: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Any, steps: tuple[Any, ...] = ()) -> Unwrapped:
        if hasattr(model, "best_estimator_"):
            return cls.of(model.best_estimator_, steps)
        if hasattr(model, "steps"):
            return cls.of(model[-1], (*steps, model[:-1]) if len(model) > 1 else steps)
        return cls(model, steps)

    @property
    def is_linear_svc(self) -> bool:
        return getattr(self.machine, "formulation", None) == "linear_svc"

    def prepared(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def are_support_vectors(self, rows: Any) -> Array:
        """Match rows by value: `support_` would mislead on any but the training rows, in order."""
        vectors = getattr(self.machine, "support_vectors_", None)
        if vectors is None or np.ndim(vectors) != 2 or 0 in np.shape(vectors):
            return np.zeros(rows.shape[0], bool)
        return _among(self.prepared(rows), vectors)

    def leads(self, rows: Any) -> Array | None:
        """Give each class's least decision value against another class, a line for each class."""
        if not hasattr(self.machine, "decision_function_shape"):
            return None
        pairwise = copy.copy(self.machine)
        pairwise.decision_function_shape = "ovo"
        values = pairwise.decision_function(self.prepared(rows))
        return leads(values.T, np.zeros(values.shape[1]), len(pairwise.classes_))


def _among(rows: Any, vectors: Any) -> Array:
    """Tell which rows equal a vector, up to rounding, by comparing one random projection."""
    rows, vectors = (m if is_sparse(m) else np.asarray(m, float) for m in (rows, vectors))
    if not (is_sparse(rows) or is_sparse(vectors)):
        rows, vectors = rows - vectors[0], vectors - vectors[0]
    sizes = densified(abs(vectors).max(axis=0)).ravel()
    direction = np.random.default_rng(0).uniform(1, 2, len(sizes)) / np.where(sizes, sizes, 1)
    marks, places = np.sort(vectors @ direction), rows @ direction
    return marks.searchsorted(places - 1e-9) < marks.searchsorted(places + 1e-9)
