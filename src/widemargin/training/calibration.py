"""Platt scaling: a sigmoid that turns decision values into probabilities."""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled

FOLDS = 5
FEWEST_TO_FOLD = 3  # With fewer rows in a class, held-out values say less than fitted ones.


def deal_folds(groups: list[Array], count: int, seed: int, folds: int = FOLDS) -> Array:
    """Give each of `count` rows a fold, spreading every group of rows evenly over the folds."""
    random, dealt = np.random.default_rng(seed), np.zeros(count, np.intp)
    order = np.concatenate([random.permutation(group) for group in groups])
    dealt[order] = np.arange(len(order)) % min(folds, count)
    return dealt


def fit_sigmoid(values: Array, signs: Array, weights: Array) -> tuple[float, float]:
    """Give A and B in P(sign is +1) = 1 / (1 + exp(A · value + B)).

    This is Newton's method on the cross-entropy with Platt's softened targets (Lin, Lin and Weng,
    2007). A is at most 0, so that a larger value never means a smaller probability.
    """
    return _fit_sigmoid(values, np.asarray(signs, float), np.asarray(weights, float))


@compiled
def _fit_sigmoid(values: Array, signs: Array, weights: Array) -> tuple[float, float]:
    count, positives, negatives, mean, variance = len(values), 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        positives = positives + weights[i] * (signs[i] > 0)
        negatives = negatives + weights[i] * (signs[i] < 0)
        mean += values[i] / count
    for i in range(count):
        variance += (values[i] - mean) * (values[i] - mean) / count
    total, spread = positives + negatives, max(math.sqrt(variance), 1e-12)
    unit = min(total / count, 1.0)  # Weights count rows, and a row is at least one.
    high, low = (positives + unit) / (positives + 2 * unit), unit / (negatives + 2 * unit)
    flat = math.log(total / (positives * high + negatives * low) - 1)

    a, b, step_a, step_b, least = 0.0, flat, 0.0, 0.0, 1e300  # for standardised values
    for _ in range(200):
        loss = slope_a = slope_b = bend_aa = bend_ab = bend_bb = 0.0
        for i in range(count):
            x = (values[i] - mean) / spread
            weight = weights[i] / total
            target = high if signs[i] > 0 else low
            logit = (a - step_a) * x + b - step_b
            odds = math.exp(-abs(logit))
            chance = (odds if logit > 0 else 1.0) / (1 + odds)
            loss += weight * (math.log(1 + odds) + max(logit, 0.0) - (1 - target) * logit)
            slope, bend = weight * (target - chance), weight * chance * (1 - chance)
            slope_a, slope_b = slope_a + slope * x, slope_b + slope
            bend_aa, bend_ab, bend_bb = bend_aa + bend * x * x, bend_ab + bend * x, bend_bb + bend
        if loss > least + 1e-14 and max(abs(step_a), abs(step_b)) > 1e-10:
            step_a, step_b = step_a / 2, step_b / 2
            continue
        a, b, least = a - step_a, b - step_b, loss
        if max(abs(slope_a), abs(slope_b)) < 1e-8:
            break
        bend_aa, bend_bb = bend_aa + 1e-12, bend_bb + 1e-12
        determinant = bend_aa * bend_bb - bend_ab * bend_ab
        step_a = (bend_bb * slope_a - bend_ab * slope_b) / determinant
        step_b = (bend_aa * slope_b - bend_ab * slope_a) / determinant
    return (0.0, flat) if a > 0 else (a / spread, b - a * mean / spread)
