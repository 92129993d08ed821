"""Read a target: guess the task from it, and match its labels to a model's classes."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data, densified
from widemargin.cli.options import Task
from widemargin.tables.names import by_value, canonical, respellings, spelt_alike

_FEW_CLASSES, _MANY_CLASSES, _MOST_CLASSES = 10, 100, 1000
_EVEN = 10  # the commonest class over the rarest
_TELLING = 5  # the columns that differ most between classes
_PLAIN = re.compile(r"0|-?[1-9]\d{0,17}")


def guessed_task(numbers: Array, features: Callable[[], Data]) -> Task:
    """Whole numbers name classes if they are few, or all about as common and in no order."""
    values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    repeated = (values % 1 == 0).all() and len(values) <= len(numbers) / 2
    if len(values) <= 2 or (repeated and len(values) <= _FEW_CLASSES):
        return "classification"
    even = len(values) <= _MANY_CLASSES and counts.min() >= max(5, counts.max() / _EVEN)
    if repeated and even and not _is_quantity(codes, counts, features(), values[0] in (0, 1)):
        return "classification"
    return "regression"


def _is_quantity(codes: Array, counts: Array, X: Data, counted: bool) -> bool:
    """Tell whether rows with neighbouring values are alike, as ages are and class numbers not.

    Values `counted` from 0 or 1 are classes unless the columns show otherwise, with neighbours
    that overlap. Any others are a quantity unless the columns tell them apart in no order.
    """
    averaging = sp.csr_array((1 / counts[codes], (codes, np.arange(len(codes)))))
    filled = sp.csr_array(X)
    filled = filled[:, np.unique(filled.indices)]
    means, squares = (densified(averaging @ part) for part in (filled, filled * filled))
    between, within = means.var(axis=0), np.maximum(squares - means**2, 0).mean(axis=0)
    total = np.maximum(between + within, np.finfo(float).tiny)
    telling = np.argsort(-between / total)[:_TELLING]
    # Von Neumann's ratio: a step between neighbours has twice the variance if order means nothing.
    steps = (np.diff(means, axis=0) ** 2).mean(axis=0)
    ordered = (steps / total)[telling].sum() < (between / total)[telling].sum()
    if counted:
        return bool(ordered and not (4 * within < steps).any())
    by_chance = (between / total).max(initial=0) < 2 * len(counts) / len(codes)
    return bool(ordered or by_chance)


def spelt(numbers: Array) -> list[str]:
    """Give LIBSVM's labels, which are numbers however they were typed."""
    return [canonical(str(number + 0.0)) for number in numbers.tolist()]


def classes_from(words: Sequence[str], name: str) -> Array:
    """Give labels as they were typed, or as integers where those print the same."""
    labels = spelt_alike(np.array(words, object))
    if len(classes := set(labels)) > min(_MOST_CLASSES, max(2 * _FEW_CLASSES, len(words) / 2)):
        raise ValueError(
            f"{name} has {len(classes):,} different values in {len(words):,} rows, which is too "
            "many for classes. Check --target, or for numbers use --task regression."
        )
    return labels.astype(np.int64 if all(map(_PLAIN.fullmatch, classes)) else str)


def places_among(words: Sequence[str], classes: Array) -> Array:
    """Give each label's position in `classes`, or −1."""
    known = {str(label): k for k, label in enumerate(classes.tolist())}
    words = list(map(str, words))
    meant = respellings(words, known, (canonical, _in_any_case, by_value))
    return np.array([known.get(meant.get(word, word), -1) for word in words], int)


def _in_any_case(word: str) -> str:
    return word.casefold() if len(word) > 2 else word  # AA and Aa are two genotypes.
