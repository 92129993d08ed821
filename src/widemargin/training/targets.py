"""The targets and weights of a fit. Weight 0 removes a row, and weight k repeats it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import largest_nu


@dataclass(frozen=True, eq=False)
class Targets:
    """With `classes`, `targets` holds positions in it, and `weights` include `class_weights`."""

    targets: Array
    weights: Array
    classes: Array | None = None
    class_weights: Array | None = None

    @property
    def largest_nu(self) -> float:
        """The largest ν that every pair of classes allows."""
        totals = np.bincount(self.targets, self.weights)
        return largest_nu(totals.min(), totals.max())

    def groups(self) -> list[Array]:
        """List the rows that have weight, class by class."""
        rows = self.weights.nonzero()[0]
        if self.classes is None:
            return [rows]
        if len(self.classes) <= 4:  # A pass for each is quicker than sorting.
            return [rows[self.targets[rows] == code] for code in range(len(self.classes))]
        codes = self.targets[rows].astype(np.min_scalar_type(len(self.classes)))
        rows, ends = rows[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum().tolist()
        return [rows[begin:end] for begin, end in pairwise([0, *ends])]

    @classmethod
    def labelled(cls, labels: Array, weights: Array, class_weight: Any = None) -> "Targets":
        """Sort the classes, and drop any that has no weight."""
        classes = np.unique(labels)
        codes = classes.searchsorted(labels)
        totals = np.bincount(codes, weights)
        factors = _class_factors(classes, totals, class_weight)
        if class_weight is not None:
            weights = weights * factors[codes]
            totals = np.bincount(codes, weights)
        if 1 < len(classes) == np.count_nonzero(totals):
            return cls(codes, weights, classes, factors)
        present = totals > 0
        if np.count_nonzero(present) < 2:
            among = "" if present.all() else " among the rows of positive weight"
            raise ValueError(
                f"The number of classes has to be greater than one; got {present.sum()} class"
                f"{among}: {classes[present].tolist()}."
            )
        return cls((np.cumsum(present) - 1)[codes], weights, classes[present], factors[present])


def checked_weights(sample_weight: Any, count: int) -> Array:
    if sample_weight is None:
        return np.ones(count)
    weights = np.array(sample_weight, float)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight must be finite and not negative: row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _class_factors(classes: Array, totals: Array, class_weight: Any) -> Array:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class. But an unknown key beside an unweighted class is likely a slip.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], float)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors
