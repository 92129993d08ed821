"""Samples and folds that spread each class evenly, however rare it is."""

import numpy as np

from widemargin.arrays import Array

Split = tuple[Array, Array]


def dealt(strata: Array, count: int, rng: np.random.RandomState) -> list[Split]:
    """Shuffle the rows, sort them by class, and deal them round the folds like cards."""
    count = min(count, len(strata) // 2)  # R² needs two rows.
    folds = np.empty(len(strata), int)
    folds[_shuffled_within(strata, rng)] = np.arange(len(strata)) % count
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]


def sampled(strata: Array, size: int, least: int, rng: np.random.RandomState) -> Array:
    """Choose about `size` rows: each class's share, but `least` of its rows if it has them."""
    counts = np.bincount(strata)
    quotas = np.maximum(np.ceil(counts * size / len(strata)), least)
    ranks = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(_shuffled_within(strata, rng)[ranks < np.repeat(quotas, counts)])


def _shuffled_within(strata: Array, rng: np.random.RandomState) -> Array:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]
