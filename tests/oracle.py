"""Dense float64 answers to check against. Nothing here imports widemargin."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix, float)


def blobs(seed, sizes, r, d=2):
    """Gaussian classes with their centres on a circle of radius r."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), d))
    angle = 2 * np.pi * y / len(sizes)
    X[:, :2] += r * np.column_stack([np.cos(angle), np.sin(angle)])
    return X, y


def gram(A, B, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    A, B = dense(A), dense(B)
    match kernel:
        case "linear":
            return A @ B.T
        case "poly":
            return (gamma * A @ B.T + coef0) ** degree
        case "sigmoid":
            return np.tanh(gamma * A @ B.T + coef0)
        case "laplacian":
            return np.exp(-gamma * cdist(A, B, "cityblock"))
        case "rbf":
            return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    return kernel(A, B)


@dataclass
class QP:
    """Minimise a'Qa / 2 + p'a with 0 <= a <= upper, where Q = signs signs' * K."""

    K: np.ndarray
    signs: np.ndarray
    p: np.ndarray
    upper: np.ndarray
    per_sign: bool = False
    rows: np.ndarray | None = None

    def gradient(self, alpha):
        return self.signs * (self.K @ (self.signs * alpha)) + self.p

    def objective(self, alpha):
        return alpha @ (self.gradient(alpha) + self.p) / 2

    def gap(self, alpha, gradient=None):
        slack = 1e-9 * np.minimum(self.upper, alpha.max())
        assert (alpha >= 0).all()
        assert (alpha <= self.upper + slack).all()
        below, above, positive = alpha < self.upper - slack, alpha > 0, self.signs > 0
        up, low = np.where(positive, below, above), np.where(positive, above, below)
        score = -self.signs * (self.gradient(alpha) if gradient is None else gradient)
        return max(
            score[up & part].max(initial=-np.inf) - score[low & part].min(initial=np.inf)
            for part in ([positive, ~positive] if self.per_sign else [True])
        )

    def minimiser(self, start):
        """Follow the central path with full Newton systems, keeping the sums that `start` has."""
        n, Q = len(self.p), np.outer(self.signs, self.signs) * self.K
        A = np.array([self.signs, np.ones(n)] if self.per_sign else [self.signs], float)
        alpha, low, high, dual = self.upper / 2, np.ones(n), np.ones(n), np.zeros(len(A))
        for _ in range(200):
            room = self.upper - alpha
            mu = 0.2 * (alpha @ low + room @ high) / (2 * n)
            if mu < 1e-13:
                break
            system = np.block(
                [[Q + np.diag(low / alpha + high / room), A.T], [A, np.zeros((len(A), len(A)))]]
            )
            push = mu / alpha - mu / room - Q @ alpha - self.p - dual @ A
            step, d_dual = np.split(np.linalg.solve(system, np.r_[push, A @ (start - alpha)]), [n])
            d_low = (mu - low * step) / alpha - low
            d_high = (mu + high * step) / room - high
            rates = np.r_[step / alpha, -step / room, d_low / low, d_high / high]
            t = min(1, 0.99 / max(-rates.min(), 1e-9))
            alpha, dual = alpha + t * step, dual + t * d_dual
            low, high = low + t * d_low, high + t * d_high
        return alpha


def problems_of(model, X, y, weights=None, **kernel):
    """Yield the problem and the fitted alpha of each machine, from public attributes alone."""
    settings = {name: getattr(model, name) for name in ("kernel", "gamma", "degree", "coef0")}
    K, name = gram(X, X, **settings | kernel), type(model).__name__
    n = len(K)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    beta = np.zeros((model.dual_coef_.shape[0], n))
    beta[:, model.support_] = dense(model.dual_coef_)
    if name == "OneClassSVM":
        rows = np.flatnonzero(weights)
        ones = np.ones(len(rows))
        yield QP(K[np.ix_(rows, rows)], ones, 0 * ones, weights[rows], False, rows), beta[0, rows]
    elif name in ("SVR", "NuSVR"):
        rows = np.tile(np.flatnonzero(weights), 2)
        signs = np.repeat([1.0, -1.0], len(rows) // 2)
        p = getattr(model, "epsilon", 0) - signs * np.asarray(y)[rows]
        qp = QP(K[np.ix_(rows, rows)], signs, p, model.C * weights[rows], name == "NuSVR", rows)
        yield qp, np.maximum(signs * beta[0, rows], 0)
    else:
        for i, j in combinations(range(len(model.classes_)), 2):
            first, second = y == model.classes_[i], y == model.classes_[j]
            rows = np.flatnonzero((first | second) & (weights > 0))
            alpha = abs(np.where(first, beta[j - 1], beta[i]))[rows]
            signs = np.where(first[rows], 1.0, -1.0)
            upper = weights[rows] * np.where(first[rows], *model.class_weight_[[i, j]])
            assert abs(signs @ alpha) <= 1e-9 * alpha.sum()
            C = model.C if name == "SVC" else alpha.sum() / (model.nu * upper.sum())
            qp = QP(
                K[np.ix_(rows, rows)], signs, -np.ones(len(rows)), C * upper, name == "NuSVC", rows
            )
            yield qp, alpha


def true_gap(model, X, y=None, weights=None, **kernel):
    return max(qp.gap(alpha) for qp, alpha in problems_of(model, X, y, weights, **kernel))


def least_objective(model, X, y=None, weights=None, **kernel):
    problems = problems_of(model, X, y, weights, **kernel)
    return sum(qp.objective(qp.minimiser(alpha)) for qp, alpha in problems)
