"""Turn the answers of two-class learners into one answer for many classes.

`values` has a line for each pair, in the order of `class_pairs`, and a column for each row of
data. A positive value favours the pair's first class.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, compiled_sums, inlined

CERTAINTY = 1e-7  # Pair probabilities keep this far from 0 and 1.


class Tally(NamedTuple):
    """Each array has a line for each class."""

    votes: Array
    support: Array  # the sum of the values in the class's favour

    def scores(self) -> Array:
        """Give the votes, with the support squeezed to where it can only settle a tie."""
        return self.votes + self.support / (3 * (abs(self.support) + 1))

    def winners(self, break_ties: bool) -> Array:
        """Give the class with the most votes. A tie goes by support, or else to the first class."""
        return (self.scores() if break_ties else self.votes).argmax(axis=0)


def class_pairs(classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(classes), 2))


def tally(values: Array, classes: int) -> Tally:
    result = Tally(*np.zeros((2, classes, values.shape[1])))
    _count_votes(np.ascontiguousarray(values, float), *result)
    return result


def leads(values: Array, offsets: Array, classes: int) -> Array:
    """Give a line for each class: the least value in its favour, once each pair has its offset.

    A class with a positive lead beats every other, so it wins under any rule for ties.
    """
    least = np.full((classes, values.shape[1]), np.finfo(float).max)
    _find_leads(np.ascontiguousarray(values, float), offsets, least)
    return least


def couple(first: Array, classes: int, tol: float = 1e-14) -> Array:
    """Give rows of class probabilities from each pair's probability of its `first` class.

    This is the second method of Wu, Lin and Weng (2004): with r_ij the pair probabilities, minimise
    p'Mp = Σ (r_ji p_i − r_ij p_j)² subject to Σ p = 1. At the optimum every entry of Mp equals
    p'Mp, and `tol` is how far from it they may stop.
    """
    first = np.clip(first, CERTAINTY, 1 - CERTAINTY, dtype=float)
    if classes == 2:
        return np.column_stack([first[0], 1 - first[0]])
    result, system = np.full((first.shape[1], classes), 1 / classes), np.empty((classes, classes))
    if classes > 2:
        _couple_rows(np.ascontiguousarray(first.T), tol, system, np.empty(classes), result)
    return np.maximum(result, 0, out=result)


@compiled
def _count_votes(values: Array, votes: Array, support: Array) -> None:
    pair = 0
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            for row in range(values.shape[1]):
                votes[first, row] += values[pair, row] > 0
                support[first, row] += values[pair, row]
            for row in range(values.shape[1]):
                votes[second, row] += values[pair, row] <= 0
                support[second, row] -= values[pair, row]
            pair += 1


@compiled
def _find_leads(values: Array, offsets: Array, least: Array) -> None:
    pair = 0
    for first in range(len(least)):
        for second in range(first + 1, len(least)):
            offset = offsets[pair]
            for row in range(values.shape[1]):
                least[first, row] = min(least[first, row], values[pair, row] + offset)
                least[second, row] = min(least[second, row], -values[pair, row] - offset)
            pair += 1


@compiled_sums
def _couple_rows(first: Array, tol: float, system: Array, slopes: Array, result: Array) -> None:
    """Move one class's probability at a time to its best value, from the start in `result`."""
    classes = len(system)
    for row in range(len(result)):
        p = result[row]
        _fill_system(first[row], system)
        for i in range(classes):
            slopes[i] = 0.0
            for j in range(classes):
                slopes[i] += system[i, j] * p[j]
        for _ in range(max(100, classes)):
            objective, settled = 0.0, True
            for i in range(classes):
                objective += p[i] * slopes[i]
            for i in range(classes):
                settled &= abs(slopes[i] - objective) < tol
            if settled:
                break
            total = 1.0  # Dividing by Σ p can wait until the end of the pass.
            for i in range(classes):
                step = (objective / total - slopes[i]) / system[i, i]
                objective += step * (2 * slopes[i] + step * system[i, i])
                p[i] += step
                total += step
                for j in range(classes):
                    slopes[j] += step * system[i, j]
            for i in range(classes):
                p[i] /= total
                slopes[i] /= total


@inlined
def _fill_system(first: Array, system: Array) -> None:
    pair = 0
    for i in range(len(system)):
        system[i, i] = 0.0
    for i in range(len(system)):
        losses = 0.0
        for j in range(i + 1, len(system)):
            won, lost = first[pair], 1 - first[pair]
            system[i, j] = system[j, i] = -won * lost
            system[j, j] += won * won
            losses += lost * lost
            pair += 1
        system[i, i] += losses
