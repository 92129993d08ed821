"""Platt scaling: a sigmoid that turns decision values into probabilities."""

import numpy as np

from widemargin.arrays import Array

FOLDS = 5
FEWEST_TO_FOLD = 3  # With fewer rows in a class, held-out values say less than fitted ones.


def deal_folds(groups: list[Array], count: int, seed: int) -> Array:
    """Give each of `count` rows a fold, spreading every group of rows evenly over the folds."""
    random, folds = np.random.default_rng(seed), np.zeros(count, np.int8)
    order = np.concatenate([random.permutation(group) for group in groups])
    folds[order] = np.arange(len(order)) % FOLDS
    return folds


def fit_sigmoid(values: Array, signs: Array, weights: Array) -> tuple[float, float]:
    """Give A and B in P(sign is +1) = 1 / (1 + exp(A · value + B)).

    This is Newton's method on the cross-entropy with Platt's softened targets (Lin, Lin and Weng,
    2007). A is at most 0, so that a larger value never means a smaller probability.
    """
    weights = weights / min(weights.mean(), 1)  # Weights count rows, and a row is at least one.
    positives, negatives = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    weights, spread = weights / weights.sum(), max(values.std(), 1e-12)
    design = np.stack([(values - values.mean()) / spread, np.ones(len(values))])

    def loss(point: Array) -> float:
        logits = point @ design
        return float(weights @ (np.logaddexp(0, logits) - (1 - targets) * logits))

    flat = np.log(1 / (weights @ targets) - 1)
    point = np.array([0.0, flat])
    least = loss(point)
    for _ in range(100):
        probabilities = 0.5 - 0.5 * np.tanh(point @ design / 2)
        gradient = design @ (weights * (targets - probabilities))
        if abs(gradient).max() < 1e-8:
            break
        hessian = (design * (weights * probabilities * (1 - probabilities))) @ design.T
        step = np.linalg.solve(hessian + 1e-12 * np.eye(2), gradient)
        while (tried := loss(point - step)) > least and abs(step).max() > 1e-10:
            step /= 2
        point, least = point - step, tried
    if point[0] > 0:
        return 0.0, float(flat)
    return float(point[0] / spread), float(point[1] - point[0] * values.mean() / spread)
