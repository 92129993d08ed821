"""Read the top of a LIBSVM model file, and name the line of any fault in it."""

from collections.abc import Callable
from typing import Any, TextIO

import numpy as np

from widemargin.arrays import Array
from widemargin.tables.libsvm.data import LineError

KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
"""In the order in which LIBSVM writes them."""


class Header:
    """The lines before `SV`: a key on each, and then its values."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self.name, self.length = name, 0
        self.words: dict[str, tuple[int, list[str]]] = {}
        for line in stream:
            self.length += 1
            key, *values = line.split() or [""]
            if key == "SV" and not values:
                return
            if key and (key not in KEYS or key in self.words):
                complaint = f"a LIBSVM model does not have {key[:40]!r} here"
                raise LineError(name, self.length, complaint)
            self.words[key] = self.length, values
        raise ValueError(f"{name} is cut short, or is not a LIBSVM model: it has no line SV.")

    def fault(self, key: str, complaint: str) -> LineError:
        return LineError(self.name, self.words[key][0], complaint)

    def choice(self, key: str, known: tuple[str, ...]) -> Any:
        if (word := " ".join(self._values(key))) not in known:
            raise self.fault(key, f"{key} must be one of {', '.join(known)}")
        return word

    def number(self, key: str, kind: type) -> Any:
        return self.numbers(key, 1, kind).item()

    def numbers(self, key: str, count: int, convert: Callable[[str], Any] = float) -> Array:
        words, whole = self._values(key), convert is int
        try:
            numbers = np.array([convert(word) for word in words], np.int32 if whole else float)
            if len(numbers) == count and np.isfinite(numbers).all():
                return numbers.astype(np.int64) if whole else numbers
        except ValueError, OverflowError:
            pass
        what = f"{count} {'whole' if whole else 'finite'} number{'s' * (count != 1)}"
        raise self.fault(key, f"{key} must be {what}")

    def _values(self, key: str) -> list[str]:
        if key not in self.words:
            raise ValueError(f"{self.name} is not a whole LIBSVM model: it has no line {key}.")
        return self.words[key][1]
