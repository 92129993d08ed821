"""Read a target: guess the task from it, and match its labels to a model's classes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.cli.options import Task

_FEW_CLASSES, _MANY_CLASSES, _MOST_CLASSES = 10, 100, 1000
_EVEN = 10  # the commonest class over the rarest
_WHOLE = re.compile(r"\+?(-?\d+)(?:\.0+)?")
_PLAIN = re.compile(r"0|-?[1-9]\d{0,17}")


def guessed_task(numbers: Array) -> Task:
    """Whole numbers name classes if there are few of them, or if they are all about as common."""
    values, counts = np.unique(numbers, return_counts=True)
    repeated = (values % 1 == 0).all() and len(values) <= len(numbers) / 2
    even = len(values) <= _MANY_CLASSES and counts.min() >= max(5, counts.max() / _EVEN)
    classes = len(values) <= 2 or (repeated and (len(values) <= _FEW_CLASSES or even))
    return "classification" if classes else "regression"


def key(label: object) -> str:
    """Make 1, +1 and 1.0 the same label. 007 and 7 stay apart."""
    whole = _WHOLE.fullmatch(text := str(label))
    return whole[1] if whole else text


def spelt(numbers: Array) -> list[str]:
    """Give LIBSVM's labels, which are numbers however they were typed."""
    return [key(number + 0.0) for number in numbers.tolist()]


def classes_from(words: Sequence[str], name: str) -> Array:
    """Give labels as they were typed, or as integers where those print the same."""
    counts = Counter(words)
    commonest = {key(word): word for word, _ in reversed(counts.most_common())}
    if len(commonest) > min(_MOST_CLASSES, max(2 * _FEW_CLASSES, len(words) / 2)):
        raise ValueError(
            f"{name} has {len(commonest):,} different values in {len(words):,} rows, which is too "
            "many for classes. Check --target, or for numbers use --task regression."
        )
    plain = all(map(_PLAIN.fullmatch, commonest.values()))
    labels: dict[str, Any] = {word: commonest[key(word)] for word in counts}
    return np.array([labels[word] for word in words]).astype(np.int64 if plain else str)


def places_among(words: Sequence[str], classes: Array) -> Array:
    """Give each label's position in `classes`, or −1."""
    known = {key(label): k for k, label in enumerate(classes.tolist())}
    known |= {str(label): k for k, label in enumerate(classes.tolist())}
    found = {word: known.get(word, known.get(key(word), -1)) for word in set(words)}
    return np.array([found[word] for word in words], int)
