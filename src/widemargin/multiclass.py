"""Turn the answers of two-class learners into one answer for many classes.

`values` has a line for each pair, in the order of `class_pairs`, and a column for each row of
data. A positive value favours the pair's first class.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.runtime.jit import compiled

CERTAINTY = 1e-7  # Pair probabilities keep this far from 0 and 1.
_SYSTEM_ENTRIES = 2**22


class Tally(NamedTuple):
    """Each array has a line for each class."""

    votes: Array
    support: Array  # the sum of the values in the class's favour
    weakest: Array  # the least of them

    def scores(self) -> Array:
        """Give the votes, with the support squeezed to where it can only settle a tie."""
        return self.votes + self.support / (3 * (abs(self.support) + 1))

    def winners(self, break_ties: bool) -> Array:
        """Give the class with the most votes. A tie goes by support, or else to the first class."""
        return (self.scores() if break_ties else self.votes).argmax(axis=0)


def class_pairs(classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(classes), 2))


def tally(values: Array, classes: int) -> Tally:
    result = Tally(*np.zeros((3, classes, values.shape[1])))
    result.weakest[:] = np.finfo(float).max
    _count_votes(np.ascontiguousarray(values, float), *result)
    return result


def couple(first: Array, classes: int) -> Array:
    """Give rows of class probabilities from each pair's probability of its `first` class.

    This is the second method of Wu, Lin and Weng (2004): with r_ij the pair probabilities, minimise
    Σ (r_ji p_i − r_ij p_j)² subject to Σ p = 1, which is one small linear system for each row.
    """
    first = np.clip(first, CERTAINTY, 1 - CERTAINTY)
    if classes == 2:
        return np.column_stack([first[0], 1 - first[0]])
    (i, j), diagonal = np.triu_indices(classes, 1), np.arange(classes)
    result, step = np.empty((first.shape[1], classes)), _SYSTEM_ENTRIES // classes**2 + 1
    for begin in range(0, len(result), step):
        part = first[:, begin : begin + step].T
        r = np.zeros((len(part), classes, classes))
        r[:, i, j], r[:, j, i] = part, 1 - part
        # Adding 1 to every entry changes nothing where Σ p = 1, and makes the system regular.
        system = 1 - r * r.transpose(0, 2, 1)
        system[:, diagonal, diagonal] += np.square(r).sum(axis=1)
        p = np.maximum(np.linalg.solve(system, np.ones((classes, 1)))[..., 0], 0)
        result[begin : begin + step] = p / p.sum(axis=1, keepdims=True)
    return result


@compiled
def _count_votes(values: Array, votes: Array, support: Array, weakest: Array) -> None:
    pair = 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            for row in range(values.shape[1]):
                votes[first, row] += values[pair, row] > 0
                support[first, row] += values[pair, row]
                weakest[first, row] = min(weakest[first, row], values[pair, row])
            for row in range(values.shape[1]):
                votes[second, row] += values[pair, row] <= 0
                support[second, row] -= values[pair, row]
                weakest[second, row] = min(weakest[second, row], -values[pair, row])
            pair += 1
